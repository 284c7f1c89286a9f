"""The connections to one file, which a process's threads and stores share."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakSet

from google_interactions import StoreError

from .migrations import migrate
from .opening import connect

if TYPE_CHECKING:
    from sqlite3 import Connection

_MAX_IDLE = 4


class Pool:
    """Each operation has a connection to itself, so a reader never waits for a writer."""

    def __init__(self, path: str, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self._idle: list[Connection] = []
        self._inodes: tuple[int | None, ...] = ()
        self._borrowers: list[int] = []  # The thread of each connection that is in use.
        self._paused = False
        self._changed = threading.Condition()
        # SQLite's own wait for a lock sleeps and polls, so this process's writers queue here.
        self._write_lock = threading.RLock()

    def __del__(self) -> None:
        self._close_idle()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Lend a connection. Raises `StoreError` for any failure of the database."""
        import sqlite3

        db = self._borrow()
        try:
            db = db or connect(self.path, self.timeout)
            migrate(db, self.timeout)
            self._inodes = self._inodes or self._read_inodes()
            yield db
        except (sqlite3.Error, OSError, ValueError, OverflowError) as error:
            if db:
                db.close()
            db = None
            raise self._failure(error) from error
        finally:
            self._give_back(db)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Lend a connection in a transaction that holds the file's write lock."""
        # A finalizer can run in the middle of an operation, and must not wait for its own thread.
        if threading.get_ident() in self._borrowers:
            raise self._failure("this thread is in the middle of another operation")
        if not self._write_lock.acquire(timeout=self.timeout):
            raise self._failure("database is locked")
        try:
            with self.reading() as db, db:
                db.execute("BEGIN IMMEDIATE")
                yield db
        finally:
            self._write_lock.release()

    def pause(self) -> None:
        """Wait for the operations under way, close every connection, and hold up new operations."""
        self._changed.acquire()
        self._paused = True
        self._changed.wait_for(lambda: not self._borrowers)
        self._close_idle()

    def resume(self) -> None:
        self._paused = False
        self._changed.notify_all()
        self._changed.release()

    def reset_after_fork(self) -> None:
        """Drop the locks, which may belong to threads that the child does not have."""
        self._paused = False
        self._changed, self._write_lock = threading.Condition(), threading.RLock()

    def _borrow(self) -> Connection | None:
        thread = threading.get_ident()
        with self._changed:
            if thread not in self._borrowers and not self._changed.wait_for(self._is_ready, 60):
                raise self._failure("database is locked")
            self._borrowers.append(thread)
            return self._idle.pop() if self._idle else None

    def _is_ready(self) -> bool:
        # A write to a removed file is lost. All the old connections must close before a new one
        # opens, because SQLite would give it their shared memory.
        if self._inodes and self._inodes != self._read_inodes():
            if self._borrowers:
                return False
            self._close_idle()
        return not self._paused

    def _give_back(self, db: Connection | None) -> None:
        with self._changed:
            if db and len(self._idle) < _MAX_IDLE:
                self._idle.append(db)
            elif db:
                db.close()
            self._borrowers.remove(threading.get_ident())
            self._changed.notify_all()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._inodes = ()

    def _read_inodes(self) -> tuple[int | None, ...]:
        return _inode(self.path), _inode(f"{self.path}-wal")

    def _failure(self, cause: object) -> StoreError:
        return StoreError(f"The SQLite store {self.path!r} failed: {cause}")


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


_pools: WeakSet[Pool] = WeakSet()
_pools_lock = threading.Lock()
_paused_pools: list[Pool] = []


@lru_cache(maxsize=32)  # An app may have a file for each customer.
def pool_for(path: str, timeout: float) -> Pool:
    with _pools_lock:
        _pools.add(pool := Pool(path, timeout))
    return pool


def _pause_all() -> None:
    _pools_lock.acquire()
    _paused_pools[:] = _pools
    for pool in _paused_pools:
        pool.pause()


def _resume_all() -> None:
    while _paused_pools:
        _paused_pools.pop().resume()
    _pools_lock.release()


def _reset_all() -> None:
    while _paused_pools:
        _paused_pools.pop().reset_after_fork()
    _pools_lock.release()


@atexit.register
def _fold_in_wals() -> None:
    """Close every connection at exit, which merges each WAL into its database file."""
    _pause_all()
    _resume_all()


if hasattr(os, "register_at_fork"):  # A connection that crosses a fork can corrupt its file.
    os.register_at_fork(before=_pause_all, after_in_parent=_resume_all, after_in_child=_reset_all)
