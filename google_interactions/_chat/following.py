"""A turn's events, for a reader in any process. They are worked out from what is saved."""

import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from .. import _errors
from .._connection.deadline import Deadline, WaitReason
from .._errors import ClosedError, ConflictError, InteractionsError, RequestError
from .._exchange.validation import validate_reply
from .._records.reply import Event, Flow, Reask, Reply, TextDelta, ThoughtDelta
from .history import history_of
from .log import DraftItem, Log
from .owner import Owner, is_running, local_owner
from .setup import ChatSetup
from .stored_turn import StoredTurn

_POLL_SECONDS = 0.25
# The interval doubles up to `_POLL_SECONDS`, so that a worker's first words arrive quickly.
_QUEUED_POLL_SECONDS = 0.02


@dataclass
class Position:
    """How much of a turn a reader has seen. As text, it is the id of the last event."""

    turn_id: str
    restarts: int = 0
    thought_length: int = 0
    text_length: int = 0
    calls: int = 0
    results: int = 0

    def __str__(self) -> str:
        return "-".join(map(str, vars(self).values()))

    @classmethod
    def parse(cls, event_id: object) -> Self:
        turn_id, *counts = str(event_id).split("-")
        if not counts and re.fullmatch("[0-9a-f]{16}", turn_id):  # A turn's id is its beginning.
            return cls(turn_id)
        if len(counts) != 5 or not all(
            c.isascii() and c.isdecimal() and len(c) < 12 for c in counts
        ):
            raise RequestError("after= takes the id of a turn, or of an event from start or follow")
        return cls(turn_id, *map(int, counts))


