"""Keeps each attachment once, for as long as an entry uses it.

A transaction that adds or drops a use locks the attachment's row before it relies on that row or
removes it. So of two that race, the later one sees what the earlier one committed.
"""

from collections.abc import Sequence

from google_interactions import ConflictError, StoreError
from google_interactions.store_kit import Attachment, Entry

from .layout import as_bytes
from .session import Session


def read(db: Session, digest: str) -> bytes:
    rows = db.select("SELECT data FROM {attachments} WHERE digest = ?", digest)
    if not rows:
        raise StoreError(f"The stored attachment {digest[:12]} is missing")
    return as_bytes(rows[0][0])


def replace_uses(db: Session, owner: bytes | str, keep: int, entries: Sequence[Entry]) -> bool:
    """Replace a conversation's uses from position `keep` on. Return whether an attachment went."""
    later_uses = "FROM {uses} WHERE digest = ? AND position >= ?"
    before = {digest for (digest,) in db.select(f"SELECT attachment {later_uses}", owner, keep)}
    if before:
        db.change(f"DELETE {later_uses}", owner, keep)
    uses, after = [], dict[str, Attachment]()
    for position, entry in enumerate(entries, keep):
        for digest, attachment in entry.attachments.items():
            uses.append((owner, position, digest))
            if digest not in after or after[digest].data is None:
                after[digest] = attachment
    db.change_many("INSERT INTO {uses} (digest, position, attachment) VALUES (?, ?, ?)", uses)

    removed = False
    for digest in sorted(before ^ after.keys()):  # Locks taken in one order cannot deadlock.
        if digest in after:
            _keep(db, after[digest])
        else:
            removed |= _remove_if_unused(db, digest)
    return removed


def _keep(db: Session, attachment: Attachment) -> None:
    while not _lock(db, attachment.digest):
        if (data := attachment.data) is None:
            raise ConflictError("Another writer removed an attachment that this conversation uses")
        if db.insert_if_absent(
            "{attachments} (digest, data) VALUES (?, ?)", attachment.digest, data
        ):
            return


def _remove_if_unused(db: Session, digest: str) -> bool:
    _lock(db, digest)
    # As a subquery of the DELETE, this check could deadlock with another MySQL transaction.
    if db.select("SELECT 1 FROM {uses} WHERE attachment = ? LIMIT 1", digest):
        return False
    return bool(db.change("DELETE FROM {attachments} WHERE digest = ?", digest))


def _lock(db: Session, digest: str) -> bool:
    """Lock an attachment's row until the commit. Return False if there is none."""
    # A SQLite writer already locks the whole file, and an UPDATE would copy the data.
    if db.schema.vendor == "sqlite":
        return bool(db.select("SELECT 1 FROM {attachments} WHERE digest = ?", digest))
    # Unlike FOR UPDATE, this makes a concurrent REPEATABLE READ transaction fail. That one could
    # not see the use that we add.
    return bool(db.change("UPDATE {attachments} SET digest = digest WHERE digest = ?", digest))
