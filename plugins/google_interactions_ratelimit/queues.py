"""Lets waiting calls try the limit one at a time and in order, so that none is starved."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from google_interactions import Deadline

_CHECK_SECONDS = 0.05  # How soon a waiting call notices that it was closed.


class FifoQueues:
    """A first-in, first-out queue for each key, so that a waiting tenant holds up no other."""

    def __init__(self) -> None:
        # Each process has its own queues: a fork copies the waiting calls, but not their threads.
        self._processes: dict[int, tuple[threading.Lock, dict[str, deque[threading.Event]]]] = {}

    @contextmanager
    def at_front(self, key: str, deadline: Deadline) -> Iterator[None]:
        lock, queues = self._processes.setdefault(os.getpid(), (threading.Lock(), {}))
        is_first = threading.Event()
        with lock:
            waiting = queues.setdefault(key, deque())
            waiting.append(is_first)
            waiting[0].set()
        try:
            with deadline.waiting("rate_limit"):
                while not is_first.wait(_CHECK_SECONDS):
                    deadline.remaining()
            yield
        finally:
            with lock:
                waiting.remove(is_first)
                if waiting:
                    waiting[0].set()
                else:
                    del queues[key]
