"""Calls wait for room one at a time and in order, so that none is passed over for ever."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from google_interactions import Deadline

_CHECK_SECONDS = 0.05  # How soon a waiting call notices that it was closed.


class Lines:
    """Each key has its own line, so that a tenant who waits holds up no other."""

    def __init__(self) -> None:
        # By process: a fork copies the waiting calls, but not their threads.
        self._processes: dict[int, tuple[threading.Lock, dict[str, deque[threading.Event]]]] = {}

    @contextmanager
    def turn(self, key: str, deadline: Deadline) -> Iterator[None]:
        lock, lines = self._processes.setdefault(os.getpid(), (threading.Lock(), {}))
        called = threading.Event()
        with lock:
            waiting = lines.setdefault(key, deque())
            waiting.append(called)
            waiting[0].set()
        try:
            while not called.wait(_CHECK_SECONDS):
                deadline.remaining()
            yield
        finally:
            with lock:
                waiting.remove(called)
                if waiting:
                    waiting[0].set()
                else:
                    del lines[key]
