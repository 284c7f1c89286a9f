"""The store: the shared SQL, run on the standard library's `sqlite3`."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from google_interactions import StoreError
from google_interactions_sql import Schema, Session, SQLStore

from .erasing import erase
from .pool import pool_for

if TYPE_CHECKING:
    from sqlite3 import Connection, Cursor

R = TypeVar("R")

_SCHEMA = Schema(vendor="sqlite", placeholder="?")


class SQLiteStore(SQLStore):
    """Conversations in a file that threads and processes can share.

    Args:
        path: The file. It is created on first use, in a folder that must exist.
        timeout: The seconds for which a write waits for other writers.

    Raises:
        StoreError: The path or the timeout is not valid.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10) -> None:
        if "\0" in str(path) or not 0 <= timeout <= 86_400:
            raise StoreError(
                "A SQLite store needs a path without NUL, and a timeout of 0 to 86,400"
            )
        self.path = os.path.realpath(os.path.expanduser(path))
        self._timeout = timeout

    def __repr__(self) -> str:
        return f"<SQLiteStore {self.path!r}>"

    def attachment(self, digest: str) -> bytes:
        # A query would copy the value twice, each time into fresh memory. A blob is read in place.
        table = _SCHEMA.attachments
        with pool_for(self.path, self._timeout).reading() as db, db:
            db.execute("BEGIN")  # The row must not change between finding it and reading it.
            if row := db.execute(
                f"SELECT rowid FROM {table} WHERE digest = ?", [digest]
            ).fetchone():
                with db.blobopen(table, "data", row[0], readonly=True) as blob:
                    return blob.read()
        return super().attachment(digest)  # It reports what is missing.

    def _run(self, work: Callable[[Session], R], *, writes: bool) -> R:
        pool = pool_for(self.path, self._timeout)
        with pool.writing() if writes else pool.reading() as db:
            return work(_SQLiteSession(db))

    def erase_replaced(self) -> None:
        erase(pool_for(self.path, self._timeout))


class _SQLiteSession(Session):
    def __init__(self, db: Connection) -> None:
        super().__init__(_SCHEMA)
        self._db = db

    def execute(self, sql: str, parameters: Sequence[object]) -> Cursor:
        return self._db.execute(sql, parameters)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._db.executemany(sql, rows)