class Follower:
    """Reads from the turn's owner while that is in this process, and otherwise from the store."""

    def __init__(
        self, setup: ChatSetup, seen: Position, owner: Owner | None, options: Mapping[str, Any]
    ) -> None:
        self.seen = seen
        self.deadline: Deadline = setup.chain.service.deadline(options)
        self.waiting_for: WaitReason | None = None
        self.was_removed = False
        self._options = options
        self.event_ids: deque[str] = deque()
        self._setup, self._owner = setup, owner
        self._passed = Position(
            seen.turn_id
        )  # How much the present pass over the turn has covered.

    def skip(self, turn: StoredTurn) -> None:
        """Count all that a turn already holds as seen."""
        for _ in self._turn_events(turn):
            pass
        self.event_ids.clear()

    def flow(self) -> Flow:
        yield None
        turn_stamp, pieces, interval = None, 0, _QUEUED_POLL_SECONDS
        while True:
            if self._owner:
                yield from self._follow_owner(self._owner)
                turn_stamp = None
            with suppress(_ReadAgain):
                log = self._setup.read(0)
                self.waiting_for = log.head.waiting_for
                if log.head.turn_stamp != turn_stamp or not is_running(log.head):
                    position, turn = self._find(log)
                    turn_stamp, pieces = log.head.turn_stamp, 0
                    is_last = position == log.head.turn_count - 1
                    yield from self._turn_events(turn)
                    if not (is_last and is_running(log.head)):
                        return self._ending(log, position, turn)
                    self._owner = local_owner(log.head) or self._owner
                for piece in self._unless_changed(log.draft, pieces):
                    pieces += 1
                    yield from self._draft_events(piece)
            yield None
            if not self._owner or self._owner.has_ended or self._owner.is_displaced:
                self.deadline.sleep(interval)
                interval = min(2 * interval, _POLL_SECONDS)

    def _follow_owner(self, owner: Owner) -> Generator[Event | None, None, None]:
        turn, item_count = None, 0
        while True:
            with owner.changed:
                is_over = owner.has_ended or owner.is_displaced
                if not is_over and owner.turn is turn and len(owner.draft) == item_count:
                    owner.changed.wait(_POLL_SECONDS)
                is_new = owner.turn is not turn
                turn, items = owner.turn, owner.draft[0 if is_new else item_count :]
                item_count = len(owner.draft)
            self.deadline.remaining()
            self.waiting_for = owner.waiting_for
            if is_over or turn is None or turn.id != self.seen.turn_id:
                return
            if is_new:
                yield from self._turn_events(turn)
            yield from self._draft_events(items)
            if not (is_new or items):
                yield None

    def _find(self, log: Log) -> tuple[int, StoredTurn]:
        position = self._unless_changed(log.position_of, self.seen.turn_id)
        if position is None:
            self.was_removed = True
            raise self._own_failure() or ClosedError("The turn was removed before it had an answer")
        return position, log.turn(position)

    def _unless_changed(self, read: Any, argument: object) -> Any:
        try:
            return read(argument)
        except ConflictError:
            raise _ReadAgain from None

    def _own_failure(self) -> Exception | None:
        outcome = self._owner.outcome if self._owner and not self._owner.is_displaced else None
        return outcome if isinstance(outcome, Exception) else None

    def _ending(self, log: Log, position: int, turn: StoredTurn) -> Reply[Any]:
        if turn.notes["status"] in ("running", "interrupted"):
            raise self._own_failure() or _failure_named(turn.notes["failure"])
        if self._owner and isinstance(self._owner.outcome, Reply):
            return self._owner.outcome
        earlier = range(turn.notes["history_start"], position)
        history = self._unless_changed(
            lambda turns: history_of(self._setup, log, turns, None, turn.notes["instruction"]),
            earlier,
        )
        reply = turn.reply(turn.state(history))
        if reply.status != "completed":
            return reply
        request = self._setup.chain.pipeline.template((), self._options)
        # The call that began the turn may have asked for another output type.
        with suppress(InteractionsError):
            reply = validate_reply(reply, reply.text, request.replace(validate=None))
        return reply

    def _turn_events(self, turn: StoredTurn) -> Iterator[Event]:
        """Pass over the saved turn from its start, and yield what the reader has not seen."""
        self._passed = Position(self.seen.turn_id)
        calls, order = turn.calls(), turn.notes["result_order"]
        restarts = turn.notes["restarts"]
        restart = restarts[self.seen.restarts] if len(restarts) > self.seen.restarts else None
        rounds = turn.rounds()
        for number in range(len(rounds) + 1):
            if number == restart:
                yield from self._restart(len(restarts))
            if number == len(rounds):
                break
            each = rounds[number]
            text = "".join(message.text for message in turn.transcript(each.start, each.end))
            yield from self._draft_events(
                [*(("thought", x) for x in each.thoughts), ("text", text)]
            )
            self._passed.calls += each.call_count
            while self.seen.calls < self._passed.calls:
                self.seen.calls += 1
                yield self._numbered(calls[self.seen.calls - 1].call)
            while self.seen.results < len(order) and order[self.seen.results] < self._passed.calls:
                self.seen.results += 1
                result = calls[order[self.seen.results - 1]].result
                assert result
                yield self._numbered(result)
        if turn.notes["status"] == "stopped":
            yield from self._draft_events([("text", turn.stopped_text)])

    def _restart(self, restarts: int) -> Iterator[Event]:
        seen, passed = self.seen, self._passed
        has_seen_more = (
            seen.text_length > passed.text_length or seen.thought_length > passed.thought_length
        )
        seen.restarts, seen.text_length = restarts, passed.text_length
        seen.thought_length = passed.thought_length
        if has_seen_more:
            yield self._numbered(Reask("The reply was started again"))

    def _draft_events(self, items: Iterable[DraftItem]) -> Iterator[Event]:
        for kind, text in items:
            name = f"{kind}_length"
            start, seen = getattr(self._passed, name), getattr(self.seen, name)
            setattr(self._passed, name, start + len(text))
            if unseen := text[max(seen - start, 0) :]:
                setattr(self.seen, name, start + len(text))
                yield self._numbered(TextDelta(unseen) if kind == "text" else ThoughtDelta(unseen))

    def _numbered(self, event: Event) -> Event:
        self.event_ids.append(str(self.seen))
        return event


class _ReadAgain(Exception):
    """The conversation changed between two reads of one poll."""


def _failure_named(name: str | None) -> InteractionsError:
    """Rebuild the error that interrupted a turn from the name of its class.

    The message is not stored, since it may quote text that a plugin would have redacted.
    """
    kind = getattr(_errors, name or "ClosedError", None)
    if not (isinstance(kind, type) and issubclass(kind, InteractionsError)):
        kind = InteractionsError
    cause = f"by a {name}" if name else "when its worker died or never started"
    error: InteractionsError = kind(f"The turn was interrupted {cause}. chat.resume() finishes it")
    return error
