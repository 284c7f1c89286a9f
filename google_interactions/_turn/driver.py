"""The driver, which performs the state machine's actions and records each transition."""

import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from .._connection.deadline import Deadline
from .._errors import (
    APIError,
    BlockedError,
    ContextLengthError,
    InteractionsError,
    RequestError,
    ToolLoopError,
)
from .._exchange.chain import Chain
from .._foreign import foreign_errors
from .._prepare.conversation import name_results, refuse_unanswered, split_results
from .._records.calls import ToolResult
from .._records.continuation import Continuation
from .._records.messages import Message
from .._records.reply import Event, Flow, Reask, Reply, join_replies
from .._records.request import Request
from .approval import judge
from .execution import MAX_THREADS, Execution, run_together
from .recorder import Recorder
from .redaction import admit
from .state import RESULT_WITHHELD, TurnState, charge_of, next_action, records_of


def new_turn(history: Continuation) -> TurnState:
    return TurnState(
        id=new_turn_id(),
        created=time.time(),
        continuation=history,
        first_step=len(history.outlines),
        calls=records_of(history),
    )


def new_turn_id() -> str:
    return os.urandom(8).hex()


class Driver:
    """Moves one turn on until it has an answer, pauses or fails.

    `template` is the request without its input. Unless `may_pause_again` is set, it is an error if
    a call that is waiting at the start cannot be settled, since the caller meant to settle it.
    """

    def __init__(
        self,
        turn: TurnState,
        template: Request,
        options: Mapping[str, Any],
        chain: Chain,
        deadline: Deadline,
        recorder: Recorder,
    ) -> None:
        self.turn = turn.taken_up()
        self.may_pause_again = False
        self._template, self._chain = template, chain
        self._deadline, self._recorder = deadline, recorder
        self._approve, self._parallel = options.get("approve"), options.get("parallel", False)
        self._max_rounds = self._requests_left = options.get("max_rounds", 10)
        self._earlier_replies = len(turn.replies)
        self._next_request: Request | None = None
        self._tools_request: Request | None = None  # Its tools are the ones that may run.
        self._invocations: dict[str, Callable[[], object]] = {}
        self._is_refused = False

    def admit(self, messages: Sequence[Message]) -> Request:
        """Add the caller's input to the turn, and return the transformed request."""
        results, others = split_results(messages, len(self.turn.open_calls))
        unanswered = [call.call for call in self.turn.open_calls if not call.result]
        results = name_results(results, unanswered)
        if others and self.turn.input:
            raise RequestError("The turn holds a message that awaits its answer: resume it first")
        if others:
            given = {result.call_id for result in results}
            refuse_unanswered(c.call for c in self.turn.waiting_calls if c.id not in given)
        self._tools_request = self._admit(results, others)
        return self._tools_request

    def lift_forced_choice(self) -> None:
        """Drop a `tool_choice` that forces a call, or the model could never give its answer."""
        choice = self._template.tool_choice
        if choice == "required" or isinstance(choice, tuple):
            self._template = self._template.replace(tool_choice=None)

    def flow(self, emit_events: bool) -> Flow:
        try:
            with foreign_errors:
                return (yield from self._advance(emit_events))
        except BaseException as error:
            self.turn = self.turn.interrupted(type(error).__name__, refused=self._is_refused)
            self._report_progress(error, self._recorder.record_failure(self.turn, error))
            raise

    def _advance(self, emit_events: bool) -> Flow:
        self._recorder.record_takeover(self.turn)
        while True:
            match next_action(self.turn, self._requests_left):
                case "send":
                    yield from self._send(emit_events)
                case "ask_approval":
                    yield from self._ask_approval()
                case "run_calls":
                    yield from self._run_calls()
                case "give_up":
                    error = ToolLoopError(
                        f"The model still calls functions after max_rounds={self._max_rounds}"
                    )
                    error.reply = self.turn.reply
                    raise error
                case "pause" | "finish":
                    return self._recorder.record_end(self.turn)

    def _admit(self, results: Sequence[ToolResult], messages: Sequence[Message] = ()) -> Request:
        pipeline = self._chain.pipeline
        self.turn, request = admit(self.turn, self._template, pipeline, results, messages)
        self._next_request = None if self.turn.waiting_calls else request
        return request

    def _send(self, emit_events: bool) -> Generator[Event | None, None, None]:
        request = self._next_request or self._admit(())
        shown: list[Event] = []
        try:
            reply = yield from self._ask(request, emit_events, shown)
        except InteractionsError as error:
            reduced = (
                self._recorder.withhold_unanswered_input(self.turn)
                if _is_refusal(error) and not shown
                else None
            )
            if reduced is None:
                self._note_failed_request(error)
                raise
            try:  # The cause may be the unanswered input of an earlier, interrupted turn.
                reduced_request = request.replace(continuation=reduced.continuation)
                reply = yield from self._ask(reduced_request, emit_events, shown)
            except InteractionsError as second_error:
                self._note_failed_request(second_error)
                raise second_error from None
            self.turn = replace(
                self.turn, continuation=reduced.continuation, first_step=reduced.first_step
            )
            self._recorder.keep_input_withheld()
        self._requests_left -= 1
        self._next_request, self._tools_request = None, request
        self.lift_forced_choice()
        self.turn = self.turn.with_reply(
            reply, hold=self._approve is not None or self.turn.asks_approval
        )
        if reply.tool_calls:
            self._recorder.record_progress(self.turn)
            # Calls come last, because only a finished reply shows that each is complete and
            # allowed.
            yield from reply.tool_calls
        yield None

    def _ask(self, request: Request, emit_events: bool, shown: list[Event]) -> Flow:
        flow = self._chain.ask(request, self._deadline, emit_events)
        if not emit_events:
            return (yield from flow)
        with closing(flow):
            while True:
                try:
                    event = next(flow)
                except StopIteration as end:
                    reply: Reply[Any] = end.value
                    return reply
                if isinstance(event, Reask):
                    self.turn = self.turn.restarted()
                    self._recorder.record_progress(self.turn)
                elif event is not None:
                    shown[:] = [event]
                    self._recorder.record_delta(event)
                yield event

    def _note_failed_request(self, error: InteractionsError) -> None:
        self._is_refused = isinstance(error, BlockedError | ContextLengthError)
        if error.reply:  # It was paid for, as the earlier rounds were.
            self.turn = replace(self.turn, charges=(*self.turn.charges, charge_of(error.reply)))
            error.reply = join_replies([*self.turn.replies, error.reply])

    def _ask_approval(self) -> Generator[Event, None, None]:
        request = self._tools_request or self._admit(())
        waiting, are_new = self.turn.waiting_calls, self._requests_left < self._max_rounds
        if self._approve:
            self.turn = self.turn.with_calls_held()
        verdicts, self._invocations = judge(waiting, request, self._approve, are_new=are_new)
        judged = self.turn.with_verdicts(verdicts)
        if judged.status == "paused":
            if not (are_new or self.may_pause_again):
                self.turn = replace(judged, status="running")
                refuse_unanswered(c.call for c in waiting if verdicts[c.id] in ("hold", "leave"))
            self.turn = judged
            return
        refusals = [each for each in verdicts.values() if isinstance(each, ToolResult)]
        if refusals:  # A refusal may quote a loader's message, so it is redacted like any result.
            admitted, _ = admit(self.turn, self._template, self._chain.pipeline, refusals)
            verdicts |= {
                c.id: c.result for c in admitted.open_calls if c.id in verdicts and c.result
            }
        self.turn = self.turn.with_verdicts(verdicts)
        yield from refusals

    def _run_calls(self) -> Generator[Event, None, None]:
        assert self._tools_request
        plugins = self._chain.pipeline.plugins
        executions = [
            Execution(
                record=call,
                invoke=self._invocations[call.id],
                request=self._tools_request,
                plugins=plugins,
                deadline=self._deadline,
            )
            for call in self.turn.waiting_calls[: MAX_THREADS if self._parallel else 1]
        ]
        self._deadline.remaining()
        started = self.turn.with_state([each.record.id for each in executions], "started")
        self._recorder.record_start(started)
        self.turn = started
        unrecorded = list(executions)
        results: list[ToolResult] = []
        try:
            with closing(run_together(executions)) as ended:
                while unrecorded:
                    self._deadline.in_tool = True
                    execution = next(ended)
                    unrecorded = [each for each in unrecorded if each is not execution]
                    self._deadline.in_tool = bool(unrecorded)
                    self._record_outcome(execution)
                    results += (
                        [execution.result] if execution.result and not execution.error else []
                    )
                    # A slow reader must not keep the results of the other calls from being saved.
                    if not (unrecorded and self._recorder.saves):
                        yield from results
                        results = []
        finally:  # The others have ended by now, whatever it was that interrupted the loop.
            self._deadline.in_tool = False
            for execution in unrecorded:
                self._record_outcome(execution, may_raise=False)
        if error := next((each.error for each in executions if each.error), None):
            raise error

    def _record_outcome(self, execution: Execution, may_raise: bool = True) -> None:
        call = execution.record
        if not execution.has_begun:
            self.turn = self.turn.with_state([call.id], "waiting")
        if execution.result is None:
            return
        try:
            # While calls still wait, the next request is a draft that only a transform would read.
            if self.turn.waiting_calls and not execution.plugins.implements("transform_request"):
                result = execution.result.named(call.prefix + call.name)
                self.turn = self.turn.with_results({call.id: result})
            else:
                self._admit([execution.result])
        except BaseException:  # The result cannot be stored unredacted, but the call has run.
            self.turn = self.turn.with_results({call.id: call.error(RESULT_WITHHELD)})
            if may_raise:
                raise
        if may_raise:
            self._recorder.record_progress(self.turn)

    def _report_progress(self, error: BaseException, resume: TurnState | None) -> None:
        """Tell the caller how far the turn got. A user's own attributes are left alone."""
        if isinstance(error, GeneratorExit):
            return
        if isinstance(error, InteractionsError):
            replies = self.turn.replies[self._earlier_replies :]
            error.partial_text = "".join(reply.text for reply in replies) + error.partial_text
            if self.turn.has_answer and error.reply is None:
                error.reply = self.turn.reply
        existing = getattr(error, "resume", None)
        is_free = existing is None and isinstance(error, InteractionsError)
        if is_free or isinstance(existing, TurnState) or not hasattr(error, "resume"):
            # The dict is used directly, since the class may forbid setting attributes.
            vars(error).pop("resume", None)
            if resume:
                vars(error)["resume"] = resume


def _is_refusal(error: InteractionsError) -> bool:
    """Whether the request may have been refused because of its content."""
    if isinstance(error, APIError) and not (error.retryable or error.affects_all_requests):
        return isinstance(error, BlockedError | ContextLengthError) or error.status_code in (
            400,
            413,
        )
    return isinstance(error, RequestError)
