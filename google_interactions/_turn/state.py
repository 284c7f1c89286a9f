"""The turn as a state machine. Nothing here does I/O, and every value is immutable.

    call   waiting ──► started ──► done
              └──► declined

    turn   running ──► completed, incomplete
             ▲  ├────► stopped
             │  └────► paused, interrupted ─┐
             └──────────────────────────────┘

`next_action` says what comes next. The driver does it, and records the result by a transition.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

from .._records.calls import ToolCall, ToolResult
from .._records.charge import Charge
from .._records.citations import Citation
from .._records.continuation import Continuation
from .._records.messages import Message
from .._records.reply import Reply, join_replies

TurnStatus: TypeAlias = Literal[
    "running", "paused", "completed", "incomplete", "stopped", "interrupted"
]
CallState: TypeAlias = Literal["waiting", "started", "done", "declined"]
Action: TypeAlias = Literal["send", "ask_approval", "run_calls", "pause", "give_up", "finish"]
Verdict: TypeAlias = Literal["run", "hold", "leave"] | ToolResult
"""Run a call, hold it for approval, leave it to the app, or answer it with this refusal."""

OUTCOME_UNKNOWN = "This call was started and may have taken effect, but its outcome is unknown."
NOT_RUN = "This call was not run, because the turn ended first."
RESULT_WITHHELD = "This call ran, but its result could not be sent."


@dataclass(frozen=True)
class CallRecord:
    """A function call in a turn, and what became of it."""

    id: str
    name: str
    arguments: dict[str, Any]
    state: CallState = "waiting"
    """A call that stays `started` ended without a result, so its outcome is unknown."""
    result: ToolResult | None = None
    """What the model is told, after the plugins' redaction."""
    prefix: str = field(default="", repr=False)
    held: bool = field(default=False, repr=False)
    """Whether only `approve` can let it run."""
    copied: bool = field(default=False, repr=False)
    """Whether it was still waiting when the chat was forked. Only the original may run it."""
    decision: bool | None = field(default=None, repr=False)
    """Whether a person approved it, through `Chat.start(decisions=)`."""

    @property
    def call(self) -> ToolCall:
        """The call as the model made it."""
        return ToolCall(id=self.id, name=self.name, arguments=self.arguments, prefix=self.prefix)

    def error(self, reason: str) -> ToolResult:
        """Return an error result for this call, which tells the model the `reason`."""
        return ToolResult(self.id, reason, name=self.name, is_error=True)


@dataclass(frozen=True)
class Round:
    """One request and its reply."""

    start: int
    end: int
    """The reply is `own_steps[start:end]`. Its input lies between the round before and `start`."""
    call_count: int = 0
    thoughts: Sequence[str] = ()
    citations: Sequence[Citation] = ()


