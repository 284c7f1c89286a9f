"""Builds the driver for a chat's next action, from the stored turns and the new input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from .._connection.deadline import Deadline
from .._errors import BusyError, ConflictError, RequestError
from .._prepare.conversation import split_results
from .._records.continuation import Continuation
from .._records.messages import Message
from .._turn.driver import Driver, new_turn, new_turn_id
from .._turn.state import TurnState
from .head import Selection
from .history import earlier_turns, history_of, select
from .journal import Journal
from .log import Log
from .owner import is_running, status_of
from .purges import PurgeGuard
from .setup import BUSY, ChatSetup


@dataclass(frozen=True)
class Task:
    """What a caller asked a chat to do."""

    kind: Literal["send", "resume", "regenerate", "edit"]
    options: Mapping[str, Any]
    messages: Sequence[Message] = ()
    resume_point: TurnState | None = None
    turn_id: str | None = None
    """The turn to edit, or the one to regenerate if the caller named it."""
    chooses_tool_anew: bool = False
    """Whether this call itself gave `tool_choice`, which then applies in mid-turn too."""


class Opening:
    """Reads the conversation, and works out which turn the task is about."""

    def __init__(self, setup: ChatSetup, task: Task, deadline: Deadline) -> None:
        self._setup, self._task, self._deadline = setup, task, deadline
        # Without a limit, the whole history is sent, so it is fetched in one read.
        is_selective = "max_history_tokens" in setup.limits or task.resume_point
        window = setup.limits.get("window")
        self._log: Log = setup.read(1 if is_selective else None if window is None else window + 1)
        self._purges = PurgeGuard(self._log)
        self._position = self._log.head.turn_count
        self._earlier = range(0)
        self._selection = Selection(0)

    def driver(self) -> tuple[Driver, Journal]:
        setup, task = self._setup, self._task
        turn = self._turn()
        options = task.options
        # Followers need the text as it arrives, whichever call continues the turn.
        if turn.in_background:
            options = {**options, "stream": True}
        pipeline = setup.chain.pipeline
        template = pipeline.template(task.messages, {**options, "continuation": turn.continuation})
        journal = Journal(
            setup=setup,
            log=self._log,
            deadline=self._deadline,
            turn=turn,
            position=self._position,
            earlier=self._earlier,
            purges=self._purges,
        )
        if self._selection.start and self._selection != self._log.head.selection:
            journal.head_changes["selection"] = self._selection
        driver = Driver(
            turn=turn,
            template=template,
            options=options,
            chain=setup.chain,
            deadline=self._deadline,
            recorder=journal,
        )
        driver.may_pause_again = task.kind != "send"
        has_text = bool(split_results(task.messages, len(turn.open_calls))[1])
        if turn.rounds and not has_text and not task.chooses_tool_anew:
            driver.lift_forced_choice()
        if not turn.has_answer:
            self._admit(driver, turn.continuation.system_instruction)
        return driver, journal

    def _admit(self, driver: Driver, saved_instruction: str | None) -> None:
        task = self._task
        instruction = driver.admit(task.messages).system_instruction
        is_given = "system_instruction" in task.options or any(
            message.role == "system" for message in task.messages
        )
        # An instruction from the model's defaults is not saved, so that the chat follows later
        # changes to the default.
        if is_given and (instruction != saved_instruction or driver.turn.instruction is None):
            driver.turn = replace(driver.turn, instruction=instruction)

    def _turn(self) -> TurnState:
        head, task = self._log.head, self._task
        if task.resume_point:
            return self._from_resume_point(task.resume_point)
        if is_running(head) and not (head.is_queued and task.kind == "resume"):
            raise BusyError(BUSY)
        if task.kind in ("edit", "regenerate"):
            return self._replacement()
        results, others = split_results(task.messages, 1)
        is_cut_off = head.status in ("running", "interrupted")
        if head.status == "paused" or (is_cut_off and (results or not others)):
            return self._continued()
        if task.kind == "resume":
            raise RequestError("The chat has no interrupted, paused or started turn to resume")
        return self._new(self._position, self._log.instruction_position())

    def _new(self, after: int, instruction: str | int | None) -> TurnState:
        turn = new_turn(self._history(after, instruction))
        return replace(turn, instruction=instruction, history_start=self._earlier.start)

    def _continued(self) -> TurnState:
        self._position -= 1
        stored = self._log.turn(self._position)
        replaces = stored.notes["replaces"]
        after = self._position if replaces is None else replaces
        turn = stored.state(self._history(after, stored.notes["instruction"]))
        has_lost_text = (
            turn.in_background and turn.status != "paused" and not self._log.head.is_queued
        )
        return turn.restarted() if has_lost_text else turn

    def _replacement(self) -> TurnState:
        task, log = self._task, self._log
        position = log.position_of(task.turn_id) if task.turn_id else self._position - 1
        if position is None:
            raise RequestError(f"The chat has no turn with the id {task.turn_id!r}")
        if position < 0:
            raise RequestError("The chat has no turn to regenerate")
        old = log.turn(position)
        # If the last turn is an interrupted replacement, the new turn replaces both it and the
        # turns that it was meant to replace.
        is_last = position == self._position - 1
        if old.notes["replaces"] is not None and (
            is_last or old.notes["inherited_rounds"] is not None
        ):
            position = old.notes["replaces"]
        if task.kind == "edit":
            return replace(self._new(position, old.notes["instruction"]), replaces=position)
        history = self._history(position, old.notes["instruction"])
        turn = old.state(history).before_last_reply()
        return replace(
            turn,
            id=new_turn_id(),
            created=new_turn(history).created,
            history_start=self._earlier.start,
            replaces=position,
            inherited_rounds=len(turn.rounds),
            charges=turn.charges[: len(turn.rounds)],
            in_background=False,
            restarts=(),
        )

    def _from_resume_point(self, turn: TurnState) -> TurnState:
        if not turn.origin:
            raise RequestError("A chat can resume only a turn of its own, and this is from a run")
        chat_id, stamp, token = turn.origin
        head = self._log.head
        last = self._log.last_turn()
        is_last = last is not None and last.id == turn.id
        if chat_id == self._log.id:
            # Nobody else has written since, so the resume point is at least as new as the store.
            if head.stamp == stamp or head.writer == token:
                self._position -= is_last
                if turn.purge_count is not None:
                    self._purges.count_at_start = turn.purge_count
                    self._purges.check()
                return turn
            # The stored turn is newer.
            if is_last and status_of(head) in ("interrupted", "paused"):
                return self._continued()
        raise ConflictError("The conversation has changed since the resumed turn failed")

    def _history(self, count: int, instruction: str | int | None) -> Continuation:
        setup, task = self._setup, self._task
        self._selection = select(
            setup, self._log, count, task.messages, task.options, self._deadline
        )
        self._earlier = earlier_turns(setup, self._selection, count)
        return history_of(setup, self._log, self._earlier, self._selection.summary, instruction)
