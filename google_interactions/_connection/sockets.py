"""A `requests` session whose every socket operation obeys the call's deadline.

A socket timeout alone restarts with each byte, so a server that drips would never trip it.
"""

import http.client
import io
import re
import socket
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from .deadline import Deadline

_POOL_SIZE = 128  # More threads than this still work, but do not all keep their connections.
_WRITE_SIZE = 1 << 18
# The end of one chunk and the size of the next. The last one, of size 0, is left to http.client.
_CHUNK_HEAD = re.compile(rb"\r\n([1-9a-fA-F][0-9a-fA-F]{0,7})\r\n")


class Watch:
    """The limits on one exchange's socket."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.patience = float("inf")
        """Seconds that one read may take."""
        self.engaged = False
        """Whether the socket is one of ours."""


current_watch: ContextVar[Watch] = ContextVar("current_watch")


class _Reader(io.RawIOBase):
    """Stands in for the socket that `http.client` reads a response from."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._file = sock.makefile("rb", buffering=0)  # Keeps the socket open while it is read.
        self._watch = current_watch.get()
        self._watch.engaged = True
        self.paused = False  # While it is, a peek sees only what is buffered, and never waits.

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self, 1 << 16)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._sock.fileno()

    def readinto(self, buffer: Any) -> int | None:
        if self.paused:
            return None
        watch = self._watch
        return watch.deadline.on_socket(self._sock, self._file.readinto, buffer, watch.patience)

    def close(self) -> None:
        self._file.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        self._reader = _Reader(sock)
        super().__init__(self._reader, *args, **kwargs)  # type: ignore[arg-type]

    def read1(self, n: int = -1) -> bytes:
        """Return the next HTTP chunk together with those that have arrived whole behind it.

        Each event is a chunk, and a trip through urllib3 costs more than all else that we do to it.
        """
        first = super().read1(n)
        if not self.chunked or self.chunk_left != 0:
            return first
        self._reader.paused = True
        arrived = self.fp.peek()[: n - len(first)]
        self._reader.paused = False
        chunks, position = [first], 0
        while head := _CHUNK_HEAD.match(arrived, position):
            end = head.end() + int(head[1], 16)
            if end > len(arrived):
                break
            chunks.append(arrived[head.end() : end])
            position = end
        self.fp.read(position)
        return b"".join(chunks)


class _HTTPConnection(urllib3.connection.HTTPConnection):
    response_class = _Response

    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        deadline, view = current_watch.get().deadline, memoryview(data)
        for start in range(0, len(view), _WRITE_SIZE):
            deadline.on_socket(self.sock, self.sock.sendall, view[start : start + _WRITE_SIZE])


class _HTTPSConnection(_HTTPConnection, urllib3.connection.HTTPSConnection):
    pass


_WATCHED: dict[type, type] = {
    urllib3.connection.HTTPConnection: _HTTPConnection,
    urllib3.connection.HTTPSConnection: _HTTPSConnection,
}


class _Adapter(HTTPAdapter):
    """Finds each address's pool once: a client's proxies and certificates never change."""

    def __init__(self) -> None:
        super().__init__(pool_maxsize=_POOL_SIZE)
        self._routes: dict[str, tuple[Any, str]] = {}

    def get_connection_with_tls_context(
        self, request: Any, verify: Any, proxies: Any = None, cert: Any = None
    ) -> Any:
        route = self._routes.get(request.url)
        if route is None:
            pool: Any = super().get_connection_with_tls_context(request, verify, proxies, cert)
            pool.ConnectionCls = _WATCHED.get(pool.ConnectionCls, pool.ConnectionCls)
            super().cert_verify(pool, request.url, verify, cert)
            route = self._routes[request.url] = pool, super().request_url(request, proxies)
        return route[0]

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        pass

    def request_url(self, request: Any, proxies: Any) -> Any:
        route = self._routes.get(request.url)
        return route[1] if route else super().request_url(request, proxies)

    def close(self) -> None:
        routes, self._routes = self._routes, {}
        super().close()
        for pool, _ in routes.values():
            pool.close()


class WatchedSession(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        adapter = _Adapter()
        self.mount("https://", adapter)
        self.mount("http://", adapter)

    def resolve_redirects(self, *args: Any, **kwargs: Any) -> Iterator[Any]:  # type: ignore[override]
        return iter(())  # Even when told not to follow one, requests would read all its body.