@dataclass(frozen=True, repr=False, kw_only=True)
class TurnState:
    """A turn at one moment. Pass an error's `resume` as the input to continue from that moment."""

    id: str
    created: float | None
    status: TurnStatus = "running"
    continuation: Continuation
    """The history before the turn, and then the turn's own steps up to its last reply."""
    first_step: int = 0
    """The position of the turn's first step in the continuation."""
    input: tuple[Message, ...] = ()
    """The messages that still await a reply, after redaction. Results are in `calls`."""
    last_input: tuple[Message, ...] = ()
    """The messages that the last reply answered."""
    rounds: tuple[Round, ...] = ()
    calls: tuple[CallRecord, ...] = ()
    result_order: tuple[int, ...] = ()
    """The positions in `calls` of those that have a result, in the order in which they got it."""
    charges: tuple[Charge, ...] = ()
    """One for each reply, including any that was rejected."""

    # Only a chat uses these.
    instruction: str | int | None = None
    """The system instruction that a call gave, or the position of the turn that holds it."""
    history_start: int = 0
    """The position of the first earlier turn that was sent with this one."""
    replaces: int | None = None
    """The position from which this turn replaces the earlier ones, once it has its answer."""
    inherited_rounds: int | None = None
    """In a regeneration that has no answer yet, the number of rounds taken from the old turn."""
    input_id: str | None = None
    """The app's own id for the input."""
    in_background: bool = False
    """Whether it began with `start`, so that its text is saved as it arrives."""
    asks_approval: bool = False
    """Whether `start` had an `approve`, which a worker that lacks one must not bypass."""
    restarts: tuple[int, ...] = ()
    """For each time that a partial reply was discarded, the number of rounds finished by then."""
    stopped_text: str = ""
    withheld: bool = False
    """Whether the service refused the unanswered input, which later turns must leave out."""
    failure: str | None = None
    """The class of the error that interrupted it."""

    # These are never stored.
    judged: bool = False
    """Whether the present driver has a verdict for each waiting call."""
    replies: tuple[Reply[Any], ...] = ()
    origin: tuple[str, ...] = ()
    """In a chat's resume point: the chat's id, its head's stamp and the writer's token.

    They show whether anyone else has written since the failure.
    """
    purge_count: int | None = None
    """In the resume point of a first turn that is unsaved: the number of purges before it began."""

    def __repr__(self) -> str:
        return f"<Resume of a turn with {len(self.calls)} calls>"

    @property
    def open_calls(self) -> tuple[CallRecord, ...]:
        """The calls of the last reply, whose results the next request carries."""
        return self.calls[len(self.calls) - len(self.continuation.pending) :]

    @property
    def waiting_calls(self) -> list[CallRecord]:
        """The calls of the last reply that have neither started nor been answered."""
        return [call for call in self.open_calls if call.state == "waiting"]

    @property
    def started_count(self) -> int:
        """The number of calls that have started or finished."""
        return sum(call.state in ("started", "done") for call in self.calls)

    @property
    def only_repeats(self) -> bool:
        """Whether the turn is a regeneration with no input or call that the original lacks."""
        if self.inherited_rounds is None:
            return False
        inherited = sum(each.call_count for each in self.rounds[: self.inherited_rounds])
        return not any(call.state in ("started", "done") for call in self.calls[inherited:])

    @property
    def has_answer(self) -> bool:
        """Whether the model has given its final reply."""
        return self.status in ("completed", "incomplete")

    @property
    def own_steps(self) -> tuple[bytes, ...]:
        """The steps of this turn, without the history before it."""
        return self.continuation.outlines[self.first_step :]

    @property
    def results(self) -> tuple[ToolResult, ...]:
        """The results that the model has not yet seen. Their calls will not run again."""
        return tuple(call.result for call in self.open_calls if call.result)

    @property
    def reply(self) -> Reply[Any] | None:
        """The replies so far, as one."""
        return join_replies(self.replies) if self.replies else None

    def closing_messages(self, calls: Sequence[CallRecord]) -> list[Message]:
        """Return a result for each of `calls`, and then the unanswered input and any partial reply.

        They must follow the last reply, if the turn ends here and another follows.
        """
        messages = [closing_results(calls, self.withheld)] if calls else []
        if not self.withheld:
            messages += self.input
            messages += [Message("assistant", self.stopped_text)] if self.stopped_text else []
        return messages

    def taken_up(self) -> Self:
        """Return the turn for a new driver to continue. Earlier verdicts no longer count."""
        if self.has_answer:
            return self
        return replace(self, status="running", judged=False, withheld=False, failure=None)

    def with_reply(self, reply: Reply[Any], *, hold: bool) -> Self:
        """Return the turn with the model's `reply` added. With `hold`, its calls need approval."""
        calls = records_of(reply.continuation, hold=hold)
        this_round = Round(
            start=(reply.continuation.answer_start or 0) - self.first_step,
            end=len(reply.continuation.outlines) - self.first_step,
            call_count=len(calls),
            thoughts=reply.thoughts,
            citations=reply.citations,
        )
        status: TurnStatus = "completed" if reply.status == "completed" else "incomplete"
        return replace(
            self,
            status="running" if calls else status,
            continuation=_holding(reply.continuation, calls),
            input=(),
            last_input=self.input,
            rounds=(*self.rounds, this_round),
            calls=self.calls + calls,
            charges=(*self.charges, charge_of(reply)),
            judged=False,
            replies=(*self.replies, reply),
        )

    def with_calls_held(self) -> Self:
        """Mark the waiting calls as held, so that none counts as approved if `approve` raises."""
        return self._with_calls([replace(call, held=True) for call in self.waiting_calls])

    def with_verdicts(self, verdicts: Mapping[str, Verdict]) -> Self:
        """Apply `verdicts` to the waiting calls. One that is held or left pauses the turn."""
        pauses = any(verdict in ("hold", "leave") for verdict in verdicts.values())
        calls = []
        for call in self.waiting_calls:
            verdict = verdicts[call.id]
            if isinstance(verdict, ToolResult) and not pauses:
                calls.append(replace(call, state="declined", result=verdict, held=False))
            elif verdict in ("run", "hold"):
                calls.append(replace(call, held=verdict == "hold"))
        return replace(
            self._with_calls(calls), judged=True, status="paused" if pauses else "running"
        )

    def with_decisions(self, decisions: Mapping[str, bool]) -> Self:
        """Record a person's `decisions`, by call id, on the waiting calls."""
        calls = [call for call in self.waiting_calls if call.id in decisions]
        return self._with_calls([replace(call, decision=decisions[call.id]) for call in calls])

    def with_state(self, ids: Collection[str], state: Literal["waiting", "started"]) -> Self:
        """Set the `state` of the calls `ids`. A call returns to `waiting` only if it never ran."""
        return self._with_calls([replace(c, state=state) for c in self.open_calls if c.id in ids])

    def with_results(self, results: Mapping[str, ToolResult]) -> Self:
        """Record `results`, by call id, from the functions or from the app."""
        return self._with_calls(
            [
                replace(call, state="done", result=results[call.id], held=False)
                for call in self.open_calls
                if call.id in results
            ]
        )

    def restarted(self) -> Self:
        """Record that the text of the reply in progress was discarded."""
        return replace(self, restarts=(*self.restarts, len(self.rounds)))

    def interrupted(self, failure: str | None, *, refused: bool = False) -> Self:
        """Record a `failure`. `refused` means that the service rejected the unanswered input."""
        if self.status != "running":
            return self
        return replace(self, status="interrupted", failure=failure, withheld=refused)

    def stopped(self, text: str) -> Self:
        """Record that the user stopped the turn, with the `text` that had arrived."""
        return replace(self, status="stopped", stopped_text=text)

    def copied(self) -> Self:
        """Return the turn for a fork, in which no call of the original can run."""
        turn = self._with_calls([replace(call, copied=True) for call in self.waiting_calls])
        return turn.interrupted(None)

    def before_last_reply(self) -> Self:
        """Return the turn without its last reply, unless one of that reply's calls has begun."""
        if self.input or any(call.state != "waiting" for call in self.open_calls):
            # The turn that is being replaced could still run these, so this one must not.
            unrun = [
                replace(c, state="declined", result=c.error(NOT_RUN)) for c in self.waiting_calls
            ]
            return replace(self._with_calls(unrun), status="interrupted", stopped_text="")
        rounds, calls = self.rounds[:-1], self.calls[: len(self.calls) - len(self.open_calls)]
        answered = calls[len(calls) - rounds[-1].call_count :] if rounds else ()
        end = self.first_step + (rounds[-1].end if rounds else 0)
        return replace(
            self,
            status="interrupted",
            continuation=replace(
                self.continuation,
                outlines=self.continuation.outlines[:end],
                pending=tuple(call.call for call in answered),
                held=(),
            ),
            input=self.last_input,
            rounds=rounds,
            calls=calls,
            result_order=tuple(position for position in self.result_order if position < len(calls)),
            charges=self.charges[: len(rounds)],
            stopped_text="",
        )

    def _with_calls(self, changed: Sequence[CallRecord]) -> Self:
        by_id = {call.id: call for call in changed}
        first = len(self.calls) - len(self.open_calls)
        open_calls = tuple(by_id.get(call.id, call) for call in self.open_calls)
        answered = [
            position
            for position, call in enumerate(open_calls, first)
            if call.result and not self.calls[position].result
        ]
        return replace(
            self,
            continuation=_holding(self.continuation, open_calls),
            calls=self.calls[:first] + open_calls,
            result_order=(*self.result_order, *answered),
        )


