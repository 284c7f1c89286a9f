"""The store's methods, each as one transaction."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

from google_interactions.store_kit import Entry, Excerpt, IndexedStore, IndexKey, Listing

from . import attachments, backfill, conversations, listing
from .session import Session

R = TypeVar("R")


class SQLStore(IndexedStore):
    """An indexed store in a SQL database. A subclass supplies the connection."""

    @abstractmethod
    def _run(self, work: Callable[[Session], R], *, writes: bool) -> R:
        """Return `work(session)`, run as one transaction if it writes. Fail with `StoreError`."""

    def read(self, id: str, start: int = 0, stop: int | None = None) -> Excerpt:
        return self._run(lambda db: conversations.read(db, id, start, stop), writes=False)

    def write(
        self, id: str, revision: int, keep: int, entries: Sequence[Entry], key: IndexKey
    ) -> None:
        def work(db: Session) -> bool:
            return conversations.write(db, id, revision, keep, entries, key)

        if self._run(work, writes=True):
            self.erase_replaced()

    def attachment(self, digest: str) -> bytes:
        return self._run(lambda db: attachments.read(db, digest), writes=False)

    def page(
        self,
        prefix: str,
        statuses: Collection[str] | None,
        limit: int,
        after: tuple[int, bytes] | None,
    ) -> list[Listing]:
        while rows := self._run(backfill.next_batch, writes=False):
            self._run(partial(backfill.add_to_index, rows=rows), writes=True)
        return self._run(lambda db: listing.page(db, prefix, statuses, limit, after), writes=False)

    def delete(self, id: str) -> None:
        self._run(lambda db: conversations.delete(db, id), writes=True)
        self.erase_replaced()

    def ids(self, prefix: str = "") -> list[str]:
        return self._run(lambda db: listing.ids(db, prefix), writes=False)
