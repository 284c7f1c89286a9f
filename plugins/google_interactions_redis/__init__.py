"""Conversations in Redis: `storage="redis://localhost:6379/0"`."""

from google_interactions import Store, hookimpl

from .store import RedisStore

__all__ = ["RedisStore"]


@hookimpl
def open_store(url: str) -> Store | None:
    return RedisStore(url) if url.startswith(("redis:", "rediss:")) else None
