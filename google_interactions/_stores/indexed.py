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
    """A `Store` whose requests cost only what they need. `load` and `save` come with this class.

    Each method is atomic, is safe across threads and forks, and fails with `StoreError`.
    """

    @abstractmethod
    def read(self, id: str, start: int = 0, stop: int | None = None) -> Excerpt:
        """Return `entries[start:stop]`, without attachments. Only `start` may be negative."""

    @abstractmethod
    def write(
        self, id: str, revision: int, keep: int, entries: Sequence[Entry], key: IndexKey
    ) -> None:
        """Do as `Store.save` does, and list the conversation under `key`.

        Keep each attachment once for the whole store, and remove it with the last entry that
        refers to it. Raise `ConflictError` if the store lacks one whose `data` is None.
        """

    @abstractmethod
    def attachment(self, digest: str) -> bytes:
        """Return an attachment's data, or raise `StoreError` if there is none."""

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
        """Do as `Store.delete` does, and remove the attachments that nothing else refers to."""

    @abstractmethod
    def ids(self, prefix: str = "") -> list[str]:
        """Do as `Store.ids` does."""

    def erase_replaced(self) -> None:  # noqa: B027
        """Clear old copies of data from the disk, if the store leaves any. This must not fail.

        It follows a write that replaced something for good, as an edit does. Most writes only save
        a turn anew, and a store cannot tell the two apart.
        """

    def load(self, id: str) -> History:
        """Return a whole conversation, in a form that any store's `save` takes."""
        revision, _, entries = self.read(id)
        return History(revision, [self._joined(entry) for entry in entries])

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        """Do as `Store.save` does."""
        entries = [split_attachments(turn) for turn in turns]
        last = [entry.data for entry in entries[-1:]]
        if keep and not entries:
            last = list(self.read(id, keep - 1, keep).entries)
        self.write(id, revision, keep, entries, index_key(last[0] if last else b""))

    def _joined(self, entry: bytes) -> bytes:
        attachments = find_references(entry, self.attachment) if is_split(entry) else {}
        return join_attachments(Entry(entry, as_stored(attachments)))
