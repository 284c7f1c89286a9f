"""Opens a file, and makes its tables."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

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
        os.chmod(path, 0o600)  # SQLite gives its WAL and journal the same mode.
    db = sqlite3.connect(path, timeout=timeout, check_same_thread=False)
    try:
        db.executescript(_SETTINGS)
    except sqlite3.Error:
        db.close()
        raise
    return db


def prepare(db: Connection, timeout: float) -> None:
    if not (versions := _versions(db)):
        if not db.execute("SELECT 1 FROM sqlite_master").fetchall():  # Else it is the app's file.
            _use_wal(db, timeout)
        db.executescript(_TABLES)
    layout.check_version(versions or _versions(db))


def _versions(db: Connection) -> list[int]:
    table = "google_interactions_store_layout"
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall():
        return []
    return [version for (version,) in db.execute(f"SELECT version FROM {table}")]


def _use_wal(db: Connection, timeout: float) -> None:
    """SQLite does not wait for the lock that this needs, so processes that start together fail."""
    give_up = time.monotonic() + timeout
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except db.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
