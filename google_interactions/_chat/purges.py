"""Stops a first turn that is under way from being saved after its prefix was purged.

Such a turn has written nothing, so a purge cannot find it. The purge leaves a mark instead, and the
turn looks for marks when it is saved. Each mark, and the counter of purges, is stored as the
revision of an empty conversation. Every store can therefore keep them, no listing shows them, and
they reveal no id.
"""

from contextlib import suppress

from .._errors import ConflictError
from .._stores.entries import IndexKey
from .._stores.indexed import IndexedStore

RESERVED_PREFIX = _COUNTER = "\0purges"
_EVER = 0  # Purges are numbered from 1. This mark says that a prefix has ever been purged.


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


def was_purged(store: IndexedStore, id: str, count_at_start: int) -> bool:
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
