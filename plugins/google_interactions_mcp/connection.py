"""One session with a server. The `mcp` package is async, so the session has its own thread."""

import asyncio
import os
import selectors
import threading
import time
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
import mcp
from mcp.types import CallToolResult, Tool

from google_interactions import Deadline

from .endpoint import ServerAddress, ServerCommand
from .greenlets import isolate_this_greenlet

R = TypeVar("R")

_POLL_SECONDS = 0.05  # How soon a waiting thread notices that its call was cancelled.
_STOP_SECONDS = 10  # The package gives a process about six seconds to end, then kills it.
_MAX_TOOLS = 10_000
_LIST_SECONDS = 30  # For how long a list of tools is trusted, if no tool is called.
_RELIST_WAIT_SECONDS = 2  # A busy server must not hold up a request that may never call it.


class NotSent(Exception):
    """The session ended before the call was sent, so the server cannot have run it."""


class SessionLost(Exception):
    """The session ended before the server answered."""


class ServerSession:
    """One session, which starts connecting in the background. It is not reused once it ends."""

    def __init__(self, endpoint: ServerAddress | ServerCommand) -> None:
        self._endpoint = endpoint
        self._pid = os.getpid()
        self._ended = False
        self._client: mcp.Client
        self._ready: Future[None] = Future()
        self._latest_list: list[Tool] = []
        self._list_expires = 0.0
        self._relisting: Future[None] | None = None
        self._loop = _new_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(
            target=self._run, name="google-interactions-mcp", daemon=True
        )
        self._thread.start()

    @property
    def is_usable(self) -> bool:
        """Whether the session is live. A forked child has its parent's pipes but not its thread."""
        return not self._ended and self._pid == os.getpid()

    def wait_until_ready(self, deadline: Deadline) -> None:
        self._wait(self._ready, deadline)

    def tools(self, deadline: Deadline) -> list[Tool]:
        """Return the server's tools. If it is slow to list them again, the last list is used."""
        if time.monotonic() >= self._list_expires:
            with suppress(NotSent):
                if self._relisting is None or self._relisting.done():
                    self._relisting = self._submit(self._list_tools())
                wait([self._relisting], min(_RELIST_WAIT_SECONDS, deadline.remaining()))
        return self._latest_list

    def call(self, name: str, arguments: dict[str, Any], deadline: Deadline) -> CallToolResult:
        """Send a call once. If the deadline ends the wait, the server is told to cancel it."""
        deadline.remaining()
        future = self._submit(self._call(name, arguments))
        try:
            return self._wait(future, deadline)
        finally:
            self._list_expires = 0  # A call may have changed the server's tools.
            with suppress(RuntimeError):  # The loop is closed.
                future.cancel()

    def stop(self) -> None:
        """Begin to end the session and the server's process."""
        self._ended = True
        with suppress(RuntimeError):  # The loop is closed.
            self._loop.call_soon_threadsafe(self._stop.set)

    def close(self) -> None:
        """Stop, and wait for the end. A forked child leaves its parent's session alone."""
        if self._pid == os.getpid():
            self.stop()
            if threading.current_thread() is not self._thread:
                self._thread.join(_STOP_SECONDS)

    def _submit(self, coroutine: Coroutine[Any, Any, R]) -> Future[R]:
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        except RuntimeError:
            coroutine.close()
            raise NotSent from None

    def _wait(self, future: Future[R], deadline: Deadline) -> R:
        while not future.done() and self._thread.is_alive():
            wait([future], min(_POLL_SECONDS, deadline.remaining()))
        if future.cancelled() or not future.done():
            raise SessionLost("the connection was closed")
        return future.result()

    async def _call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        if self._ended:
            raise NotSent
        return await self._client.call_tool(name, arguments)

    async def _list_tools(self) -> None:
        self._list_expires = time.monotonic() + _LIST_SECONDS
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            if len(tools) > _MAX_TOOLS:
                raise ValueError(f"it lists more than {_MAX_TOOLS:,} tools")
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        self._latest_list = tools

    def _run(self) -> None:
        isolate_this_greenlet()
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve_until_stopped())
        except Exception as error:
            self._ended = True
            if not self._ready.done():
                self._ready.set_exception(_first_cause(error))
        finally:
            self._ended = True

    async def _serve_until_stopped(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._serve)
            await self._stop.wait()
            tasks.cancel_scope.cancel()

    async def _serve(self) -> None:
        transport = self._transport_noticing_exit()
        async with mcp.Client(transport, cache=None, validate_tool_results=False) as self._client:
            await self._list_tools()
            self._ready.set_result(None)
            await anyio.sleep_forever()

    @asynccontextmanager
    async def _transport_noticing_exit(self) -> AsyncIterator[Any]:
        """Notice when the server's output ends, so that no call is sent to a dead process."""
        sender, receiver = anyio.create_memory_object_stream[Any]()

        async def forward(incoming: Any) -> None:
            with sender:
                with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in incoming:
                        await sender.send(message)
                self._ended = True
                if self._ready.done():  # Until then, the handshake fails with a better error.
                    self._stop.set()

        async with (
            self._endpoint.open() as (incoming, outgoing),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(forward, incoming)
            with receiver:
                yield receiver, outgoing
            tasks.cancel_scope.cancel()


def _new_loop() -> asyncio.AbstractEventLoop:
    """Return a loop that uses poll: a forked child could unregister pipes from a shared epoll."""
    if hasattr(selectors, "PollSelector"):
        return asyncio.SelectorEventLoop(selectors.PollSelector())
    return asyncio.new_event_loop()


def _first_cause(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
