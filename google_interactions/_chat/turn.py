"""A saved turn, as a program sees it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._records.charge import Charge
from .._records.messages import Message
from .._records.usage import Usage
from .._turn.state import CallRecord, TurnStatus
from .log import Log
from .owner import status_of
from .stored_turn import StoredTurn

if TYPE_CHECKING:
    from datetime import datetime


class Turn:
    """An input and everything that followed it. Get these from `Chat.turns`.

    The bytes of its files are read from the store only when a `Media`'s `data` is used.
    """

    def __init__(self, stored: StoredTurn, status: TurnStatus, position: int) -> None:
        self._stored = stored
        self.id = stored.id
        """The id that `Chat.edit` and `Chat.fork(at=)` take."""
        self.status = status
        """`running`, `paused`, `completed`, `incomplete`, `stopped` or `interrupted`."""
        self.input_id: str | None = stored.notes["input_id"]
        """The id that `Chat.start` was given for the input."""
        replaces = stored.notes["replaces"]
        self.replaces: int = 0 if replaces is None else position - replaces
        """How many of the preceding turns are removed once this turn has its answer."""

    def __repr__(self) -> str:
        return f"<Turn {self.id} {self.status}>"

    @property
    def created(self) -> datetime | None:
        """When it began, in UTC. It is None for a turn that release 0.1 stored."""
        return as_datetime(self._stored.notes["created"])

    @property
    def model(self) -> str | None:
        """The model that gave its last reply, or None if that is unknown."""
        charges = self._stored.notes["charges"]
        return (charges[-1]["model"] or None) if charges else None

    @property
    def usage(self) -> Usage | None:
        """The tokens that the turn's replies used, added up."""
        return Usage.sum(self._stored.usages())

    @cached_property
    def charges(self) -> list[Charge]:
        """Each reply's model and usage, from which it can be priced."""
        return self._stored.charges()[self._stored.notes["inherited_rounds"] :]

    @cached_property
    def messages(self) -> list[Message]:
        """The text and files of both sides, and each answer's sources."""
        return self._stored.messages()

    @property
    def text(self) -> str:
        """The text of its last reply. It is empty if the answer was empty, or if there is none."""
        last = self.messages[-1:]
        return last[0].text if last and last[0].role == "assistant" else ""

    @cached_property
    def thoughts(self) -> list[str]:
        """The summaries of the model's thinking, from all of its replies."""
        return [thought for each in self._stored.rounds() for thought in each.thoughts]

    @cached_property
    def calls(self) -> list[CallRecord]:
        """Its function calls, with their states and results."""
        return self._stored.calls()

    @property
    def history_start(self) -> int:
        """The position of the first earlier turn that was sent with it."""
        return int(self._stored.notes["history_start"])


def turns_of(log: Log, start: int, stop: int) -> list[Turn]:
    turns = []
    for position, stored in enumerate(log.turns(start, stop), start):
        status: Any = stored.notes["status"]
        if status in ("running", "paused"):  # Only the last turn can still be either.
            status = status_of(log.head) if position == log.head.turn_count - 1 else "interrupted"
        turns.append(Turn(stored, status, position))
    return turns


def as_datetime(seconds: float | None) -> datetime | None:
    from datetime import UTC, datetime

    return datetime.fromtimestamp(seconds, UTC) if seconds else None
