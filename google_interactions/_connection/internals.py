"""Every use of the internals of urllib3, http.client and google-auth.

This module puts a session's sockets under the current `Watch`, which enforces the deadline on each
operation. Each step first checks that it has the object that it expects. If not, the request takes
the plain path of `requests`, where the deadline limits each read but cannot interrupt one. With no
current watch, as when the caller uses their session for something else, the classes here behave
exactly like the ones that they extend.
"""

import http.client
import io
import math
import re
import socket
import ssl
import weakref
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError

from .._json import Encoded
from .body import FileBody
from .credential import Secret
from .watch import Watch, current_watch

if TYPE_CHECKING:
    _Base = Any
else:
    _Base = object  # The mixins extend whichever class a session turns out to use.

_WRITE_SIZE = 1 << 18
_CREDENTIAL_HEADERS = ("authorization", "proxy-authorization", "x-goog-api-key")
_HIDDEN = "[redacted]"
_HELD_SIZE = 1 << 16
# A chunk's size. The last one, of size 0, is left to http.client.
_CHUNK_HEAD = re.compile(rb"([1-9a-fA-F][0-9a-fA-F]{0,7})\r\n")
# A success whose headers are all well formed, and within http.client's limit of 100.
_USUAL_HEAD = re.compile(rb"HTTP/1\.1 200 OK\r\n((?:[\w-]++: [!-~][ -~]*+\r\n){1,90}+)\r\n")


def watch_session(session: requests.Session, url: str) -> None:
    """Watch the connections that the session uses for this address, and for google-auth's token."""
    _watch_adapter(session.get_adapter(url), fetches_token=False)
    token_session = getattr(getattr(session, "_auth_request", None), "session", None)
    if isinstance(token_session, requests.Session):
        for adapter in token_session.adapters.values():
            if adapter not in session.adapters.values():
                _watch_adapter(adapter, fetches_token=True)


def follow_gevent() -> None:
    """Give urllib3 gevent's TLS class, if gevent patched `ssl` after urllib3 was imported.

    `gunicorn -k gevent --preload` does that, and the class that urllib3 kept then recurses forever.
    """
    module: Any = urllib3.util.ssl_
    if getattr(module, "SSLContext", None) is ssl.SSLContext.__base__:
        module.SSLContext = ssl.SSLContext


def is_under_watch(raw: object) -> bool:
    """Whether this response's body comes from a socket under a `Watch`."""
    return isinstance(getattr(raw, "_fp", None), _FastResponse)


def chunk_reader(raw: Any) -> Callable[[int], bytes] | None:
    """Return a cheaper `read1` for an uncompressed, chunked body on a socket under a `Watch`.

    When it returns nothing, the caller must read from `raw`, which releases the connection.
    """
    if type(raw) is urllib3.HTTPResponse and is_under_watch(raw):
        response: Any = raw._fp
        if response.chunked and "content-encoding" not in raw.headers:
            return response.read1  # type: ignore[no-any-return]
    return None


def _watch_adapter(adapter: object, fetches_token: bool) -> None:
    if not isinstance(adapter, HTTPAdapter) or "get_connection_with_tls_context" in vars(adapter):
        return
    owner: Any = weakref.ref(adapter)  # A cycle would keep a dropped session's sockets open.

    def find_pool(*args: Any, **kwargs: Any) -> Any:
        pool = type(owner()).get_connection_with_tls_context(owner(), *args, **kwargs)
        if watch := current_watch.get():
            watch.fetching_token = fetches_token
            if isinstance(pool, urllib3.HTTPConnectionPool):
                _extend(pool, _PoolMixin)
        return pool

    vars(adapter)["get_connection_with_tls_context"] = find_pool


def _extend(instance: Any, mixin: type) -> None:
    """Change an object's class, which keeps its settings, its sockets and its own overrides."""
    if not isinstance(instance, mixin):
        instance.__class__ = _subclass(mixin, instance.__class__)


@cache
def _subclass(mixin: type, base: type) -> type:
    return type(base.__name__, (mixin, base), {})


def _comes_from_urllib3(cls: type, *methods: str) -> bool:
    modules = {getattr(getattr(cls, name, None), "__module__", None) for name in methods}
    return modules == {"urllib3.connection"}


def _can_watch(cls: Any) -> bool:
    """Whether a connection class does real HTTP, unlike that of a recorder such as vcrpy."""
    return (
        _comes_from_urllib3(cls, "getresponse") and cls.response_class is http.client.HTTPResponse
    )


def _hide_credentials(headers: Any, watch: Watch) -> dict[str, Any]:
    """Return the headers for vcrpy, which would write each credential into its cassette."""
    shown = dict(headers)
    for name, value in headers.items():
        is_secret = isinstance(value, Secret) or name.lower() in _CREDENTIAL_HEADERS
        if is_secret and value != _HIDDEN:
            watch.hidden_headers[name.lower()], shown[name] = value, _HIDDEN
    return shown


class _BehindRecorder(_Base):  # type: ignore[misc]
    """The connection through which vcrpy really sends. It puts the hidden credentials back."""

    def putheader(self, header: Any, *values: Any) -> None:
        if values == (_HIDDEN,) and (watch := current_watch.get()):
            values = (watch.hidden_headers.get(header.lower(), _HIDDEN),)
        super().putheader(header, *values)


