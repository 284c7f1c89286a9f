"""`TurnStream`: the stream of a started or followed turn, whose events have ids."""

from collections.abc import Iterator

from .._connection.deadline import WaitReason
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

    @property
    def waiting_for(self) -> WaitReason | None:
        """`"retry"` or `"rate_limit"` if the turn was held back when the stream was last read."""
        return self._follower.waiting_for

    @property
    def was_removed(self) -> bool:
        """Whether reading failed because the turn is gone, as a stopped regeneration is."""
        return self._follower.was_removed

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
