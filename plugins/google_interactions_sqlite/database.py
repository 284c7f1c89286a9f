"""Opens the file for one transaction at a time.

No connection outlives its transaction, so none can leak, cross a fork or write to a file that was
replaced. The journal is SQLite's default one, which leaves no deleted text behind, as a WAL would.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Literal

from google_interactions import StoreError

from . import layout

if TYPE_CHECKING:
    from sqlite3 import Connection

_SETTINGS = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS google_interactions_store_layout (version INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS google_interactions_store_heads (
    digest BLOB NOT NULL PRIMARY KEY, id_start BLOB NOT NULL,
    revision INTEGER NOT NULL, turn_count INTEGER NOT NULL, id BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS google_interactions_store_ids
    ON google_interactions_store_heads (id_start);
CREATE TABLE IF NOT EXISTS google_interactions_store_turns (
    digest BLOB NOT NULL, position INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (digest, position));
INSERT OR IGNORE INTO google_interactions_store_layout VALUES ({layout.VERSION});
COMMIT;
"""


def connect(path: str, timeout: float) -> Connection:
    """Open a file for durable writes and thorough deletes. A new one is its owner's alone."""
    import sqlite3

    if not os.path.exists(path):
        with suppress(FileExistsError):  # Closing an existing file would drop the locks on it.
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    elif os.path.isfile(path) and not os.path.getsize(path):
        os.chmod(path, 0o600)  # SQLite gives its journal the same mode.
    db = sqlite3.connect(path, timeout)
    try:
        db.executescript(_SETTINGS)
    except sqlite3.Error:
        db.close()
        raise
    return db


@contextmanager
def transaction(
    path: str, timeout: float, kind: Literal["DEFERRED", "IMMEDIATE"]
) -> Iterator[Connection]:
    import sqlite3

    lock = _lock_for(path)
    if not lock.acquire(timeout=timeout):
        raise StoreError(f"The SQLite store {path!r} failed: database is locked")
    try:
        with closing(connect(path, timeout)) as db, db:
            if not (versions := _versions(db)):
                db.executescript(_TABLES)
            layout.check_version(versions or _versions(db))
            db.execute(f"BEGIN {kind}")
            yield db
    except (sqlite3.Error, OSError, ValueError, OverflowError) as error:
        raise StoreError(f"The SQLite store {path!r} failed: {error}") from error
    finally:
        lock.release()


def _versions(db: Connection) -> list[int]:
    table = "google_interactions_store_layout"
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall():
        return []
    return [version for (version,) in db.execute(f"SELECT version FROM {table}")]


@cache
def _lock_for(path: str) -> threading.Lock:
    """Threads queue here, where SQLite would have them poll.

    A fork queues too: a child born during a transaction would find the file locked for ever.
    """
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
