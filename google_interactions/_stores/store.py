"""Where conversations are kept."""

import threading
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from .._errors import ConflictError


class History(NamedTuple):
    """A conversation as it is stored."""

    revision: int
    """0 for an id that was never saved. It only ever rises, through deletion too."""
    turns: Sequence[bytes]
    """The conversation's entries: its turns, and then its head. They are opaque to the store."""


class Store(Protocol):
    """The interface of a place where conversations are kept.

    Each method is atomic, is safe across threads and forks, and fails with `StoreError`. An id is
    any non-empty text, compared exactly. These four methods give every feature, and `IndexedStore`
    adds those that make long conversations and long lists fast.
    """

    def load(self, id: str) -> History:
        """Return one consistent view of the conversation `id`, which is empty if it is unknown."""

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        """Replace the end of a conversation, and raise its revision by 1.

        Args:
            id: The conversation's id.
            revision: The revision that the caller loaded.
            keep: How many of the stored entries to keep.
            turns: The entries to add after those.

        Raises:
            ConflictError: The stored revision is no longer `revision`. Nothing was changed.
        """

    def delete(self, id: str) -> None:
        """Remove every entry of the conversation `id`, unread, and raise the revision."""

    def ids(self, prefix: str = "") -> list[str]:
        """Return the ids that start with `prefix` and have a turn, sorted."""


class MemoryStore:
    """A store that lasts as long as the object does."""

    def __init__(self) -> None:
        self._histories: dict[str, History] = {}
        self._lock = threading.RLock()

    def load(self, id: str) -> History:
        """Like `Store.load`."""
        return self._histories.get(id, History(0, ()))

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        """Like `Store.save`."""
        with self._lock:
            history = self.load(id)
            if history.revision != revision:
                raise ConflictError("Another writer saved this conversation first")
            self._histories[id] = History(revision + 1, (*history.turns[:keep], *turns))

    def delete(self, id: str) -> None:
        """Like `Store.delete`."""
        with self._lock:
            self._histories[id] = History(self.load(id).revision + 1, ())

    def ids(self, prefix: str = "") -> list[str]:
        """Like `Store.ids`."""
        with self._lock:
            found = [id for id, history in self._histories.items() if history.turns]
        return sorted(id for id in found if id.startswith(prefix))
