"""Runs one round's calls."""

import inspect
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

from .._connection.deadline import Deadline
from .._errors import RequestError, ToolError
from .._plugins.manager import Plugins
from .._records.parts import ToolCall, ToolResult
from .._records.request import Request
from .._records.tools import Function

Approver: TypeAlias = Callable[[ToolCall], bool | Literal["pause"]]
Job: TypeAlias = Callable[[], ToolResult]

_MAX_THREADS = 32


@dataclass
class Plan:
    """What to do about each call. Nothing runs while any call is left to the app."""

    jobs: list[Job]
    left: list[ToolCall]
    held: list[str]


@dataclass(frozen=True)
class ToolRunner:
    plugins: Plugins
    deadline: Deadline
    approve: Approver | None
    parallel: bool

    def plan(self, request: Request, calls: Sequence[ToolCall], held: Sequence[str]) -> Plan:
        functions = {tool.name: tool for tool in request.tools if isinstance(tool, Function)}
        plan = Plan([], [], [])
        for call in calls:
            function = functions.get(call.name)
            if function is None and call.id not in held:
                known = ", ".join(functions) or "none"
                plan.jobs.append(_refusal(call, f"Unknown function. The functions are: {known}"))
                continue
            if function is None or function.handler is None:
                plan.left.append(call)
                continue
            try:
                arguments = deepcopy(call.arguments)  # The function may change what it is given.
                arguments = function.schema.load(arguments) if function.schema else arguments
            except (ValueError, RecursionError) as error:
                plan.jobs.append(_refusal(call, f"Invalid arguments: {error}"))
                continue
            verdict = self._verdict(call, held)
            if verdict == "pause":
                plan.left.append(call)
                plan.held.append(call.id)
            elif verdict:
                invoke = partial(function.handler, **arguments)
                plan.jobs.append(partial(self._run, request, call, invoke))
            else:
                plan.jobs.append(_refusal(call, "The user declined this call."))
        return plan

    def execute(
        self, jobs: list[Job], results: list[ToolResult]
    ) -> Generator[ToolResult, None, None]:
        """Add each result to `results`, even if another job fails."""
        if not self.parallel or len(jobs) < 2:
            for job in jobs:
                results.append(job())
                yield results[-1]
            return
        from concurrent.futures import ThreadPoolExecutor, as_completed

        pool = ThreadPoolExecutor(min(len(jobs), _MAX_THREADS), "google-interactions-tool")
        futures = [pool.submit(copy_context().run, job) for job in jobs]
        try:
            for future in as_completed(futures):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)
            results += [f.result() for f in futures if not f.cancelled() and f.exception() is None]

    def _verdict(self, call: ToolCall, held: Sequence[str]) -> object:
        if self.approve is None:
            return "pause" if call.id in held else True
        verdict: object = self.approve(deepcopy(call))
        if verdict and verdict is not True and verdict != "pause":  # "no" is true, too.
            raise RequestError(f"approve must return True, False or 'pause', not {verdict!r}")
        return verdict

    def _run(self, request: Request, call: ToolCall, invoke: Callable[[], object]) -> ToolResult:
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
            return ToolResult(call.id, str(failure), name=call.name, is_error=True)
        if failure:  # A plugin tried to swallow it.
            raise failure
        if inspect.iscoroutine(value):
            value.close()
            raise RequestError(f"Tool {call.name!r} is async, and tools must be plain functions")
        if isinstance(value, ToolResult):  # Its maker cannot know the id.
            return ToolResult(
                call.id, value.content, name=call.name, is_error=value.is_error, native=value.native
            )
        return ToolResult(call.id, value, name=call.name)


def _refusal(call: ToolCall, reason: str) -> Job:
    return partial(ToolResult, call.id, reason, name=call.name, is_error=True)
