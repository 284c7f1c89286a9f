"""Conversations in a SQL database: `storage="sqlalchemy+postgresql+psycopg://..."`.

It builds on the `sqlite` plugin, whose tables it shares.
"""

from google_interactions import Store, hookimpl

from .store import SQLAlchemyStore

__all__ = ["SQLAlchemyStore"]


@hookimpl
def open_store(url: str) -> Store | None:
    return SQLAlchemyStore(url) if url.startswith("sqlalchemy+") else None
