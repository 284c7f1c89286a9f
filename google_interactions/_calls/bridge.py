"""Drives a synchronous flow from asyncio, on one thread of its own.

The loop's default pool would cap calls at a handful, and would move tools from thread to thread.
"""

import asyncio
import inspect
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from .._connection.deadline import Deadline
from .._records.reply import Event, TextDelta, ThoughtDelta

R = TypeVar("R")

Items = Generator[Event | None, None, None]


class Bridge:
    def __init__(self, items: Items, deadline: Deadline) -> None:
        self._items, self._deadline = items, deadline
        self._worker = _Worker(items)
        self._inbox = _Inbox()
        self._pump: asyncio.Future[bool] | None = None
        self._closing: Future[None] | None = None
        weakref.finalize(self, deadline.cancel)  # A dropped stream stops reading ahead.
        weakref.finalize(self, self._worker.stop)

    async def call(self, function: Callable[[], R]) -> R:
        if self._closing:
            await self.close()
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
            self._closing = self._worker.submit(self._items.close)
            self._worker.stop()
        return self._closing

    def _submit(self, function: Callable[[], R]) -> asyncio.Future[R]:
        future = asyncio.wrap_future(self._worker.submit(function))
        future.add_done_callback(self._worker.stop_if_ended)
        return future

    async def _wait(self, future: asyncio.Future[R]) -> R:
        try:
            return await future
        except asyncio.CancelledError:
            self._start_closing()
            raise


class _Worker:
    """A thread that ends with the flow. Unlike an executor's, it never holds up an exit."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._stopped = False
        serve = partial(copy_context().run, self._serve)
        threading.Thread(target=serve, name="google-interactions", daemon=True).start()

    def submit(self, function: Callable[[], R]) -> Future[R]:
        future: Future[R] = Future()
        if self._stopped:  # The flow has ended, so nothing blocks.
            _run(function, future)
        else:
            self._jobs.put(partial(_run, function, future))
        return future

    def stop(self) -> None:
        self._stopped = True
        self._jobs.put(None)

    def stop_if_ended(self, _: object) -> None:
        if inspect.getgeneratorstate(self._items) == inspect.GEN_CLOSED:
            self.stop()

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # It may hold the stream, which must stay free to be dropped.


def _run(function: Callable[[], R], future: Future[R]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)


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
