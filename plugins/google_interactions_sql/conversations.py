"""Reads and changes one conversation.

Every change begins by updating the conversation's row in `heads`. That row stays locked until
the commit, so other writers of the conversation wait there.
"""

from collections.abc import Sequence
from operator import itemgetter

from google_interactions import ConflictError, StoreError
from google_interactions.store_kit import Entry, Excerpt, IndexKey

from . import attachments, layout
from .session import Session

_FARTHEST = 2**31 - 1  # No position is greater.

# A single statement reads one consistent snapshot. The head is the row whose position is -1.
_READ = """
SELECT position, data, NULL, NULL FROM {entries} WHERE {owner} = ? AND position < ?
    AND position >= ? + COALESCE((SELECT ? * entry_count FROM {heads} WHERE digest = ?), 0)
UNION ALL SELECT -1, NULL, revision, entry_count FROM {heads} WHERE digest = ?
"""
_INSERT_HEAD = """
{heads} (revision, {id}, id_start, entry_count, sort_key, status_key, digest)
VALUES (1, ?, ?, ?, ?, ?, ?)
"""
_UPDATE_HEAD = """
UPDATE {heads} SET revision = revision + 1, {id} = ?, id_start = ?, entry_count = ?, sort_key = ?,
    status_key = ? WHERE digest = ?
"""


def read(db: Session, id: str, start: int, stop: int | None) -> Excerpt:
    digest = db.digest(id)
    first = max(-_FARTHEST, min(start, _FARTHEST))
    end = _FARTHEST if stop is None else min(stop, _FARTHEST)
    rows = db.select(_READ, digest, end, first, int(start < 0), digest, digest)
    rows.sort(key=itemgetter(0))
    revision, length = rows.pop(0)[2:] if rows and rows[0][0] == -1 else (0, 0)
    if isinstance(revision, int) and isinstance(length, int):
        positions = range(length)[start:stop]
        if len(rows) == len(positions) and [row[0] for row in rows] == list(positions):
            entries = [layout.as_bytes(row[1]) for row in rows]
            return Excerpt(revision=revision, length=length, entries=entries)
    raise StoreError(
        f"The conversation is damaged: revision {revision!r:.20} should have {length!r:.20} "
        "entries, and the stored ones do not match"
    )


def write(
    db: Session, id: str, revision: int, keep: int, entries: Sequence[Entry], key: IndexKey
) -> bool:
    """Return whether the conversation lost entries or an attachment was removed."""
    head = _head(db, id, keep + len(entries), key)
    if revision:
        won = bool(db.change(f"{_UPDATE_HEAD} AND revision = ?", *head, revision))
    else:
        won = db.insert_if_absent(_INSERT_HEAD, *head)
    if not won:
        raise ConflictError("Another writer saved this conversation first")
    return _replace_entries(db, db.digest(id), keep, entries)


def delete(db: Session, id: str) -> None:
    head = _head(db, id, 0, IndexKey(updated=0, status=""))
    if not (db.change(_UPDATE_HEAD, *head) or db.insert_if_absent(_INSERT_HEAD, *head)):
        db.change(_UPDATE_HEAD, *head)  # Another writer inserted the row in between.
    _replace_entries(db, db.digest(id), 0, ())


def _head(db: Session, id: str, length: int, key: IndexKey) -> tuple[object, ...]:
    if not length:  # An empty conversation keeps nothing but the digest and the revision.
        return b"", b"", 0, b"", b"", db.digest(id)
    encoded, sort_key = layout.encode_id(id), layout.sort_key(key.updated, layout.hash_id(id))
    status_key = layout.status_key(key.status, sort_key)
    return encoded, encoded[: layout.INDEXED_BYTES], length, sort_key, status_key, db.digest(id)


def _replace_entries(db: Session, digest: bytes | str, keep: int, entries: Sequence[Entry]) -> bool:
    cut = db.change("DELETE FROM {entries} WHERE {owner} = ? AND position >= ?", digest, keep)
    db.change_many(
        "INSERT INTO {entries} ({owner}, position, data) VALUES (?, ?, ?)",
        [(digest, position, entry.data) for position, entry in enumerate(entries, keep)],
    )
    removed_attachment = attachments.replace_uses(db, digest, keep, entries)
    return removed_attachment or cut > len(entries)
