"""Where a driver records its turn."""

from dataclasses import replace
from typing import Any

from .._errors import RequestError
from .._records.reply import Event, Reply
from .state import TurnState


class Recorder:
    """The points at which a driver reports its turn.

    This base class serves `Model.run`, and saves nothing. A chat's `Journal` overrides it to save.
    """

    saves = False

    def record_takeover(self, turn: TurnState) -> None:
        """The driver is about to move the turn."""

    def record_start(self, turn: TurnState) -> None:
        """Calls are about to run, and may do so only if this returns."""

    def record_progress(self, turn: TurnState) -> None:
        """A reply or a result has arrived."""

    def record_delta(self, event: Event) -> None:
        """A piece of the next reply has arrived."""

    def record_end(self, turn: TurnState) -> Reply[Any]:
        """The turn has its answer or has paused. Returns the reply for the caller."""
        if turn.reply is None:
            raise RequestError("This turn is finished, so it cannot be resumed")
        return replace(turn.reply, continuation=turn.continuation)

    def record_failure(self, turn: TurnState, error: BaseException) -> TurnState | None:
        """The driver has failed. Returns the point from which the caller can resume, if any."""
        return turn if turn.calls else None

    def withhold_unanswered_input(self, turn: TurnState) -> TurnState | None:
        """Return the turn with notes in its history for interrupted turns' unanswered input.

        Returns None if that would change nothing.
        """
        return None

    def keep_input_withheld(self) -> None:
        """The service accepted the history from `withhold_unanswered_input`, so save that one."""
