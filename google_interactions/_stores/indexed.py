"""Stores that can read part of a conversation, and list conversations from an index."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .._records.attachments import as_stored, find_references
from .entries import Entry, IndexKey, index_key, is_split, join_attachments, split_attachments
from .store import History


class Excerpt(NamedTuple):
    """Some entries of a conversation, as they were at one moment."""

    revision: int
    length: int
    """The number of entries in the whole conversation."""
    entries: Sequence[bytes]


class Listing(NamedTuple):
    """One conversation in a page."""

    id: str
    updated: int
    """As in its `IndexKey`."""
    length: int
    """The number of its entries."""
    last_entry: bytes


class IndexedStore(ABC):
    """A `Store` that can read part of a conversation, and list conversations from an index.

    This class provides `load` and `save`. Each method is atomic, is safe across threads and forks,
    and fails with `StoreError`.
    """

    @abstractmethod
    def read(self, id: str, start: int = 0, stop: int | None = None) -> Excerpt:
        """Read a slice of a conversation's entries, without their attachments.

        Args:
            id: The conversation's id.
            start: The first position. A negative one counts from the end.
            stop: The position after the last, or None for the end. It is never negative.
        """

    @abstractmethod
    def write(
        self, id: str, revision: int, keep: int, entries: Sequence[Entry], key: IndexKey
    ) -> None:
        """Replace the end of a conversation, as `Store.save` does, and update the index.

        Keep each attachment once for the whole store, and remove it with the last entry that refers
        to it.

        Args:
            id: The conversation's id.
            revision: The revision that the caller read.
            keep: How many entries to keep.
            entries: The entries to add after those.
            key: The values under which to list the conversation.

        Raises:
            ConflictError: The revision has changed, or the store lacks an attachment whose `data`
                is None.
        """

    @abstractmethod
    def attachment(self, digest: str) -> bytes:
        """Return the data of the attachment with this `digest`, or raise `StoreError`."""

    @abstractmethod
    def page(
        self,
        prefix: str,
        statuses: Collection[str] | None,
        limit: int,
        after: tuple[int, bytes] | None,
    ) -> list[Listing]:
        """List up to `limit` conversations that have an entry and whose ids start with `prefix`.

        They are ordered by the pair of `updated` and the SHA-256 of the id's UTF-8, greatest
        first. `after` is such a pair, and leaves out itself and all that are greater. `statuses`
        keeps only the conversations that have one of them.
        """

    @abstractmethod
    def delete(self, id: str) -> None:
        """Like `Store.delete`, and also removes the attachments that nothing else refers to."""

    @abstractmethod
    def ids(self, prefix: str = "") -> list[str]:
        """Like `Store.ids`."""

    def erase_replaced(self) -> None:  # noqa: B027
        """Clear old copies of data from the disk, if the store leaves any. This must not fail.

        It follows a write that replaced something for good, as an edit does. Most writes only save
        a turn anew, and a store cannot tell the two apart.
        """

    def load(self, id: str) -> History:
        """Like `Store.load`. The entries are in a form that any store's `save` takes."""
        revision, _, entries = self.read(id)
        return History(revision, [self._joined(entry) for entry in entries])

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        """Like `Store.save`."""
        entries = [split_attachments(turn) for turn in turns]
        last = [entry.data for entry in entries[-1:]]
        if keep and not entries:
            last = list(self.read(id, keep - 1, keep).entries)
        self.write(id, revision, keep, entries, index_key(last[0] if last else b""))

    def _joined(self, entry: bytes) -> bytes:
        attachments = find_references(entry, self.attachment) if is_split(entry) else {}
        return join_attachments(Entry(entry, as_stored(attachments)))
