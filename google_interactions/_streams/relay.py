"""Makes a model's request on a helper thread, so that the reader's thread can stop waiting."""

import queue
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from contextvars import copy_context
from typing import Any

from .._connection.deadline import Deadline
from .._records.reply import Event, Flow, Reply

_SECONDS_TO_UNWIND = 10.0  # A look-up in DNS cannot be cancelled.


def relay(
    flow: Flow,
    deadline: Deadline,
    *,
    interval: float,
    thread_context: Callable[[], AbstractContextManager[object]],
) -> Flow:
    """Yield the events of a request's flow, and None after each `interval` seconds of silence."""
    items: queue.SimpleQueue[Event | Reply[Any] | BaseException | None] = queue.SimpleQueue()

    def read(context: AbstractContextManager[object]) -> None:
        try:
            with context, closing(flow):
                while True:
                    items.put(next(flow))
                    deadline.raise_if_cancelled()
        except StopIteration as end:
            items.put(end.value)
        except BaseException as error:
            items.put(error)

    thread = threading.Thread(
        target=copy_context().run,
        args=(read, thread_context()),
        name="google-interactions-request",
        daemon=True,
    )
    thread.start()
    try:
        while True:
            try:
                item = items.get(timeout=interval)
            except queue.Empty:
                item = None
            if isinstance(item, Reply | BaseException):
                break
            yield item
    except BaseException:
        deadline.cancel()
        if thread is not threading.current_thread():  # The garbage collector can run there.
            thread.join(_SECONDS_TO_UNWIND)
        raise
    if isinstance(item, BaseException):
        raise item
    return item
