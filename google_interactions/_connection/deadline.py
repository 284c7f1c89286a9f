"""One call's time limit, and the way to cancel it from another thread."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from .._errors import ClosedError, DeadlineError

R = TypeVar("R")

_LONGEST = 1_000_000.0  # Seconds. Sockets and locks overflow on much longer waits.


class Deadline:
    """When a call must end."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + min(seconds, _LONGEST)
        self._cancelled = False
        self._lock = threading.RLock()  # The collector may close a stream on this thread.
        self._interrupt: Callable[[], object] | None = None

    def remaining(self) -> float:
        """Return the seconds left. Raises `DeadlineError` or `ClosedError` if the call is over."""
        left = self._end - time.monotonic()
        if left <= 0 or self._cancelled:
            self.raise_if_cancelled()
            raise DeadlineError(f"The call did not end within its timeout of {self._seconds:g} s")
        return left

    def raise_if_cancelled(self) -> None:
        """Raise `ClosedError` if the caller has given up."""
        if self._cancelled:
            raise ClosedError("The call was closed before it ended")

    def sleep(self, seconds: float) -> None:
        """Wait, unless the call is cancelled. Raises at once if the wait would outlast it."""
        if seconds >= self.remaining():
            raise DeadlineError(
                f"A wait of {seconds:.3g} s would outlast the timeout of {self._seconds:g} s"
            )
        woken = threading.Event()
        self._interruptible(woken.set, woken.wait, seconds)

    def cancel(self) -> None:
        """End the call, from any thread, even while it waits."""
        with self._lock:
            self._cancelled = True
            if self._interrupt:
                self._interrupt()

    def on_socket(
        self, sock: socket.socket, operation: Callable[[Any], R], data: Any, limit: float = _LONGEST
    ) -> R:
        """Do one read or write, for no longer than the call has left."""
        sock.settimeout(min(self.remaining(), limit))
        return self._interruptible(lambda: _shut(sock), operation, data)

    def _interruptible(
        self, interrupt: Callable[[], object], operation: Callable[[Any], R], argument: Any
    ) -> R:
        # Only while it blocks: afterwards, the socket may serve another call.
        with self._lock:
            self.remaining()
            self._interrupt = interrupt
        try:
            result = operation(argument)
        finally:
            with self._lock:
                self._interrupt = None
        self.raise_if_cancelled()  # A socket that we shut looks like a clean end.
        return result


def _shut(sock: socket.socket) -> None:
    # Through a duplicate, so that the TLS state, which the blocked thread is using, stays whole.
    with (
        suppress(OSError),
        socket.fromfd(sock.fileno(), socket.AF_INET, socket.SOCK_STREAM) as twin,
    ):
        twin.shutdown(socket.SHUT_RDWR)
