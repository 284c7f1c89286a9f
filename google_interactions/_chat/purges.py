"""Stops a first turn that is under way from being saved after its prefix was purged.

Such a turn has written nothing, so a purge cannot find it. The purge leaves a mark instead, and the
turn looks for marks when it is saved. Each mark, and the counter of purges, is stored as the
revision of an empty conversation. Every store can therefore keep them, no listing shows them, and
they reveal no id.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._errors import ConflictError
from .._stores.entries import IndexKey
from .._stores.indexed import IndexedStore
from .log import Log

RESERVED_PREFIX = _COUNTER = "\0purges"
_EVER = 0  # Purges are numbered from 1. Mark 0 exists for each prefix that has ever been purged.


class PurgeGuard:
    """Guards the first write of a conversation. Make it as soon as the log has been read."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.count_at_start = None if log.length_before_head else purge_count(log.store)
        """The number of purges before the work began, or None once a purge can find the chat."""
        self.has_refused = False

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Raise `ConflictError` if the chat is purged before or during the write in the block."""
        self.check()
        yield
        self.check()
        self.count_at_start = None

    def check(self) -> None:
        log = self._log
        if self.count_at_start is not None and _was_purged(log.store, log.id, self.count_at_start):
            if log.head.writer == log.token:  # The purge came during our write.
                log.store.delete(log.id)
            self.has_refused = True
            raise ConflictError("The conversation was purged before its first turn was saved")


def purge_count(store: IndexedStore) -> int:
    return _revision(store, _COUNTER)


def announce_purge(store: IndexedStore, prefix: str) -> None:
    """Leave a mark for a purge of `prefix`. Call this before listing what to delete."""
    store.delete(_mark(_EVER, prefix))
    while True:
        count = purge_count(store)
        store.delete(_mark(count + 1, prefix))
        with suppress(ConflictError):
            return store.write(_COUNTER, count, 0, (), IndexKey(0, ""))


def _was_purged(store: IndexedStore, id: str, count_at_start: int) -> bool:
    numbers = range(count_at_start + 1, purge_count(store) + 1)
    prefixes = (id[:length] for length in range(len(id) + 1)) if numbers else ()
    return any(
        _revision(store, _mark(number, prefix))
        for prefix in prefixes
        if _revision(store, _mark(_EVER, prefix))
        for number in numbers
    )


def _mark(number: int, prefix: str) -> str:
    import hashlib

    return f"{_COUNTER}/{number}/{hashlib.sha256(prefix.encode()).hexdigest()}"


def _revision(store: IndexedStore, id: str) -> int:
    return store.read(id, -1).revision
