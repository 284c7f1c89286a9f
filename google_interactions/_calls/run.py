"""The tool loop."""

import dataclasses
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from typing import Any, Generic, TypedDict

from .._connection.deadline import Deadline
from .._errors import ConflictError, InteractionsError, RequestError, ToolLoopError
from .._exchange.chain import Chain
from .._exchange.replies import join_rounds
from .._exchange.service import Service
from .._prepare.conversation import as_messages, name_results, refuse_unanswered
from .._prepare.options import Options, PlainOptions, check_options
from .._prepare.pipeline import Pipeline
from .._records.calls import ToolCall, ToolResult
from .._records.continuation import Continuation
from .._records.messages import Input, Message
from .._records.reply import Event, Flow, Reply, Resume, T
from .._records.request import Request
from .tool_runner import Approver, Plan, ToolRunner


class _LoopOptions(TypedDict, total=False):
    max_rounds: int | None
    parallel: bool | None
    approve: Approver | None


class TurnOptions(PlainOptions, _LoopOptions, total=False):
    """All but `output`, so that a chat's own type for `parsed` stands."""


class RunOptions(Options[T], _LoopOptions, Generic[T], total=False):
    """The options of a call, and `max_rounds`, `parallel` and `approve`."""


def check_run_options(options: Mapping[str, Any]) -> dict[str, Any]:
    loop = {name: options[name] for name in _LoopOptions.__optional_keys__ & options.keys()}
    checked = check_options({name: value for name, value in options.items() if name not in loop})
    checked |= {name: value for name, value in loop.items() if value is not None}
    rounds = checked.get("max_rounds", 1)
    if type(rounds) is not int or rounds < 1:
        raise RequestError("max_rounds must be a whole number, at least 1")
    if not isinstance(checked.get("parallel", False), bool):
        raise RequestError("parallel must be True or False")
    if not callable(checked.get("approve", print)):
        raise RequestError("approve must be a function that takes a ToolCall")
    return checked


