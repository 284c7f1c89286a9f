"""Adds the conversations of layout version 1 to the index.

A migration only adds the columns, so that it is brief. It leaves `sort_key` NULL, and the first
page fills that in. Each batch is committed, so several workers can share the work, and one that
is killed loses one batch at most.
"""

from collections.abc import Sequence
from typing import NamedTuple

from google_interactions.store_kit import index_key

from . import layout
from .session import Session

_BATCH = 500
_START_BYTES = 16_384  # An old entry holds its attachments, but its key comes before them.

_LAST_ENTRY = "FROM {entries} WHERE {owner} = head.digest AND position = entry_count - 1"
_UNINDEXED = f"""
SELECT digest, entry_count, (SELECT substr(data, 1, ?) {_LAST_ENTRY})
FROM {{heads}} AS head WHERE sort_key IS NULL ORDER BY sort_key LIMIT ?
"""
_WHOLE_ENTRY = f"SELECT (SELECT data {_LAST_ENTRY}) FROM {{heads}} AS head WHERE digest = ?"


class IndexRow(NamedTuple):
    sort_key: bytes
    status_key: bytes
    digest: bytes | str


def next_batch(db: Session) -> list[IndexRow]:
    """Return what the index should say of some conversations that it lacks."""
    rows = db.select(_UNINDEXED, _START_BYTES, _BATCH)
    return [_index_row(db, *row) for row in rows]


def add_to_index(db: Session, rows: Sequence[IndexRow]) -> None:
    """Index those conversations, unless a writer has done so meanwhile."""
    db.change_many(
        "UPDATE {heads} SET sort_key = ?, status_key = ? WHERE digest = ? AND sort_key IS NULL",
        sorted(rows, key=lambda row: row.digest),  # Locks taken in one order cannot deadlock.
    )


def _index_row(db: Session, digest: bytes | str, length: int, start: bytes | None) -> IndexRow:
    digest = digest if isinstance(digest, str) else bytes(digest)
    if not length:
        return IndexRow(sort_key=b"", status_key=b"", digest=digest)
    key = index_key(layout.as_bytes(start))
    if not key.status and start and len(start) == _START_BYTES:
        key = index_key(layout.as_bytes(db.select(_WHOLE_ENTRY, digest)[0][0]))
    raw_digest = bytes.fromhex(digest) if isinstance(digest, str) else digest
    sort_key = layout.sort_key(key.updated, raw_digest)
    status_key = layout.status_key(key.status, sort_key)
    return IndexRow(sort_key=sort_key, status_key=status_key, digest=digest)