class _PoolMixin(_Base):  # type: ignore[misc]
    def urlopen(self, *args: Any, **kwargs: Any) -> Any:
        watch = current_watch.get()
        if watch and not _comes_from_urllib3(self.ConnectionCls, "request"):
            if hasattr(self.ConnectionCls, "cassette"):
                kwargs["headers"] = _hide_credentials(kwargs.get("headers") or {}, watch)
            # A recorder such as vcrpy saves the request, so it needs plain strings and bytes.
            kwargs["headers"] = {
                name: str(value) if isinstance(value, str) else value
                for name, value in (kwargs.get("headers") or {}).items()
            }
            if isinstance(kwargs.get("body"), FileBody | Encoded):
                kwargs["body"] = b"".join(kwargs["body"])
        return super().urlopen(*args, **kwargs)

    def _get_conn(self, *args: Any, **kwargs: Any) -> Any:
        connection = super()._get_conn(*args, **kwargs)
        if not (watch := current_watch.get()):
            return connection
        if real := vars(connection).get("real_connection"):
            _extend(real, _BehindRecorder)
        if not isinstance(connection, _ConnectionMixin) and _can_watch(type(connection)):
            # A SOCKS connection, for one, has its own way to reach the host.
            direct = _comes_from_urllib3(type(connection), "connect", "_new_conn")
            _extend(connection, _DirectConnectionMixin if direct else _ConnectionMixin)
        if (
            isinstance(connection, _ConnectionMixin)
            and watch.sent is None
            and not watch.fetching_token
        ):
            watch.sent = False
        return connection


class _ConnectionMixin(_Base):  # type: ignore[misc]
    """A mixin that makes a connection write and read under the current `Watch`."""

    _connecting = False
    _held: bytearray | None = None

    def response_class(self, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        if watch := current_watch.get():
            return _FastResponse(_SocketReader(sock, watch), *args, **kwargs)  # type: ignore[arg-type]
        return http.client.HTTPResponse(sock, *args, **kwargs)

    def connect(self) -> None:
        self._connecting = True
        try:
            super().connect()
        finally:
            self._connecting = False

    def request(self, *args: Any, **kwargs: Any) -> None:
        """Send the headers and a small body in one write, where urllib3 would use two."""
        self._held = bytearray()
        try:
            super().request(*args, **kwargs)
            self._write(self._held)
        finally:
            self._held = None

    def send(self, data: Any) -> None:
        if not current_watch.get():
            super().send(data)
        elif self._held is None or self._connecting:
            self._write(data)
        elif len(self._held) + len(data) <= _HELD_SIZE:
            self._held += data
        else:
            self._write(self._held)
            self._held = bytearray()
            self._write(data)

    def _write(self, data: bytes | bytearray) -> None:
        if not data or not (watch := current_watch.get()):
            return
        if self.sock is None:
            self.connect()
        if not (self._connecting or watch.fetching_token):  # A proxy's CONNECT is not the request.
            watch.sent = True
        view = memoryview(data)
        for start in range(0, len(view), _WRITE_SIZE):
            watch.on_socket(self.sock, self.sock.sendall, view[start : start + _WRITE_SIZE])


class _DirectConnectionMixin(_ConnectionMixin):
    """A mixin that also connects under the `Watch`, including any proxy tunnel and TLS."""

    def connect(self) -> None:
        if not (watch := current_watch.get()):
            super().connect()
            return
        # The final dot of a full name is for DNS, and a proxy's IPv6 address comes in brackets.
        host = str(getattr(self, "_dns_host", self.host)).strip("[]")
        options = self.socket_options or ()
        try:
            # TLS detaches the socket that it wraps, so `cancel` needs this duplicate.
            with watch.connect(host, self.port, options, self.source_address) as self._opened:
                watch.deadline.wait_on(self._opened, super().connect)
        except TimeoutError as error:
            raise ConnectTimeoutError(self) from error
        except ConnectionError as error:  # urllib3 would take it for a server that answers early.
            raise NewConnectionError(self, str(error)) from error
        finally:
            watch.operation_timeout = math.inf

    def _new_conn(self) -> Any:
        if not (watch := current_watch.get()):
            return super()._new_conn()
        seconds = watch.seconds_to_connect()
        sock = self._opened.dup()
        sock.settimeout(seconds)
        return sock


class _SocketReader(io.RawIOBase):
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
        return self._watch.receive(self._sock, buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


class _FastResponse(http.client.HTTPResponse):
    _method: str
    _check_close: Callable[[], bool]

    def begin(self) -> None:
        if self._begin_usual():
            return
        super().begin()
        # urllib3 would log what it could not parse, and a broken server may echo the key there.
        self.headers.defects.clear()
        self.headers.set_payload("")

    def _begin_usual(self) -> bool:
        """Fast path: parse ordinary 200 headers that have arrived whole, or else return False.

        Other headers are left unread. http.client gives them to the email parser, which takes a
        seventh of a short call.
        """
        head = _USUAL_HEAD.match(self.fp.peek())
        if not head or self._method == "HEAD":
            return False
        headers = http.client.HTTPMessage()
        for line in head[1].decode().splitlines():
            headers.set_raw(*line.split(": ", 1))
        encoding, length = headers.get("transfer-encoding"), headers.get("content-length", "")
        if encoding == "chunked":
            self.chunked, self.length = True, None
        elif encoding is None and length.isdecimal() and len(length) < 20:
            self.chunked, self.length = False, int(length)
        else:
            return False
        self.fp.read(head.end())
        self.code = self.status = 200
        self.reason, self.version, self.chunk_left = "OK", 11, None
        self.headers = self.msg = headers
        self.will_close = self._check_close()
        return True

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
