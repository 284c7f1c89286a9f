"""Makes the tables, and brings older ones up to date."""

from __future__ import annotations

from typing import TYPE_CHECKING

from google_interactions_sql import check_version

from .opening import use_wal

if TYPE_CHECKING:
    from sqlite3 import Connection

_TO_VERSION_1 = """
CREATE TABLE IF NOT EXISTS google_interactions_store_layout (version INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS google_interactions_store_heads (
    digest BLOB NOT NULL PRIMARY KEY, id_start BLOB NOT NULL,
    revision INTEGER NOT NULL, turn_count INTEGER NOT NULL, id BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS google_interactions_store_ids
    ON google_interactions_store_heads (id_start);
CREATE TABLE IF NOT EXISTS google_interactions_store_turns (
    digest BLOB NOT NULL, position INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (digest, position));
INSERT INTO google_interactions_store_layout VALUES (1)
"""
# Renaming the column makes every write fail in an older release that is still running.
_TO_VERSION_2 = """
ALTER TABLE google_interactions_store_heads RENAME COLUMN turn_count TO entry_count;
ALTER TABLE google_interactions_store_heads ADD COLUMN sort_key BLOB;
ALTER TABLE google_interactions_store_heads ADD COLUMN status_key BLOB;
CREATE INDEX google_interactions_store_recent ON google_interactions_store_heads (sort_key);
CREATE INDEX google_interactions_store_statuses ON google_interactions_store_heads (status_key);
CREATE TABLE google_interactions_store_attachments (
    digest VARCHAR(64) NOT NULL PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE google_interactions_store_uses (
    digest BLOB NOT NULL, position INTEGER NOT NULL, attachment VARCHAR(64) NOT NULL,
    PRIMARY KEY (digest, position, attachment));
CREATE INDEX google_interactions_store_users ON google_interactions_store_uses (attachment);
UPDATE google_interactions_store_layout SET version = 2
"""
_STEPS: dict[tuple[int, ...], str] = {(): _TO_VERSION_1, (1,): _TO_VERSION_2}


def migrate(db: Connection, timeout: float) -> None:
    """Leave the file at the current version, in one transaction, or raise `StoreError`."""
    versions = _versions(db)
    if versions in _STEPS:
        # A file that already has tables belongs to the app, so its settings are left alone.
        if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
            db.execute("PRAGMA page_size = 8192")  # SQLite reads a large file one page at a time.
            use_wal(db, timeout)
        with db:
            db.execute("BEGIN IMMEDIATE")
            while (versions := _versions(db)) in _STEPS:  # Another process may have gone first.
                for statement in _STEPS[versions].split(";"):
                    db.execute(statement)
    check_version(versions)


def _versions(db: Connection) -> tuple[int, ...]:
    table = "google_interactions_store_layout"
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall():
        return ()
    return tuple(version for (version,) in db.execute(f"SELECT version FROM {table}"))
