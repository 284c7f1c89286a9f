"""`Stream`, which gives a call's events as they happen."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from .._connection.deadline import Deadline
from .._errors import ClosedError
from .._foreign import mark_as_reported
from .._records.reply import Event, Flow, Reply, T, TextDelta

if TYPE_CHECKING:
    from .bridge import Bridge


R = TypeVar("R")

_LONGEST_POLL_SECONDS = 0.25


def drain(flow: Generator[Any, None, R]) -> R:
    """Run a flow to its end, discard its events, and return its result."""
    try:
        while True:
            next(flow)
    except StopIteration as end:
        result: R = end.value
        return result
    except Exception as error:
        mark_as_reported(error)
        raise


class Stream(Generic[T]):
    """One call's events, text or final reply. Get one from a method such as `Model.stream`.

    All three come from one pass over the call. The request is sent on entering `with`, or else on
    the first read. Leaving `with`, calling `close()` or dropping the stream ends a call that is
    still going.
    """

    def __init__(self, flow: Flow, deadline: Deadline) -> None:
        self._flow, self._deadline = flow, deadline
        # The generator must not refer to the stream, or dropping it would not close the call.
        self._state = _State()
        self._items = self._state.follow(flow, deadline)
        self._unread: list[Event | None] = []
        self._started = False
        self._bridge: Bridge | None = None

    def __enter__(self) -> Self:
        if not self._started:
            self._started = True
            self._unread = [next(self._items, None)]
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        self._started = True
        if self._unread and (event := self._unread.pop()):
            return event
        for event in self._items:
            if event is not None:
                return event
        self._state.result()
        raise StopIteration

    def iter_text(self) -> Iterator[str]:
        """Yield the pieces of the answer."""
        self._started = True
        for event in chain(self._unread and [self._unread.pop()], self._items):
            if type(event) is TextDelta:
                yield event.text
        self._state.result()

    def iter_partial(self) -> Iterator[Any]:
        """Yield the structured output so far, as plain JSON values that are not yet validated.

        Each value extends the one before, except after a tool call or a `Reask`, when the model
        starts again. The last one is the whole output. Values share their finished parts, so copy
        one before you change it. Raises what `reply` would.
        """
        from .partial_output import PartialOutput

        output = PartialOutput()
        for event in self:
            yield from output.after_event(event)
        yield from output.at_end(self._state.result())

    def wait(
        self,
        seconds: float,
        *,
        thread_context: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> bool:
        """Wait for the next event or for the end, so that a server can send heartbeats meanwhile.

        From now on, a helper thread makes each request to the model, with a copy of the context
        variables. Tools, `approve` and a chat's store stay on this thread, so a slow one delays
        the return.

        Args:
            seconds: How long to wait. The wait may last a quarter of a second longer.
            thread_context: Called on this thread before each request. The helper thread holds the
                context manager that it returns.

        Returns:
            False if the time passed first.

        Raises:
            InteractionsError: Reading the next event would raise it.
        """
        if self._deadline._relay is None:
            from .relay import relay

            interval = min(max(seconds, 0.01), _LONGEST_POLL_SECONDS)
            self._deadline._relay = partial(relay, interval=interval, thread_context=thread_context)
        self._started, end = True, time.monotonic() + seconds
        if any(self._unread):
            return True
        for event in self._items:
            if event is not None:
                self._unread = [event]
                break
            if time.monotonic() >= end:
                return False
        return True

    def reply(self) -> Reply[T]:
        """Read whatever is left, and return the reply. If the call failed, its error is raised."""
        self._unread.clear()
        for _ in self._items:
            pass
        return self._state.result()

    def close(self) -> None:
        """End the call. Safe to repeat, and from any thread."""
        self._deadline.cancel()
        with suppress(ValueError):  # Another thread is reading, and will see the cancellation.
            self._flow.close()

    async def __aenter__(self) -> Self:
        await self._async().call(self.__enter__)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        self._started = True
        if self._unread and (event := self._unread.pop()):
            return event
        if event := await self._async().next_event():
            return event
        self._state.result()
        raise StopAsyncIteration

    async def aiter_text(self) -> AsyncIterator[str]:
        """Like `iter_text`, without blocking the event loop."""
        async for event in self:
            if type(event) is TextDelta:
                yield event.text

    async def aiter_partial(self) -> AsyncIterator[Any]:
        """Like `iter_partial`, without blocking the event loop."""
        from .partial_output import PartialOutput

        output = PartialOutput()
        async for event in self:
            for value in output.after_event(event):
                yield value
        for value in output.at_end(self._state.result()):
            yield value

    async def areply(self) -> Reply[T]:
        """Like `reply`, without blocking the event loop."""
        return await self._async().finish(self.reply)

    async def aclose(self) -> None:
        """Like `close`, but waits until the call has ended."""
        await self._async().close()

    def _async(self) -> Bridge:
        if self._bridge is None:
            from .bridge import Bridge  # asyncio is slow to import.

            self._bridge = Bridge(self._items, self._deadline)
        return self._bridge


class _State:
    """How a flow ended."""

    def __init__(self) -> None:
        self._reply: Reply[Any] | None = None
        self._error: Exception | None = None

    def follow(self, flow: Flow, deadline: Deadline) -> Generator[Event | None, None, None]:
        try:
            self._reply = yield from flow
        except Exception as error:
            if type(error) is ValueError:  # The flow is busy if another thread is closing it.
                deadline.raise_if_cancelled()
            mark_as_reported(error)
            self._error = error
            raise

    def result(self) -> Reply[Any]:
        if self._reply is None:
            raise self._error or ClosedError("The stream was closed before it ended")
        return self._reply
