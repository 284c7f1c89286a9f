"""Connections whose every socket operation obeys the call's deadline.

A socket timeout alone restarts with each byte, so a server that drips would never trip it.
"""

import http.client
import io
import math
import re
import socket
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError

from .deadline import Deadline, R

CONNECT_SECONDS = 10.0
_LEAST_PER_ADDRESS = 2.0  # Enough to send a lost packet again.
_WRITE_SIZE = 1 << 18
# A chunk's size. The last one, of size 0, is left to http.client.
_CHUNK_HEAD = re.compile(rb"([1-9a-fA-F][0-9a-fA-F]{0,7})\r\n")


class Watch:
    """The limits on one exchange's socket."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.patience = math.inf
        """Seconds that one operation may take."""
        self.sent = False
        """Whether any of the request may have left."""
        self.response: http.client.HTTPResponse | None = None
        """Set if the socket is one of ours."""

    def on_socket(self, sock: socket.socket, operation: Callable[[Any], R], argument: Any) -> R:
        sock.settimeout(min(self.deadline.remaining(), self.patience))
        return self.deadline.wait_on(sock, operation, argument)


current_watch: ContextVar[Watch] = ContextVar("current_watch")


class _Reader(io.RawIOBase):
    """Stands in for the socket that `http.client` reads a response from."""

    def __init__(self, sock: socket.socket, watch: Watch) -> None:
        self._sock, self._watch = sock, watch
        self._file = sock.makefile("rb", buffering=0)  # Keeps the socket open while it is read.

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self, 1 << 16)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._sock.fileno()

    def readinto(self, buffer: Any) -> int:
        return self._watch.on_socket(self._sock, self._sock.recv_into, buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        watch = current_watch.get()
        watch.response = self
        super().__init__(_Reader(sock, watch), *args, **kwargs)  # type: ignore[arg-type]

    def begin(self) -> None:
        super().begin()
        # urllib3 would log what it could not parse, and a broken server may echo the key there.
        self.headers.defects.clear()
        self.headers.set_payload("")

    def read1(self, n: int = -1) -> bytes:
        """Return all the HTTP chunks that have arrived whole, rather than one at a time."""
        if not self.chunked or self.chunk_left or self.fp is None:
            return super().read1(n)
        if self.chunk_left == 0:  # http.client has left the line end after a chunk unread.
            self.fp.read(2)
            self.chunk_left = None
        arrived, chunks, position = self.fp.peek()[:n], [], 0
        while head := _CHUNK_HEAD.match(arrived, position):
            end = head.end() + int(head[1], 16)
            if end + 2 > len(arrived):
                break
            chunks.append(arrived[head.end() : end])
            position = end + 2
        if not chunks:
            return super().read1(n)
        self.fp.read(position)
        return b"".join(chunks)


class WatchedHTTP(HTTPConnection):
    response_class = _Response

    def connect(self) -> None:
        """Connect, and get through any proxy's tunnel and TLS."""
        watch = current_watch.get()
        watch.patience = CONNECT_SECONDS
        try:
            # TLS takes a socket over, so this copy is what `cancel` can still reach.
            with self._reach_host(watch) as self._opened:
                watch.deadline.wait_on(self._opened, super().connect)
        except TimeoutError as error:
            raise ConnectTimeoutError(self) from error
        except ConnectionError as error:  # urllib3 would take it for a server that answers early.
            raise NewConnectionError(self, str(error)) from error
        finally:
            watch.patience = math.inf

    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        watch, view = current_watch.get(), memoryview(data)
        watch.sent = watch.sent or watch.patience == math.inf  # Else it is a proxy's CONNECT.
        for start in range(0, len(view), _WRITE_SIZE):
            watch.on_socket(self.sock, self.sock.sendall, view[start : start + _WRITE_SIZE])

    def _new_conn(self) -> socket.socket:
        sock = self._opened.dup()
        sock.settimeout(min(current_watch.get().deadline.remaining(), CONNECT_SECONDS))
        return sock

    def _reach_host(self, watch: Watch) -> socket.socket:
        """Share one limit among the host's addresses. urllib3 would give each the whole of it."""
        host = self._dns_host.strip("[]")  # A proxy's IPv6 address comes in brackets.
        addresses = socket.getaddrinfo(host, self.port, type=socket.SOCK_STREAM)
        end = time.monotonic() + CONNECT_SECONDS
        failure: OSError = TimeoutError()
        for tried, (family, kind, protocol, _, address) in enumerate(addresses):
            if (left := end - time.monotonic()) <= 0:
                break
            watch.patience = max(left / (len(addresses) - tried), min(left, _LEAST_PER_ADDRESS))
            try:
                with socket.socket(family, kind, protocol) as sock:
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    watch.on_socket(sock, sock.connect, address)
                    watch.patience = CONNECT_SECONDS
                    return sock.dup()
            except OSError as error:
                failure = error
        raise failure


class WatchedHTTPS(WatchedHTTP, HTTPSConnection):
    pass
