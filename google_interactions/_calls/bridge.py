"""Drives a synchronous flow from asyncio, on one thread of its own.

The loop's default pool would cap calls at a handful, and would move tools from thread to thread.
"""

import asyncio
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from .._connection.deadline import Deadline
from .._records.reply import Event, TextDelta, ThoughtDelta

R = TypeVar("R")

Items = Generator[Event | None, None, None]


class Bridge:
    def __init__(self, items: Items, deadline: Deadline) -> None:
        self._items, self._deadline = items, deadline
        self._thread = ThreadPoolExecutor(1, "google-interactions")
        self._context = copy_context()
        self._inbox = _Inbox()
        self._pump: asyncio.Future[bool] | None = None
        self._closing: Future[None] | None = None
        weakref.finalize(self, deadline.cancel)  # A dropped stream stops reading ahead.

    async def call(self, function: Callable[[], R]) -> R:
        if self._closing:
            await self.close()
            return function()  # The flow has ended, so nothing blocks.
        return await self._wait(self._submit(function))

    async def next_event(self) -> Event | None:
        """Return None at the end."""
        inbox = self._inbox
        while not (inbox.events or self._closing):
            if self._pump is None:
                fill = partial(inbox.fill, self._items, asyncio.get_running_loop())
                self._pump = self._submit(fill)
                self._pump.add_done_callback(inbox.wake)
            elif self._pump.done():
                pump, self._pump = self._pump, None
                if not pump.result():
                    return None
            else:
                inbox.waiter = waiter = asyncio.get_running_loop().create_future()
                if not inbox.events:
                    await self._wait(waiter)
        return None if self._closing else inbox.events.popleft()

    async def finish(self, read_rest: Callable[[], R]) -> R:
        """Call `read_rest`, which also covers the events that were read ahead."""
        try:
            return await self.call(read_rest)
        finally:
            self._inbox.events.clear()

    async def close(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self._start_closing()))

    def _start_closing(self) -> Future[None]:
        if self._closing is None:
            self._deadline.cancel()
            self._closing = self._thread.submit(self._context.run, self._items.close)
            self._thread.shutdown(wait=False)
        return self._closing

    def _submit(self, function: Callable[[], R]) -> asyncio.Future[R]:
        return asyncio.wrap_future(self._thread.submit(self._context.run, function))

    async def _wait(self, future: asyncio.Future[R]) -> R:
        try:
            return await future
        except asyncio.CancelledError:
            self._start_closing()
            raise


class _Inbox:
    def __init__(self) -> None:
        self.events: deque[Event] = deque()
        self.waiter: asyncio.Future[None] | None = None

    def fill(self, items: Items, loop: asyncio.AbstractEventLoop) -> bool:
        """Read ahead through deltas only: running a tool or saving a turn waits for the reader."""
        for item in items:
            if item is None:
                return True
            self.events.append(item)
            if not isinstance(item, (TextDelta, ThoughtDelta)):
                return True
            if waiter := self.waiter:
                self.waiter = None
                loop.call_soon_threadsafe(_resolve, waiter)
        return False

    def wake(self, pump: asyncio.Future[bool]) -> None:
        if not pump.cancelled():
            pump.exception()  # Seen, so that asyncio does not log it if the reader has left.
        if self.waiter:
            _resolve(self.waiter)


def _resolve(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
