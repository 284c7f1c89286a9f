"""The store's queries."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from google_interactions import ConflictError, History, StoreError

from . import layout
from .database import Access, database_at

if TYPE_CHECKING:
    from sqlite3 import Connection


class SQLiteStore:
    """A file that threads and processes can share. `timeout` is seconds to wait for its lock."""

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10) -> None:
        if "\0" in str(path) or not 0 <= timeout <= 86_400:
            raise StoreError(
                "A SQLite store needs a path without NUL, and a timeout of 0 to 86,400"
            )
        self.path = os.path.realpath(os.path.expanduser(path))
        self._timeout = timeout

    def __repr__(self) -> str:
        return f"<SQLiteStore {self.path!r}>"

    def load(self, id: str) -> History:
        with self._transaction("read") as db:
            revision, turn_count = _read_head(db, id)
            rows = db.execute(
                "SELECT CAST(data AS BLOB) FROM google_interactions_store_turns"
                " WHERE digest = ? ORDER BY position",
                [layout.digest(id)],
            )
            return layout.read_history(revision, turn_count, [data for (data,) in rows])

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        with self._transaction("write" if turns else "erase") as db:
            if _read_head(db, id)[0] != revision:
                raise ConflictError("Another writer saved this conversation first")
            _write(db, id, keep, turns)

    def delete(self, id: str) -> None:
        with self._transaction("erase") as db:
            _write(db, id, 0, ())

    def ids(self, prefix: str = "") -> list[str]:
        with self._transaction("read") as db:
            rows = db.execute(
                "SELECT CAST(id AS BLOB) FROM google_interactions_store_heads"
                " WHERE id_start BETWEEN ? AND ?",
                layout.id_range(prefix),
            )
            return layout.read_ids((id for (id,) in rows), prefix)

    def _transaction(self, kind: Access) -> AbstractContextManager[Connection]:
        return database_at(self.path, self._timeout).transaction(kind)


def _read_head(db: Connection, id: str) -> tuple[object, object]:
    query = "SELECT revision, turn_count FROM google_interactions_store_heads WHERE digest = ?"
    return db.execute(query, [layout.digest(id)]).fetchone() or (0, 0)


def _write(db: Connection, id: str, keep: int, turns: Sequence[bytes]) -> None:
    head = layout.head(id, keep + len(turns))
    db.execute(
        "INSERT INTO google_interactions_store_heads (digest, id_start, revision, turn_count, id)"
        " VALUES (:digest, :id_start, 1, :turn_count, :id) ON CONFLICT (digest) DO UPDATE"
        " SET id_start = :id_start, revision = revision + 1, turn_count = :turn_count, id = :id",
        head,
    )
    db.execute(
        "DELETE FROM google_interactions_store_turns WHERE digest = ? AND position >= ?",
        [head["digest"], keep],
    )
    db.executemany(
        "INSERT INTO google_interactions_store_turns (digest, position, data) VALUES (?, ?, ?)",
        [(head["digest"], position, turn) for position, turn in enumerate(turns, keep)],
    )
