"""Adapts a basic `Store`, which has four methods, to the `IndexedStore` interface."""

from collections.abc import Collection, Sequence

from .._errors import StoreError
from .entries import (
    Entry,
    IndexKey,
    find_attachment,
    index_key,
    join_attachments,
    without_attachments,
)
from .indexed import Excerpt, IndexedStore, Listing
from .store import Store


def as_indexed(store: Store) -> IndexedStore:
    """Return a store for one operation on one conversation, or for one listing."""
    # A subclass that overrides `load` or `save`, say to encrypt, must see every read and write.
    if isinstance(store, IndexedStore):
        methods = (type(store).load, type(store).save)
        if methods == (IndexedStore.load, IndexedStore.save):
            return store
    return _BasicStoreAdapter(store)


def position_in_pages(id: str, updated: int) -> tuple[int, bytes]:
    import hashlib

    return updated, hashlib.sha256(id.encode(errors="surrogatepass")).digest()


class _BasicStoreAdapter(IndexedStore):
    """Each entry is stored with its attachments, and a page reads every conversation."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: Sequence[bytes] = ()

    def read(self, id: str, start: int = 0, stop: int | None = None) -> Excerpt:
        revision, entries = self._store.load(id)
        self._loaded = entries or self._loaded
        return Excerpt(
            revision=revision,
            length=len(entries),
            entries=list(map(without_attachments, entries[start:stop])),
        )

    def write(
        self, id: str, revision: int, keep: int, entries: Sequence[Entry], key: IndexKey
    ) -> None:
        self._store.save(id, revision, keep, [join_attachments(entry) for entry in entries])

    def attachment(self, digest: str) -> bytes:
        for entry in self._loaded:
            if data := find_attachment(entry, digest):
                return data
        raise StoreError(f"The stored attachment {digest[:12]} is missing")

    def page(
        self,
        prefix: str,
        statuses: Collection[str] | None,
        limit: int,
        after: tuple[int, bytes] | None,
    ) -> list[Listing]:
        found = {}
        for id in self._store.ids(prefix):
            _, length, entries = self.read(id, -1)
            if entries:
                updated, status = index_key(entries[0])
                position = position_in_pages(id, updated)
                if (statuses is None or status in statuses) and (after is None or position < after):
                    found[position] = Listing(
                        id=id, updated=updated, length=length, last_entry=entries[0]
                    )
        return [found[position] for position in sorted(found, reverse=True)[:limit]]

    def erase_replaced(self) -> None:
        if isinstance(self._store, IndexedStore):
            self._store.erase_replaced()

    def delete(self, id: str) -> None:
        self._store.delete(id)

    def ids(self, prefix: str = "") -> list[str]:
        return self._store.ids(prefix)
