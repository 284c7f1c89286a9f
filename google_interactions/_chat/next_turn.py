"""From the stored turns to what is sent, and from the reply to what is stored."""

from collections.abc import Sequence
from typing import Any

from .._records.continuation import Continuation
from .._records.reply import Reply
from .._records.usage import Usage
from .._stores.store import Store
from .turns import Turn, read_steps


class NextTurn:
    """A new turn, or the rest of a paused one, which then takes that one's place."""

    def __init__(self, store: Store, id: str, window: int | None) -> None:
        self._store, self._id = store, id
        self._revision, stored = store.load(id)
        self._position = len(stored)
        self.continuation: Continuation | None = None
        self.paused: Turn | None = None
        self._earlier_steps = self._instruction_at = 0
        if not stored:
            return
        last = Turn.read(stored, len(stored) - 1)
        self._instruction_at, instruction = len(stored) - 1, last.instruction
        while isinstance(instruction, int):
            self._instruction_at = instruction
            instruction = Turn.read(stored, instruction).instruction
        if last.pending:
            self.paused = last
            self._position -= 1
        start = 0 if window is None else max(0, self._position - window)
        steps = read_steps(stored, start, self._position)
        self._earlier_steps = len(steps)
        if last.pending:
            steps += last.steps
        self.continuation = Continuation(
            last.dialect, instruction, tuple(steps), last.pending, last.held
        )

    @property
    def origin(self) -> object:
        """Equal for two turns only if they go on from the same state of one conversation."""
        return self._id, self._revision, self.continuation

    def save(self, turn: Turn) -> None:
        self._store.save(self._id, self._revision, self._position, [turn.pack(self._position)])
        self._revision += 1

    def ending_in(self, reply: Reply[Any], rounds: Sequence[Reply[Any]]) -> Turn:
        """`reply` is the `rounds` as one, which has only the last one's citations."""
        before, after, paused = self.continuation, reply.continuation, self.paused
        instruction: str | int | None = after.system_instruction
        stored_already = before and before.system_instruction == instruction
        if instruction and stored_already and self._instruction_at < self._position:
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
        )
