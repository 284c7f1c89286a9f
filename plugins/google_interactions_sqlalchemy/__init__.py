"""Conversations in a SQL database: `storage="sqlalchemy+postgresql+psycopg://..."`.

It has the same tables as the `sqlite` plugin, and opens SQLite files through it.
"""

from typing import TYPE_CHECKING

from google_interactions import Store, hookimpl, import_extra

if TYPE_CHECKING:
    from .store import SQLAlchemyStore

__all__ = ["SQLAlchemyStore"]


@hookimpl
def open_store(url: str) -> Store | None:
    return _store_class()(url) if url.startswith("sqlalchemy+") else None


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _store_class()


def _store_class() -> "type[SQLAlchemyStore]":
    import_extra("sqlalchemy", "sqlalchemy")
    from .store import SQLAlchemyStore

    return SQLAlchemyStore
