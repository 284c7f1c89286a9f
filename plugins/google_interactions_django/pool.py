"""A few database connections that the store shares among threads.

Each running turn and each follower uses the store several times a second, from a thread of its
own. With one connection each they would exhaust the server, and connecting each time is slow.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from google_interactions import StoreError

from .connections import closing_new_connections

_SIZE = 8
_SECONDS_TO_WAIT = 30.0
_IDLE_SECONDS = 1.0  # Short, so that a quiet site holds none and a test's database can be dropped.

_pools: dict[tuple[object, ...], "_ConnectionPool"] = {}


@contextmanager
def connected(db: BaseDatabaseWrapper) -> Iterator[None]:
    """Let the block use `db`, and leave it open or closed as it was before."""
    settings = db.settings_dict
    has_own_pool = settings["OPTIONS"].get("pool")
    if db.connection or db.vendor == "sqlite" or has_own_pool or not settings["AUTOCOMMIT"]:
        with closing_new_connections():
            yield
        return
    # A forked child must neither use nor close its parent's connections.
    key = (os.getpid(), db.alias, *(settings[name] for name in ("HOST", "PORT", "NAME", "USER")))
    pool = _pools.get(key) or _pools.setdefault(key, _ConnectionPool())
    with pool.lend_to(db):
        yield


class _ConnectionPool:
    """A pool of the driver's connections. Each thread keeps its own Django wrapper."""

    def __init__(self) -> None:
        self._slots = _FairSemaphore(_SIZE)
        self._lock = threading.RLock()  # A finalizer may use the store on a thread that holds it.
        self._idle: list[tuple[float, Any]] = []
        self._has_cleaner = False

    @contextmanager
    def lend_to(self, db: BaseDatabaseWrapper) -> Iterator[None]:
        if not self._slots.acquire(timeout=_SECONDS_TO_WAIT):
            raise StoreError(f"The Django store waited {_SECONDS_TO_WAIT:g} s for a connection")
        try:
            with self._lock:
                db.connection = self._idle.pop()[1] if self._idle else None
            if db.connection:  # Django sets these when it connects.
                db.autocommit = db.health_check_done = True
                db.closed_in_transaction = db.errors_occurred = False
            yield
        finally:
            try:
                self._take_back(db)
            finally:
                self._slots.release()

    def _take_back(self, db: BaseDatabaseWrapper) -> None:
        if db.connection is None or db.errors_occurred or not db.autocommit:
            db.close()
            # After a server restart, every idle connection is broken too.
            self._close_idle(since=time.monotonic())
            return
        connection, db.connection = db.connection, None
        with self._lock:
            self._idle.append((time.monotonic(), connection))
            had_cleaner, self._has_cleaner = self._has_cleaner, True
        if not had_cleaner:
            threading.Thread(
                target=self._close_idle_until_empty, name="google-interactions-pool", daemon=True
            ).start()

    def _close_idle_until_empty(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS / 4)
            self._close_idle(since=time.monotonic() - _IDLE_SECONDS)
            with self._lock:
                if not self._idle:
                    self._has_cleaner = False
                    return

    def _close_idle(self, since: float) -> None:
        with self._lock:
            expired = [connection for freed, connection in self._idle if freed <= since]
            del self._idle[: len(expired)]
        for connection in expired:
            with suppress(Exception):  # Drivers differ in what they raise for a broken one.
                connection.close()


class _FairSemaphore:
    """A first-in, first-out semaphore. Under load, the standard one can starve a turn's lease."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.RLock()
        self._waiting: deque[threading.Event] = deque()

    def acquire(self, timeout: float) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            self._waiting.append(turn := threading.Event())
        try:
            turn.wait(timeout)
        finally:
            with self._lock:
                if not (is_served := turn.is_set()):
                    self._waiting.remove(turn)
        return is_served

    def release(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1
