"""Conversations in a SQLite file: `storage="sqlite:///chats.db"`."""

from google_interactions import MemoryStore, Store, StoreError, hookimpl

from . import layout
from .opening import connect
from .store import SQLiteStore

__all__ = ["SQLiteStore", "connect", "layout"]


@hookimpl
def open_store(url: str) -> Store | None:
    if not url.startswith("sqlite:"):
        return None
    path = url.removeprefix("sqlite:///")
    if path in (url, "") or "?" in path:
        raise StoreError(
            "A SQLite URL is sqlite:///relative/path or sqlite:////absolute/path, with no options"
        )
    return MemoryStore() if path == ":memory:" else SQLiteStore(path)
