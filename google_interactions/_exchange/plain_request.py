"""`client.request`: any other request to the service, with the client's credential and limits."""

import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from .._connection.credential import Credential
from .._connection.deadline import Deadline
from .._dialects.base import Dialect
from .._errors import RequestError
from .._foreign import foreign_errors
from .._json import decode_json, encode_json
from .._plugins.manager import Plugins
from .._prepare.stateless import check_final_bytes
from .._records.charge import Charge
from .._records.request import Request
from .._records.usage import Usage
from .._records.wire import WireRequest
from . import meter
from .attempts import Attempts
from .receiving import raise_for_status
from .service import Service, origin_of

_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


@dataclass(frozen=True)
class HTTPResponse:
    """A successful response to `client.request`, read to its end."""

    status: int
    headers: Mapping[str, str] = field(repr=False)
    """The response's headers, whose names are case-insensitive."""
    body: bytes = field(repr=False)

    def json(self) -> Any:
        """Return the parsed body, or raise `ProtocolError` if it is not JSON."""
        return decode_json(self.body)


@dataclass(frozen=True)
class Metered:
    """Tells `client.request` that a request uses a model, so that the meter must count it."""

    model: str
    read_usage: Callable[[HTTPResponse], Usage | None]
    """Returns the response's usage. If it returns None, the input is estimated."""
    context: Any = None
    """The caller's own value for hooks."""


def resolve_url(service: Service, path: str) -> str:
    """Return the URL for a path. A relative path is appended to the client's base URL."""
    if not isinstance(path, str) or not path.isprintable() or " " in path or "\\" in path:
        raise RequestError("A request's path must be text with no space, backslash or control code")
    if path.startswith("/"):
        return origin_of(service.base_url) + path
    if not re.match(r"(?i)[a-z][a-z0-9+.-]*://", path):
        return f"{service.base_url}/{path}"
    if not service.is_own(path):  # The address is not quoted, since it may be a secret.
        raise RequestError(f"client.request sends only to {origin_of(service.base_url)}")
    return path


def encode_caller_json(value: object, what: str) -> bytes:
    try:
        return encode_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"{what} cannot be sent as JSON: {error}") from None


@dataclass
class PlainRequest:
    service: Service
    plugins: Plugins
    dialect: Dialect
    method: str
    url: str
    body: bytes | IO[bytes] | None
    headers: Mapping[str, str]
    deadline: Deadline
    metered: Metered | None

    def __post_init__(self) -> None:
        if not all(
            isinstance(n, str) and _TOKEN.fullmatch(n) for n in (self.method, *self.headers)
        ):
            raise RequestError(
                "A request's method and the names of its headers must be plain words"
            )
        for name, value in self.headers.items():
            if not (isinstance(value, str) and value.isascii() and value.isprintable()):
                raise RequestError(f"The header {name} must be one line of ASCII text")
        is_file = hasattr(self.body, "read") and hasattr(self.body, "seek")
        if not (is_file or isinstance(self.body, bytes | None)):
            raise RequestError(
                f"body= takes bytes or a seekable binary file, not a {type(self.body).__name__}"
            )
        model, context = (self.metered.model, self.metered.context) if self.metered else ("", None)
        self._request = Request(model=model, dialect="", messages=(), context=context)
        body = self.body if isinstance(self.body, bytes) else b""
        self._wire = WireRequest(dialect="", url=self.url, body=body)
        self._start = self.body.tell() if self.body and not isinstance(self.body, bytes) else None
        if self.method == "POST" and "/interactions" in unquote(urlsplit(self.url).path).lower():
            check_final_bytes(
                self._request, WireRequest(dialect="", url="/interactions", body=body)
            )

    def flow(self) -> Generator[None, None, HTTPResponse]:
        attempts = Attempts(
            service=self.service,
            plugins=self.plugins,
            dialect=self.dialect,
            deadline=self.deadline,
            url=self.url,
            request=self._request if self.metered else None,
            max_retries=self.service.max_retries,
        )
        if query := urlsplit(self.url).query:  # The address of an upload is a credential.
            attempts.secrets += [query, *(pair.partition("=")[2] for pair in query.split("&"))]

        def attempt(
            number: int, credential: Credential | None
        ) -> Generator[None, None, HTTPResponse]:
            yield
            if self.metered:
                return self._send_metered(self.metered, attempts, number, credential)
            return self._send(attempts, credential)

        return attempts.run(attempt)

    def _send(self, attempts: Attempts, credential: Credential | None) -> HTTPResponse:
        if self._start is not None and self.body and not isinstance(self.body, bytes):
            self.body.seek(self._start)
        try:
            response = self.service.send(
                self.method, self.url, self.body, self.headers, credential, self.deadline
            )
            try:
                attempts.secrets.append(response.token)
                raise_for_status(response, self.dialect, attempts.secrets)
                return HTTPResponse(
                    status=response.status, headers=response.headers, body=response.read()
                )
            finally:
                response.close()
        except Exception as error:
            attempts.hide_secrets(error)
            raise

    def _send_metered(
        self, metered: Metered, attempts: Attempts, number: int, credential: Credential | None
    ) -> HTTPResponse:
        request, wire, sent = self._request, self._wire, False
        try:
            with foreign_errors:
                self.plugins.hook.exchange_starting(
                    request=request, wire=wire, attempt=number, deadline=self.deadline
                )
            sent = True
            response = self._send(attempts, credential)
            usage = metered.read_usage(response)
        except BaseException as error:
            charge = Charge(model=request.model)
            if sent:
                charge = meter.charge_for_failure(request, wire, error, None, "")
            meter.report(self.plugins, request, wire, None, error, charge)
            raise
        charge = Charge(
            model=request.model,
            usage=usage or meter.estimate(wire, None, ""),
            estimated=usage is None,
        )
        meter.report(self.plugins, request, wire, None, None, charge)
        return response
