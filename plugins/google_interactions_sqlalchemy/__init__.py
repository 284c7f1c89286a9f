"""Conversations through SQLAlchemy."""
