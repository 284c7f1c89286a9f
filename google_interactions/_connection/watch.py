"""The time limits on one request's sockets, and what is known of the request's progress."""

import math
import socket
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from .deadline import Deadline, R

CONNECT_SECONDS = 10.0
_LAST_WAIT = 0.1  # Seconds that are not worth halving.
_LEAST_PER_ADDRESS = 2.0  # Enough to send a lost packet again.


class Watch:
    """Holds each socket operation to the call's deadline.

    A socket timeout alone restarts with each byte, so a server that drips would never trip it.
    """

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.patience = math.inf
        """Seconds that one operation may take."""
        self.sent: bool | None = None
        """Whether any of the request has left. None if its connection is not a watched one."""
        self.fetching_token = False
        """Whether the traffic of the moment is a session's own request for an access token."""
        self._reading: socket.socket | None = None  # The socket that has `_read_timeout` set.
        self._read_timeout = math.inf

    def seconds_to_connect(self) -> float:
        return min(self.deadline.remaining(), CONNECT_SECONDS)

    def on_socket(self, sock: socket.socket, operation: Callable[[Any], R], argument: Any) -> R:
        self._reading = None
        sock.settimeout(min(self.deadline.remaining(), self.patience))
        try:
            return self.deadline.wait_on(sock, operation, argument)
        except TimeoutError:
            self.deadline.remaining()  # No library mistakes our own error for one of its own.
            raise

    def receive(self, sock: socket.socket, buffer: Any) -> int:
        """Like `on_socket` with `recv_into`, without a system call to set each read's timeout.

        The socket's timeout is half the time that is left, so it stays valid for many reads.
        """
        deadline = self.deadline
        while self.patience == math.inf and (left := deadline.remaining()) > _LAST_WAIT:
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
        """Share one limit among the host's addresses. urllib3 would give each the whole of it."""
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        end = time.monotonic() + CONNECT_SECONDS
        failure: OSError = TimeoutError()
        for tried, (family, kind, protocol, _, address) in enumerate(addresses):
            if (left := end - time.monotonic()) <= 0:
                break
            self.patience = max(left / (len(addresses) - tried), min(left, _LEAST_PER_ADDRESS))
            try:
                with socket.socket(family, kind, protocol) as sock:
                    for option in options:
                        sock.setsockopt(*option)
                    if source:
                        sock.bind(source)
                    self.on_socket(sock, sock.connect, address)
                    self.patience = CONNECT_SECONDS  # For a proxy's tunnel and for TLS.
                    return sock.dup()
            except OSError as error:
                failure = error
        raise failure


current_watch: ContextVar[Watch | None] = ContextVar("current_watch", default=None)
"""Set while a request of ours is being sent."""
