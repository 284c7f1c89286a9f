"""From the stored turns to what is sent, and from the reply to what is stored."""

from collections.abc import Sequence
from typing import Any

from .._records.continuation import Continuation
from .._records.reply import Reply
from .._records.usage import Usage
from .turns import Turn, read_steps


class NextTurn:
    """A new turn, or the rest of a paused one, which then takes that one's place."""

    def __init__(self, stored: Sequence[bytes], window: int | None) -> None:
        self.position = len(stored)
        self.continuation: Continuation | None = None
        self._paused: Turn | None = None
        self._earlier_steps = self._instruction_at = 0
        if not stored:
            return
        last = Turn.read(stored, len(stored) - 1)
        self._instruction_at, instruction = len(stored) - 1, last.instruction
        while isinstance(instruction, int):
            self._instruction_at = instruction
            instruction = Turn.read(stored, instruction).instruction
        if last.pending:
            self._paused = last
            self.position -= 1
        start = 0 if window is None else max(0, self.position - window)
        steps = read_steps(stored, start, self.position)
        self._earlier_steps = len(steps)
        if last.pending:
            steps += last.steps
        self.continuation = Continuation(
            last.dialect, instruction, tuple(steps), last.pending, last.held
        )

    def pack(self, reply: Reply[Any], rounds: Sequence[Reply[Any]]) -> bytes:
        """`reply` is the `rounds` as one, which has only the last one's citations."""
        before, after, paused = self.continuation, reply.continuation, self._paused
        instruction: str | int | None = after.system_instruction
        stored_already = before and before.system_instruction == instruction
        if instruction and stored_already and self._instruction_at < self.position:
            instruction = self._instruction_at
        citations = {
            len(each.continuation.steps) - self._earlier_steps: each.citations
            for each in rounds
            if each.citations and each.text
        }
        return Turn(
            after.dialect,
            instruction,
            after.pending,
            after.held,
            Usage.sum([paused.usage, reply.usage]) if paused else reply.usage,
            {**paused.citations, **citations} if paused else citations,
            (*(paused.hosted if paused else ()), *reply.hosted),
            after.steps[self._earlier_steps :],
        ).pack(self.position)
