"""The thread on which an async call's flow runs."""

import atexit
import inspect
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from .._connection.deadline import Deadline
from .._records.reply import Event

R = TypeVar("R")
Items = Generator[Event | None, None, None]

_SECONDS_TO_UNWIND = 2.0


class Worker:
    """A thread that ends with its flow. Unlike an executor's, it delays exit only for a tool."""

    def __init__(self, items: Items, deadline: Deadline) -> None:
        self._items, self._deadline, self._pid = items, deadline, os.getpid()
        # The class is looked up now, because gevent may have replaced it since the import.
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._stopped = False
        serve = partial(copy_context().run, self._serve)
        self._thread = threading.Thread(target=serve, name="google-interactions", daemon=True)
        self._thread.start()
        _workers.add(self)

    def submit(self, function: Callable[[], R]) -> Future[Future[R]]:
        """Run a function on the thread.

        The outcome is wrapped in a second future, or asyncio would replace a tool's `TimeoutError`
        with a bare copy.
        """
        future: Future[Future[R]] = Future()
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

    @staticmethod
    def wind_up_all() -> None:
        """At exit, let running tools finish, and let chats release their leases."""
        workers = [worker for worker in _workers if worker._pid == os.getpid()]
        for worker in workers:
            worker._deadline.cancel()
            worker.stop()
        while any(worker._deadline.in_tool for worker in workers):
            time.sleep(0.05)
        end = time.monotonic() + _SECONDS_TO_UNWIND
        for worker in workers:
            worker._thread.join(end - time.monotonic())
            # The thread is blocked in something that cannot be cancelled, such as DNS.
            with suppress(ValueError):
                worker._items.close()

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # It may hold the stream, which must stay free to be dropped.


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()
atexit.register(Worker.wind_up_all)


def _run(function: Callable[[], R], future: Future[Future[R]]) -> None:
    if future.set_running_or_notify_cancel():
        outcome: Future[R] = Future()
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)
        future.set_result(outcome)
