"""One connection to each file, which a process's threads and stores take in turns."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Literal
from weakref import WeakSet

from google_interactions import StoreError

from .opening import connect, prepare

if TYPE_CHECKING:
    from sqlite3 import Connection

Access = Literal["read", "write", "erase"]


class Database:
    def __init__(self, path: str, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._db: Connection | None = None
        self._inodes: tuple[int | None, ...] = ()
        self.lock = threading.Lock()

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    __del__ = close

    @contextmanager
    def transaction(self, kind: Access) -> Iterator[Connection]:
        import sqlite3

        if not self.lock.acquire(timeout=self._timeout):
            raise StoreError(f"The SQLite store {self._path!r} failed: database is locked")
        try:
            with self._open() as db:
                db.execute("BEGIN" if kind == "read" else "BEGIN IMMEDIATE")
                yield db
            if kind == "erase":  # The WAL still holds the text. But the change has been made.
                with suppress(sqlite3.OperationalError):
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except (sqlite3.Error, OSError, ValueError) as error:
            self.close()
            raise StoreError(f"The SQLite store {self._path!r} failed: {error}") from error
        finally:
            self.lock.release()

    def _open(self) -> Connection:
        if self._db and self._inodes != self._read_inodes():  # A write to a removed file is lost.
            self.close()
        opened = self._db
        self._db = opened or connect(self._path, self._timeout)
        prepare(self._db, self._timeout)
        if not opened:
            self._inodes = self._read_inodes()
        return self._db

    def _read_inodes(self) -> tuple[int | None, ...]:
        return _inode(self._path), _inode(f"{self._path}-wal")


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return None


_databases: WeakSet[Database] = WeakSet()
_databases_lock = threading.Lock()


@lru_cache(maxsize=32)  # An app may have a file for each customer.
def database_at(path: str, timeout: float) -> Database:
    with _databases_lock:
        _databases.add(database := Database(path, timeout))
    return database


def _close_all() -> None:
    _databases_lock.acquire()
    for database in list(_databases):
        database.lock.acquire()
        database.close()


def _allow_opening() -> None:
    for database in list(_databases):
        database.lock.release()
    _databases_lock.release()


@atexit.register
def _fold_in_wals() -> None:
    """Leave each database as one file."""
    _close_all()
    _allow_opening()


if hasattr(os, "register_at_fork"):  # A connection that crosses a fork can corrupt its file.
    os.register_at_fork(
        before=_close_all, after_in_parent=_allow_opening, after_in_child=_allow_opening
    )
