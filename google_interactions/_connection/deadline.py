"""One call's time limit, and the way to cancel it from another thread."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, TypeAlias, TypeVar

from .._errors import ClosedError, DeadlineError

R = TypeVar("R")
Waitable: TypeAlias = threading.Event | socket.socket
WaitReason: TypeAlias = Literal["retry", "rate_limit"]

_LONGEST = 1_000_000.0  # Seconds. Sockets and locks overflow on much longer waits.


class Deadline:
    """A call's time limit, which another thread can also cancel.

    Args:
        seconds: The time from now until the call must end.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + min(seconds, _LONGEST)
        self._cancelled = False
        # It is reentrant, since the garbage collector may close a stream on the same thread.
        self._lock = threading.RLock()
        self._waits: list[Waitable] = []
        self._pid = os.getpid()
        self.in_tool = False
        """Whether the caller's own function is running, which `cancel` does not interrupt."""
        self.waiting_for: WaitReason | None = None
        """The reason that `waiting` was given, while its block runs."""
        self._relay: Callable[[Any, Deadline], Any] | None = None  # See `Stream.wait`.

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
        """Wait for `seconds`, or until the call is cancelled.

        Raises:
            DeadlineError: The wait would outlast the deadline. This is raised without waiting.
            ClosedError: The call was cancelled.
        """
        if seconds >= self.remaining():
            raise DeadlineError(
                f"A wait of {seconds:.3g} s would outlast the timeout of {self._seconds:g} s"
            )
        woken = threading.Event()
        self.wait_on(woken, woken.wait, seconds)

    @contextmanager
    def waiting(self, reason: WaitReason) -> Iterator[None]:
        """Tell a started turn's followers the `reason` for a wait: `"retry"` or `"rate_limit"`."""
        self.waiting_for = reason
        try:
            yield
        finally:
            self.waiting_for = None

    def cancel(self) -> None:
        """End the call, from any thread, even while it waits."""
        if os.getpid() != self._pid:  # A forked child must leave its parent's socket alone.
            return
        with self._lock:
            self._cancelled = True
            for waited in self._waits:
                _interrupt(waited)

    def wait_on(self, waited: Waitable, operation: Callable[..., R], *arguments: object) -> R:
        """Run a blocking operation in such a way that `cancel` interrupts it.

        Args:
            waited: The event or the socket on which the operation blocks.
            operation: The function to call. Its result is returned.
            arguments: The function's arguments.

        Raises:
            ClosedError: The call was cancelled.
        """
        self._waits.append(waited)
        try:
            if not self._cancelled:
                result = operation(*arguments)
        finally:
            with self._lock:  # Afterwards, the socket may serve another call.
                self._waits.pop()
        # A read from a socket that `cancel` shut down looks like a normal end of the body.
        if self._cancelled:
            self.raise_if_cancelled()
        return result


def _interrupt(waited: Waitable) -> None:
    if isinstance(waited, threading.Event):
        waited.set()
        return
    # A duplicate of the socket is shut down, which leaves the blocked thread's TLS state intact.
    with (
        suppress(OSError),
        socket.fromfd(waited.fileno(), socket.AF_INET, socket.SOCK_STREAM) as twin,
    ):
        twin.shutdown(socket.SHUT_RDWR)
