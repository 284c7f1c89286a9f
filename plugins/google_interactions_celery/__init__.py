"""Batches on Celery workers. Builds on `google_interactions_batch`."""

from .batch import CeleryBatch

__all__ = ["CeleryBatch"]