Resume = TurnState


def next_action(turn: TurnState, requests_left: int) -> Action:
    """Return what the driver must do next."""
    if turn.has_answer:
        return "finish"
    if turn.status == "paused":
        return "pause"
    if turn.waiting_calls and not turn.judged:
        return "ask_approval"
    if requests_left == 0:
        return "give_up"
    return "run_calls" if turn.waiting_calls else "send"


def records_of(continuation: Continuation, *, hold: bool = False) -> tuple[CallRecord, ...]:
    """Return a waiting record for each pending call."""
    return tuple(
        CallRecord(
            id=call.id,
            name=call.name,
            arguments=call.arguments,
            prefix=call.prefix,
            held=hold or call.id in continuation.held,
        )
        for call in continuation.pending
    )


def charge_of(reply: Reply[Any]) -> Charge:
    return Charge(
        model=reply.model, usage=reply.usage, service_tier=reply.service_tier, hosted=reply.hosted
    )


def _holding(continuation: Continuation, calls: Sequence[CallRecord]) -> Continuation:
    held = tuple(call.id for call in calls if call.held)
    return continuation if held == continuation.held else replace(continuation, held=held)


def closing_results(calls: Sequence[CallRecord], withheld: bool) -> Message:
    """Return the message that tells the model what became of each call."""
    return Message("tool", [_closing_result(call, withheld) for call in calls])


def _closing_result(call: CallRecord, withheld: bool) -> ToolResult:
    if call.result and not (withheld and call.state == "done"):
        result = call.result
    else:
        reasons = {"waiting": NOT_RUN, "started": OUTCOME_UNKNOWN, "done": RESULT_WITHHELD}
        result = call.error(reasons[call.state])
    return result.named(call.prefix + call.name)
