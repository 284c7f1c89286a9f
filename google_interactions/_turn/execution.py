"""Runs function calls, and says exactly how far each one got."""

import inspect
import queue
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass, replace

from .._connection.deadline import Deadline
from .._errors import RequestError, ToolError
from .._plugins.manager import Plugins
from .._records.calls import ToolResult
from .._records.request import Request
from .current import deadline_of_tool
from .state import RESULT_WITHHELD, CallRecord

MAX_THREADS = 32


@dataclass
class Execution:
    """One run of one call. `run` never raises: it leaves the outcome in the other fields."""

    record: CallRecord
    invoke: Callable[[], object]
    request: Request
    plugins: Plugins
    deadline: Deadline
    has_begun: bool = False
    result: ToolResult | None = None
    """Set if the function returned or raised `ToolError`, even if something failed afterwards."""
    error: BaseException | None = None

    def run(self) -> "Execution":
        token = deadline_of_tool.set(self.deadline)
        try:
            self.deadline.remaining()
            with ExitStack() as stack:
                call = self.record.call
                for manager in self.plugins.hook.around_tool(request=self.request, call=call):
                    stack.enter_context(manager)
                self._invoke(stack)
        except BaseException as error:
            self.error = error
        finally:
            deadline_of_tool.reset(token)
        return self

    def _invoke(self, managers: ExitStack) -> None:
        self.has_begun = True
        try:
            value = self.invoke()
        except ToolError as error:
            self.result = self.record.error(str(error))
            managers.__exit__(type(error), error, error.__traceback__)
            return
        except BaseException as error:
            self.error = error  # The error is kept even if a plugin's context manager swallows it.
            raise
        if inspect.iscoroutine(value):
            value.close()
            self.has_begun = False
            self.error = RequestError(
                f"Tool {self.record.name!r} is async, and tools must be plain functions"
            )
            return
        self.result = self.record.error(RESULT_WITHHELD)
        try:
            self.result = self._as_result(value)
        except BaseException as error:
            self.error = error

    def _as_result(self, value: object) -> ToolResult:
        if isinstance(value, ToolResult):  # The tool that built it cannot know the call's id.
            return replace(value, call_id=self.record.id, name=self.record.name)
        return ToolResult(self.record.id, value, name=self.record.name)


def run_together(executions: Sequence[Execution]) -> Generator[Execution, None, None]:
    """Yield each execution as it ends. Closing the generator waits for those that have begun."""
    if len(executions) == 1:
        yield executions[0].run()
        return
    # A pool would refuse to work once the main thread has ended, as it may after `Chat.start`.
    ended: queue.SimpleQueue[Execution] = queue.SimpleQueue()
    threads = []
    try:
        for each in executions:
            thread = threading.Thread(
                target=copy_context().run,
                args=(lambda execution: ended.put(execution.run()), each),
                name="google-interactions-tool",
                daemon=False,
            )
            try:
                thread.start()
            except RuntimeError:  # Python 3.12.0 to 3.12.2 start none after the main thread ends.
                thread.run()
            else:
                threads.append(thread)
        for _ in executions:
            yield ended.get()
    finally:
        for thread in threads:
            thread.join()
