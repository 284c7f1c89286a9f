"""The time limits on one request's sockets, and what is known of the request's progress."""

import math
import socket
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from .deadline import Deadline, R

CONNECT_SECONDS = 10.0
_LAST_WAIT = 0.1  # With fewer seconds left than this, `receive` sets the exact timeout.
_LEAST_PER_ADDRESS = 2.0  # This many seconds allow a lost packet to be sent again.


class Watch:
    """Applies the call's deadline to each socket operation of one request.

    A socket timeout alone restarts with each byte, so a server that sends very slowly would never
    trigger it.
    """

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.operation_timeout = math.inf
        """Seconds that one operation may take."""
        self.sent: bool | None = None
        """Whether any byte of the request was sent. None if its connection is not under this watch.
        """
        self.hidden_headers: dict[str, str] = {}
        """The credentials that were kept from a recorder, by their headers' lower-case names."""
        self.fetching_token = False
        """Whether the session is requesting its own access token at the moment."""
        self._reading: socket.socket | None = None  # The socket that has `_read_timeout` set.
        self._read_timeout = math.inf

    def seconds_to_connect(self) -> float:
        return min(self.deadline.remaining(), CONNECT_SECONDS)

    def on_socket(self, sock: socket.socket, operation: Callable[[Any], R], argument: Any) -> R:
        self._reading = None
        sock.settimeout(min(self.deadline.remaining(), self.operation_timeout))
        try:
            return self.deadline.wait_on(sock, operation, argument)
        except TimeoutError:
            # Raise `DeadlineError` if the time is up, since no library catches that one.
            self.deadline.remaining()
            raise

    def receive(self, sock: socket.socket, buffer: Any) -> int:
        """Like `on_socket` with `recv_into`, without a system call to set each read's timeout.

        The socket's timeout is half the time that is left, so it stays valid for many reads.
        """
        deadline = self.deadline
        while self.operation_timeout == math.inf and (left := deadline.remaining()) > _LAST_WAIT:
            if sock is not self._reading or self._read_timeout > left:
                self._reading, self._read_timeout = sock, left / 2
                sock.settimeout(self._read_timeout)
            try:
                return deadline.wait_on(sock, sock.recv_into, buffer)
            except TimeoutError as error:
                if error.errno:  # The system has given up on the connection.
                    raise
                self._reading = None
        return self.on_socket(sock, sock.recv_into, buffer)

    def connect(
        self, host: str, port: int, options: Iterable[Any], source: tuple[str, int] | None
    ) -> socket.socket:
        """Connect with one time limit for all the host's addresses. urllib3 has one for each."""
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        end = time.monotonic() + CONNECT_SECONDS
        failure: OSError = TimeoutError()
        for tried, (family, kind, protocol, _, address) in enumerate(addresses):
            if (left := end - time.monotonic()) <= 0:
                break
            self.operation_timeout = max(
                left / (len(addresses) - tried), min(left, _LEAST_PER_ADDRESS)
            )
            try:
                with socket.socket(family, kind, protocol) as sock:
                    for option in options:
                        sock.setsockopt(*option)
                    if source:
                        sock.bind(source)
                    self.on_socket(sock, sock.connect, address)
                    self.operation_timeout = CONNECT_SECONDS  # For a proxy's tunnel and for TLS.
                    return sock.dup()
            except OSError as error:
                failure = error
        raise failure


current_watch: ContextVar[Watch | None] = ContextVar("current_watch", default=None)
"""Set while a request of ours is being sent."""
