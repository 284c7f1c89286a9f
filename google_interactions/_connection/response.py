"""A response whose body is still to be read, within the limits on time and size."""

import io
import re
import ssl
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.client import HTTPException

import requests
import urllib3

from .._errors import DeadlineError, InteractionsError, ProtocolError, TransportError
from .credential import Secret, hide
from .deadline import Deadline
from .sockets import Watch

NETWORK_ERRORS = (OSError, urllib3.exceptions.HTTPError, HTTPException, ValueError)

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
        """What a caller's session sent as its `Authorization`, if anything."""
        return Secret(str(self._response.request.headers.get("Authorization", "")).split(" ")[-1])

    def chunks(self) -> Iterator[bytes]:
        """Yield the body, decompressed, as it arrives."""
        raw, deadline, left = self._response.raw, self._watch.deadline, self._max_bytes
        ours = self._watch.response
        if not ours and raw.closed:  # A hook on the caller's session has read it all.
            raw = urllib3.HTTPResponse(io.BytesIO(self._response.content), preload_content=False)
        # A trip through urllib3 for each event is dear, and plain chunks need it only at their end.
        plain = ours if ours and ours.chunked and "content-encoding" not in self.headers else None
        while True:
            seconds, callers = (self._closing or deadline).remaining(), sys.exception()
            try:
                if not ours and (sock := getattr(raw.connection, "sock", None)):
                    sock.settimeout(seconds)  # The most that we can do for a caller's session.
                # Unlike iter_content, read1 never waits for more and never inflates without bound.
                chunk = (plain and plain.read1(_READ_SIZE)) or raw.read1(_READ_SIZE, True)
            except NETWORK_ERRORS as error:
                failure = explain(error, deadline, callers)
                break
            if not chunk:
                return
            if (left := left - len(chunk)) < 0:
                raise self._too_large()
            yield chunk
        raise failure  # Out here, it is not chained to an exception that holds the request.

    def read(self) -> bytes:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and len(declared) < 30 and int(declared) > self._max_bytes:
            raise self._too_large()
        return b"".join(self.chunks())

    def read_explanation(self, secrets: Iterable[str]) -> bytes:
        """Read what there is of an error's body. Its status stands whatever becomes of the rest."""
        body = bytearray()
        if 300 <= self.status < 400:
            return b""
        with suppress(TransportError, ProtocolError):
            for chunk in self.chunks():
                body += chunk
                if len(body) > _ERROR_BODY_BYTES:
                    break
        self._watch.deadline.remaining()
        # Secrets go now, before a long page is cut short, perhaps in the middle of one.
        return hide(body.decode("latin-1"), secrets).encode("latin-1")

    def expect_end(self) -> None:
        """Wait only briefly for the rest, which is read so that the connection can be reused."""
        self._watch.patience = _CLOSING_SECONDS
        self._closing = self._closing or Deadline(_CLOSING_SECONDS)

    def close(self) -> None:
        self._response.close()

    def _too_large(self) -> ProtocolError:
        return ProtocolError(f"The reply is over max_response_bytes ({self._max_bytes:,})")


def explain(
    error: BaseException, deadline: Deadline, callers: BaseException | None
) -> InteractionsError:
    """Return our error for a network library's, which holds the request and so the key.

    `callers` is what the caller was handling at the time. It is in the chain, but is no cause.
    """
    try:
        deadline.remaining()
    except TransportError as over:
        return type(over)(*over.args)
    if isinstance(error, urllib3.exceptions.DecodeError):
        return ProtocolError("The reply's compression is damaged")
    cause = error
    while (inner := cause.__cause__ or cause.__context__) and isinstance(inner, NETWORK_ERRORS):
        if inner is callers:
            break
        if type(inner) is urllib3.exceptions.ConnectTimeoutError:
            return DeadlineError("Timed out while connecting", retryable=True)
        cause = inner
    # A bad certificate, address or setting will be just as bad the next time.
    lasting = isinstance(cause, ssl.SSLCertVerificationError) or isinstance(error, ValueError)
    refused = re.match(r"Tunnel connection failed: 4(?!08|29)", str(cause))
    passing = not (lasting or refused or type(error) is OSError)
    return TransportError(
        f"The connection failed: {type(cause).__name__}: {cause}", retryable=passing
    )
