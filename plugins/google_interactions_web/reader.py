"""Reads a response's chunks on another thread, so that the server's can send heartbeats."""

import threading
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing
from contextvars import copy_context
from queue import SimpleQueue


class Reader:
    """Reads one chunk each time it is asked, so no tool runs for a browser that has left."""

    def __init__(
        self, chunks: Generator[bytes, None, None], context: AbstractContextManager[object]
    ) -> None:
        self._chunks, self._context = chunks, context
        self._asked: SimpleQueue[Future[bytes] | None] = SimpleQueue()
        self._ended: Future[None] = Future()
        self._ended.set_running_or_notify_cancel()
        threading.Thread(
            target=copy_context().run,
            args=(self._run,),
            name="google-interactions-web",
            daemon=True,
        ).start()

    def read(self) -> Future[bytes]:
        """Ask for the next chunk, which is empty at the end."""
        chunk: Future[bytes] = Future()
        chunk.set_running_or_notify_cancel()
        self._asked.put(chunk)
        return chunk

    def stop(self) -> Future[None]:
        """Ask the thread to close the generator and leave the context, once it is free."""
        self._asked.put(None)
        return self._ended

    def _run(self) -> None:
        asked = self._asked.get()
        try:
            with self._context, closing(self._chunks):
                while asked:
                    asked.set_result(next(self._chunks, b""))
                    asked = self._asked.get()
        except BaseException as error:
            if asked:
                asked.set_exception(error)
            else:
                self._ended.set_exception(error)
                return
        self._ended.set_result(None)
