"""Runs one round's calls."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, TypeAlias

from .._connection.deadline import Deadline
from .._errors import RequestError, ToolError
from .._plugins.manager import Plugins
from .._records.calls import ToolCall, ToolResult
from .._records.request import Request
from .._records.tools import Function

Approver: TypeAlias = Callable[[ToolCall], bool | Literal["pause"]]
Job: TypeAlias = Callable[[list[ToolResult]], ToolResult]

_MAX_THREADS = 32


@dataclass
class Plan:
    """What to do about each call. Nothing runs while any call is left to the app."""

    jobs: dict[str, Job] = field(default_factory=dict)
    """By the ids of their calls."""
    refusals: list[ToolResult] = field(default_factory=list)
    left: list[ToolCall] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    """The ids of those that `approve` paused or declined, now or earlier."""

    def refuse(self, call: ToolCall, reason: str) -> None:
        self.refusals.append(_error(call, reason))


@dataclass(frozen=True)
class ToolRunner:
    plugins: Plugins
    deadline: Deadline
    approve: Approver | None
    parallel: bool

    def plan(self, request: Request, calls: Sequence[ToolCall], held: Sequence[str]) -> Plan:
        functions = {tool.name: tool for tool in request.tools if isinstance(tool, Function)}
        plan = Plan()
        for call in calls:
            function = functions.get(call.name)
            if function is None and call.id not in held:
                known = ", ".join(functions) or "none"
                plan.refuse(call, f"Unknown function. The functions are: {known}")
                continue
            if function is None or function.handler is None:
                plan.left.append(call)
                continue
            try:
                arguments = deepcopy(call.arguments)  # The function may change what it is given.
                arguments = function.schema.load(arguments) if function.schema else arguments
            except (ValueError, RecursionError) as error:
                plan.refuse(call, f"Invalid arguments: {error}")
                continue
            verdict = self._verdict(call, held)
            if verdict is True:
                invoke = partial(function.handler, **arguments)
                plan.jobs[call.id] = partial(self._run, request, call, invoke)
                continue
            plan.held.append(call.id)
            if verdict:
                plan.left.append(call)
            else:
                plan.refuse(call, "The user declined this call.")
        plan.held = [id for id in dict.fromkeys([*held, *plan.held]) if id not in plan.jobs]
        return plan

    def execute(self, plan: Plan, results: list[ToolResult]) -> Iterator[ToolResult]:
        """Each job adds its own result to `results`, so that it stays even if another fails."""
        yield from plan.refusals
        jobs = plan.jobs.values()
        if not self.parallel or len(jobs) < 2:
            for job in jobs:
                self.deadline.in_tool = True  # Python itself waits for a pool's threads at exit.
                try:
                    result = job(results)
                finally:
                    self.deadline.in_tool = False
                yield result
            return
        from concurrent.futures import ThreadPoolExecutor, as_completed

        pool = ThreadPoolExecutor(min(len(jobs), _MAX_THREADS), "google-interactions-tool")
        try:
            futures = [pool.submit(copy_context().run, job, results) for job in jobs]
            for future in as_completed(futures):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _verdict(self, call: ToolCall, held: Sequence[str]) -> object:
        if self.approve is None:
            return "pause" if call.id in held else True
        verdict: object = self.approve(deepcopy(call))
        if verdict and verdict is not True and verdict != "pause":  # "no" is true, too.
            raise RequestError(f"approve must return True, False or 'pause', not {verdict!r}")
        return verdict

    def _run(
        self,
        request: Request,
        call: ToolCall,
        invoke: Callable[[], object],
        results: list[ToolResult],
    ) -> ToolResult:
        has_run = False

        def noted() -> object:
            nonlocal has_run
            value = invoke()
            has_run = not inspect.iscoroutine(value)
            return value

        try:
            result = _result(call, self._invoke(request, call, noted))
        except BaseException:
            if has_run:  # Going on must not run it again.
                results.append(_error(call, "The function ran, but its result could not be sent."))
            raise
        results.append(result)
        return result

    def _invoke(self, request: Request, call: ToolCall, invoke: Callable[[], object]) -> object:
        self.deadline.remaining()
        failure = None
        with ExitStack() as stack:
            for manager in self.plugins.hook.around_tool(request=request, call=call):
                stack.enter_context(manager)
            try:
                value = invoke()
            except BaseException as error:
                failure = error
                if not isinstance(error, ToolError):
                    raise
                stack.__exit__(type(error), error, error.__traceback__)
        if isinstance(failure, ToolError):
            return _error(call, str(failure))
        if failure:  # A plugin tried to swallow it.
            raise failure
        if inspect.iscoroutine(value):
            value.close()
            raise RequestError(f"Tool {call.name!r} is async, and tools must be plain functions")
        return value


def _result(call: ToolCall, value: object) -> ToolResult:
    try:
        if isinstance(value, ToolResult):  # Its maker cannot know the id.
            return replace(value, call_id=call.id, name=call.name)
        return ToolResult(call.id, value, name=call.name)
    except RequestError as error:
        raise RequestError(f"Tool {call.name!r} returned what cannot be sent. {error}") from None


def _error(call: ToolCall, reason: str) -> ToolResult:
    return ToolResult(call.id, reason, name=call.name, is_error=True)