class Run:
    """Sends, runs the calls that come back, and sends their results, until the model answers.

    `claim` gets the ids of the calls that were pending at the start, just before they run.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        service: Service,
        deadline: Deadline,
        given: Input | Resume,
        options: Mapping[str, Any],
        claim: Callable[[Collection[str]], None] | None = None,
    ) -> None:
        self._claim = claim
        self._pipeline, self._service, self._deadline = pipeline, service, deadline
        self._max_rounds: int = options.get("max_rounds", 10)
        self._tools = ToolRunner(
            pipeline.plugins, deadline, options.get("approve"), options.get("parallel", False)
        )
        self.rounds: list[Reply[Any]] = []
        self._resumed = isinstance(given, Resume)
        if isinstance(given, Resume):
            options = {**options, "continuation": given.continuation}
            self.rounds += [given.reply] if given.reply else []
            given = given.results
        self._messages = as_messages(given)
        self._template = pipeline.template(self._messages, options)
        # Set once there is something to resume: the calls at hand, and their results so far.
        self._continuation: Continuation | None = None
        self._results: list[ToolResult] = []
        self._answered: Resume | None = None  # The last round whose calls all have results.

    def flow(self, watched: bool) -> Flow:
        already = len(self.rounds)
        try:
            return (yield from self._loop(watched))
        except BaseException as error:
            if not isinstance(error, GeneratorExit) and (resume := self.progress()):
                # Into the dict, as a tool's own exception class may forbid new attributes.
                vars(error)["resume"] = resume
            if isinstance(error, InteractionsError):
                earlier = "".join(reply.text for reply in self.rounds[already:])
                error.partial_text = earlier + error.partial_text
            raise

    def progress(self) -> Resume | None:
        """Return how to go on from here, once the model has made a call."""
        if not self._continuation:
            return None
        so_far = join_rounds(self.rounds) if self.rounds else None
        return Resume(self._continuation, tuple(self._results), so_far)

    def before_last_request(self) -> Resume | None:
        """Return how to get the last reply anew, if a tool may have run for it."""
        if not self._answered:
            return None
        so_far = join_rounds(self.rounds[:-1]) if self.rounds[:-1] else None
        return dataclasses.replace(self._answered, reply=so_far)

    def _loop(self, watched: bool) -> Flow:
        template, messages = self._template, self._messages
        if self._resumed:
            template = _unforced(template)
        if template.continuation and template.continuation.pending:
            messages = yield from self._settle(template, template.continuation, messages)
        for number in range(1, self._max_rounds + 1):
            request = self._pipeline.request(template, messages)
            reply = yield from self._ask(request, watched)
            if not reply.tool_calls:
                return join_rounds(self.rounds)
            continuation = reply.continuation
            self._await_consent(continuation, continuation.pending, [])
            plan = self._tools.plan(request, continuation.pending, ())
            self._continuation = dataclasses.replace(continuation, held=tuple(plan.held))
            if plan.left:
                return dataclasses.replace(
                    join_rounds(self.rounds), continuation=self._continuation
                )
            self._results += plan.refusals
            if number < self._max_rounds:
                messages = yield from self._execute(plan, continuation)
                template = _unforced(template).replace(continuation=continuation)
        error = ToolLoopError(
            f"The model still calls functions after max_rounds={self._max_rounds}"
        )
        error.reply = join_rounds(self.rounds)
        raise error

    def _ask(self, request: Request, watched: bool) -> Flow:
        chain = Chain(self._pipeline, self._service, None)
        try:
            reply = yield from chain.ask(request, self._deadline, watched)
        except InteractionsError as error:
            if error.reply:  # The earlier rounds were paid for too.
                error.reply = join_rounds([*self.rounds, error.reply])
            raise
        self.rounds.append(reply)
        return reply

    def _settle(
        self, template: Request, continuation: Continuation, messages: Sequence[Message]
    ) -> Generator[Event, None, Sequence[Message]]:
        """Run the pending calls that an input of results alone leaves unanswered."""
        parts = [part for message in messages if message.role != "system" for part in message.parts]
        results = [part for part in parts if isinstance(part, ToolResult)]
        if len(results) < len(parts):
            return messages
        answered = {result.call_id for result in name_results(results, continuation.pending)}
        calls = [call for call in continuation.pending if call.id not in answered]
        self._await_consent(continuation, calls, results)
        plan = Plan()
        if calls:
            # A transform may add or remove tools, so the calls are held to a draft of the request.
            blanks = [ToolResult(call.id, None) for call in calls]
            draft = self._pipeline.request(template, [Message("tool", results + blanks)])
            plan = self._tools.plan(draft, calls, continuation.held)
            self._continuation = dataclasses.replace(continuation, held=tuple(plan.held))
        refuse_unanswered(plan.left)
        self._results += plan.refusals
        if self._claim:
            try:
                self._claim(plan.jobs)
            except ConflictError:
                self._continuation = None  # The calls are another request's now.
                raise
        return (yield from self._execute(plan, continuation))

    def _await_consent(
        self, continuation: Continuation, calls: Sequence[ToolCall], results: list[ToolResult]
    ) -> None:
        """Should the run fail before `approve` has judged every call, none has its consent."""
        held = tuple(call.id for call in calls) if self._tools.approve else continuation.held
        self._continuation, self._results = dataclasses.replace(continuation, held=held), results

    def _execute(
        self, plan: Plan, continuation: Continuation
    ) -> Generator[Event, None, Sequence[Message]]:
        """Return the next input: every result, in the order of the calls."""
        yield from self._tools.execute(plan, self._results)
        order = {call.id: position for position, call in enumerate(continuation.pending)}
        self._results.sort(key=lambda result: order[result.call_id])
        self._answered = Resume(continuation, tuple(self._results))
        return [Message("tool", self._answered.results)]


def _unforced(request: Request) -> Request:
    """A forced choice would force a call in every round, and the model could never answer."""
    forced = request.tool_choice == "required" or isinstance(request.tool_choice, tuple)
    return request.replace(tool_choice=None) if forced else request
