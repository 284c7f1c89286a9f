"""Reads a response's chunks on another thread, for an event loop that must not block."""

import queue
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from contextvars import copy_context
from typing import TypeAlias

Chunks: TypeAlias = Generator[tuple[bytes, bool], None, None]
"""Each chunk, and whether it is safe to read further before the chunk has been sent."""


class Reader:
    """Reads ahead through text, but runs no tool until the chunk before it has been sent."""

    def __init__(self, chunks: Chunks) -> None:
        self._ready: deque[tuple[bytes, bool]] = deque()
        self._waiters: deque[Future[None]] = deque()
        self._may_go_on: queue.SimpleQueue[bool] = queue.SimpleQueue()  # gevent may replace it.
        self._ended = _uncancellable()
        arguments = (self._run, chunks)
        threading.Thread(
            target=copy_context().run, args=arguments, name="google-interactions-web", daemon=True
        ).start()

    @property
    def is_exhausted(self) -> bool:
        return self._ended.done() and not self._ready

    def arrival(self) -> Future[None]:
        """Return a future that is done once there is a chunk to take, or the thread has ended."""
        waiter = _uncancellable()
        self._waiters.append(waiter)
        if self._ready or self._ended.done():
            self._wake()
        return waiter

    def take(self) -> Iterator[bytes]:
        """Yield the chunks that are ready. Those that arrived together are joined."""
        while self._ready:
            chunks, may_read_ahead = zip(
                *[self._ready.popleft() for _ in range(len(self._ready))], strict=True
            )
            yield b"".join(chunks)
            if not may_read_ahead[-1]:  # The thread waits after such a chunk, so it comes last.
                self._may_go_on.put(True)

    def stop(self) -> Future[None]:
        """Return a future for the thread's end. The caller must close the stream, too."""
        self._may_go_on.put(False)
        return self._ended

    def _wake(self) -> None:
        with suppress(IndexError):  # Both threads may come here, and one gets the waiter.
            self._waiters.pop().set_result(None)

    def _run(self, chunks: Chunks) -> None:
        try:
            with closing(chunks):
                for chunk in chunks:
                    self._ready.append(chunk)
                    if self._waiters:
                        self._wake()
                    if not (chunk[1] or self._may_go_on.get()):
                        break
        except BaseException as error:
            self._ended.set_exception(error)
        else:
            self._ended.set_result(None)
        self._wake()


def _uncancellable() -> Future[None]:
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future
