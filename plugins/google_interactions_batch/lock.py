"""Lets only one run at a time use a result directory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from google_interactions import ConflictError, StoreError


@contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """Hold a SQLite lock, which works on every system and is released if the process dies."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        holder = sqlite3.connect(directory / ".lock", timeout=0, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot write in {directory}: {error}") from None
    with closing(holder):
        try:
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise ConflictError(f"Another run is using {directory}") from None
            raise StoreError(f"Cannot lock {directory}: {error}") from None
        yield
