"""`TurnStream`: the stream of a started or followed turn, whose events have ids."""

import time
from collections.abc import Iterator
from typing import Any

from .._records.reply import Event, T, TextDelta
from .._streams.stream import Stream
from .following import Follower, Position


class TurnStream(Stream[T]):
    """A turn's events. Get one from `Chat.start` or `Chat.follow`.

    Closing the stream does not stop the turn.
    """

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower.flow(), follower.deadline)
        self._follower, self._event_ids = follower, follower.event_ids
        self.turn_id = follower.seen.turn_id
        """The id of the turn, as in `Chat.turns`."""
        self.last_event_id = str(follower.seen)
        """The id of the event that was last read, which `follow(after=)` takes."""

    def __next__(self) -> Event:
        event = super().__next__()
        self.last_event_id = self._event_ids.popleft()
        return event

    async def __anext__(self) -> Event:
        event = await super().__anext__()
        self.last_event_id = self._event_ids.popleft()
        return event

    def skip_to(self, event_id: str) -> None:
        """Skip the events up to an id, as `follow(after=)` does.

        This has no effect once reading has begun, if the stream already begins after some event, or
        if the id belongs to another turn.

        Args:
            event_id: The last event to skip.

        Raises:
            RequestError: `event_id` is not an event's id.
        """
        seen = Position.parse(event_id)
        if not self._started and self._follower.seen == Position(seen.turn_id):
            self._follower.seen, self.last_event_id = seen, str(seen)

    def iter_text(self) -> Iterator[str]:
        """Yield the pieces of the answer."""
        return (event.text for event in self if isinstance(event, TextDelta))

    def wait(self, seconds: float) -> bool:
        """Wait for the next event or for the end of the turn.

        Args:
            seconds: The longest time to wait.

        Returns:
            False if the time passed first.

        Raises:
            InteractionsError: Reading the next event would raise it.
        """
        end = time.monotonic() + seconds
        while not any(self._unread):
            self._started, self._unread = True, [next(self._items, _END)]
            if self._unread[0] is _END:
                self._unread.clear()
                break
            if not self._unread[0] and time.monotonic() >= end:
                return False
        return True


_END: Any = object()
