"""A response whose body is still to be read, within the limits on time and size."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import requests
import urllib3

from .._errors import ProtocolError, TransportError
from .credential import Secret, hide
from .deadline import Deadline
from .failures import NETWORK_ERRORS, explain
from .internals import chunk_reader, is_under_watch
from .watch import Watch

_READ_SIZE = 1 << 16
_ERROR_BODY_BYTES = 1 << 20
_CLOSING_SECONDS = 1.0


class Response:
    def __init__(self, response: requests.Response, watch: Watch, max_bytes: int) -> None:
        self.status = response.status_code
        self.headers = response.headers
        self._response = response
        self._watch = watch
        self._max_bytes = max_bytes
        self._closing: Deadline | None = None

    @property
    def token(self) -> Secret:
        """The token that a caller's session sent in its `Authorization` header, if any."""
        return Secret(str(self._response.request.headers.get("Authorization", "")).split(" ")[-1])

    def chunks(self) -> Iterator[bytes]:
        """Yield the body, decompressed, as it arrives."""
        read, left = self._reader(), self._max_bytes
        while True:
            (self._closing or self._watch.deadline).remaining()
            outer_error = sys.exception()
            try:
                chunk = read()
            except NETWORK_ERRORS as error:
                failure = explain(error, self._watch.deadline, outer_error)
                break
            if not chunk:
                return
            if (left := left - len(chunk)) < 0:
                raise self._too_large()
            yield chunk
        # Raising outside `except` avoids chaining to an exception that holds the request.
        raise failure

    def read(self) -> bytes:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and len(declared) < 30 and int(declared) > self._max_bytes:
            raise self._too_large()
        return b"".join(self.chunks())

    def read_explanation(self, secrets: Iterable[str]) -> bytes:
        """Read as much of an error's body as arrives. A failed read does not hide the status."""
        body = bytearray()
        if 300 <= self.status < 400:
            return b""
        with suppress(TransportError, ProtocolError):
            for chunk in self.chunks():
                body += chunk
                if len(body) > _ERROR_BODY_BYTES:
                    break
        self._watch.deadline.remaining()
        # Secrets are hidden now, because shortening a long page later could cut one in half.
        return hide(body.decode("latin-1"), secrets).encode("latin-1")

    def expect_end(self) -> None:
        """Wait only briefly for the rest, which is read so that the connection can be reused."""
        self._watch.operation_timeout = _CLOSING_SECONDS
        self._closing = self._closing or Deadline(_CLOSING_SECONDS)

    def close(self) -> None:
        self._response.close()

    def _reader(self) -> Callable[[], bytes]:
        """Return a function that returns the next bytes of the body, and none at its end."""
        raw = self._response.raw
        if not isinstance(raw, urllib3.HTTPResponse) or raw.closed:
            # The body comes from a recorder such as vcrpy, or a session's hook has read it all.
            pieces = filter(None, self._response.iter_content(_READ_SIZE))
            return lambda: next(pieces, b"")
        enforces_deadline, read_chunks = is_under_watch(raw), chunk_reader(raw)

        def read() -> bytes:
            if read_chunks and (chunks := read_chunks(_READ_SIZE)):
                return chunks
            if not enforces_deadline and (sock := getattr(raw.connection, "sock", None)):
                sock.settimeout((self._closing or self._watch.deadline).remaining())
            # Unlike iter_content, read1 never waits for more and never inflates without bound.
            return raw.read1(_READ_SIZE, decode_content=True)

        return read

    def _too_large(self) -> ProtocolError:
        return ProtocolError(f"The reply is over max_response_bytes ({self._max_bytes:,})")
