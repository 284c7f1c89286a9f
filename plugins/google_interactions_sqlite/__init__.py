"""Conversations in a SQLite file: `storage="sqlite:///chats.db"`.

Every `Client()` imports this file, so the store is imported only when it is used.
"""

from typing import TYPE_CHECKING

from google_interactions import MemoryStore, Store, StoreError, hookimpl

from .opening import connect

if TYPE_CHECKING:
    from .store import SQLiteStore

__all__ = ["SQLiteStore", "connect"]


@hookimpl
def open_store(url: str) -> Store | None:
    if not url.startswith("sqlite:"):
        return None
    path = url.removeprefix("sqlite:///")
    if path in (url, "") or "?" in path:
        raise StoreError(
            "A SQLite URL is sqlite:///relative/path or sqlite:////absolute/path, with no options"
        )
    from .store import SQLiteStore

    return MemoryStore() if path == ":memory:" else SQLiteStore(path)


def __getattr__(name: str) -> object:
    if name != "SQLiteStore":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .store import SQLiteStore

    return SQLiteStore
