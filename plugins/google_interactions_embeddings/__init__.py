"""Turns texts into vectors with Gemini's embedding models."""

from .embedding import embed, iter_embeddings
from .tasks import Task

__all__ = ["Task", "embed", "iter_embeddings"]
