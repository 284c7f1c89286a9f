"""Drives a synchronous flow from asyncio, on one thread of its own.

The loop's default pool would cap calls at a handful, and would move tools from thread to thread.
"""

import asyncio
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from .._connection.deadline import Deadline
from .._records.reply import Delta, Event
from .worker import Items, R, Worker


class Bridge:
    def __init__(self, items: Items, deadline: Deadline) -> None:
        self._items, self._deadline = items, deadline
        self._worker = Worker(items, deadline)
        self._inbox = _Inbox()
        self._pump: asyncio.Future[Future[bool]] | None = None
        self._closing: Future[Future[None]] | None = None
        weakref.finalize(self, deadline.cancel)  # A dropped stream stops reading ahead.
        weakref.finalize(self, self._worker.stop)

    async def call(self, function: Callable[[], R]) -> R:
        if self._closing:
            await self.close()
        return (await self._wait(self._submit(function))).result()

    async def next_event(self) -> Event | None:
        """Return the next event, or None at the end."""
        inbox = self._inbox
        while not (inbox.events or self._closing):
            if self._pump is None:
                fill = partial(inbox.fill, self._items, asyncio.get_running_loop())
                self._pump = self._submit(fill)
                self._pump.add_done_callback(inbox.wake)
            elif self._pump.done():
                pump, self._pump = self._pump, None
                if not pump.result().result():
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
        (await asyncio.shield(asyncio.wrap_future(self._start_closing()))).result()

    def _start_closing(self) -> Future[Future[None]]:
        if self._closing is None:
            self._deadline.cancel()
            self._closing = self._worker.submit(self._items.close)
            self._worker.stop()
        return self._closing

    def _submit(self, function: Callable[[], R]) -> asyncio.Future[Future[R]]:
        future = asyncio.wrap_future(self._worker.submit(function))
        future.add_done_callback(self._worker.stop_if_ended)
        return future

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
            if not isinstance(item, Delta):
                return True
            if waiter := self.waiter:
                self.waiter = None
                loop.call_soon_threadsafe(_resolve, waiter)
        return False

    def wake(self, _: object) -> None:
        if self.waiter:
            _resolve(self.waiter)


def _resolve(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
