"""Keeps a paused call from running twice, however many requests approve it."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from .._connection.deadline import Deadline
from .._errors import ConflictError, StoreError
from .._prepare.conversation import as_messages
from .._records.calls import ToolResult
from .._records.messages import Input, Message
from .._records.reply import Resume
from .next_turn import NextTurn
from .turns import Turn

# The real result is not stored with the claim, since no transform has redacted it yet.
_LOST = "This call was started once and may have taken effect, but its result was lost."


class Claim:
    """Marks a call as started in the stored turn before it runs. Only one racing save can win."""

    def __init__(self, turn: NextTurn, paused: Turn, deadline: Deadline) -> None:
        self._turn, self._paused, self._deadline = turn, paused, deadline
        self._pid = os.getpid()
        self._unanswered: set[str] = set()
        self._claimed: list[str] = []

    def complete(self, input: Input | Resume) -> Input | Resume:
        """Add a result for each call that another request started, unless the input has one."""
        if isinstance(input, Resume) and self._is_from_a_later_round(input):
            return input
        messages = as_messages(input.results if isinstance(input, Resume) else input)
        self._unanswered = {call.id for call in self._paused.pending} - {
            part.call_id for each in messages for part in each.parts if isinstance(part, ToolResult)
        }
        lost = [
            ToolResult(id, _LOST, is_error=True)
            for id in self._paused.started
            if id in self._unanswered
        ]
        if not lost:
            return input
        if time.time() < self._paused.busy_until:
            raise ConflictError("Another request is running this conversation's pending calls")
        if isinstance(input, Resume):
            return replace(input, results=(*lost, *input.results))
        return [Message("tool", lost), *messages]

    def take(self, ids: Collection[str]) -> None:
        """Claim the calls that are about to run, or raise `ConflictError`."""
        if paused := [id for id in ids if id in self._unanswered]:
            self._mark(paused, time.time() + self._deadline.remaining())
            self._claimed = paused

    def release(self, resume: Resume | None) -> None:
        """After a failure, let others go on. A call that is known not to have finished can run."""
        if not self._claimed or os.getpid() != self._pid:  # A forked child holds no claim.
            return
        ran = self._claimed
        if resume and not self._is_from_a_later_round(resume):
            ran = [result.call_id for result in resume.results if result.call_id in ran]
        with suppress(StoreError):  # The claim then lapses by itself, as a killed process's does.
            self._mark(ran, 0)

    def _is_from_a_later_round(self, resume: Resume) -> bool:
        stored = self._turn.continuation
        return stored is None or resume.continuation.steps != stored.steps

    def _mark(self, ids: list[str], busy_until: float) -> None:
        started = (*self._paused.started, *ids)
        self._turn.save(replace(self._paused, started=started, busy_until=busy_until))
