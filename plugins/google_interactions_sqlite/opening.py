"""Opens a file with the settings that the store needs."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite3 import Connection

_SETTINGS = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"


def connect(path: str, timeout: float) -> Connection:
    """Open a file for durable writes and thorough deletes. Only its owner can read a new one.

    Args:
        path: The file, which is created if it is missing.
        timeout: The seconds for which a statement waits for another connection's lock.

    Raises:
        OSError: The file cannot be created.
        sqlite3.Error: The file cannot be opened as a database.
    """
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


def use_wal(db: Connection, timeout: float) -> None:
    """Switch to a write-ahead log. SQLite does not wait for the lock that this needs, so we do."""
    give_up = time.monotonic() + timeout
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except db.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
