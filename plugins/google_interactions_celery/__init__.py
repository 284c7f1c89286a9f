"""Batches on Celery workers."""
