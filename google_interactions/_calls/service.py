"""Where a client's requests go, and on what terms."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .._connection.connection import Connection
from .._connection.credential import Credential
from .._connection.deadline import Deadline
from .._connection.response import Response
from .._errors import AuthenticationError, RequestError, TransportError
from .._prepare.options import check_options
from .._records.wire import WireRequest
from .._version import __version__

_KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
_GOOGLE = "https://generativelanguage.googleapis.com"
_HEADERS = {
    "User-Agent": f"google-interactions/{__version__}",
    "Content-Type": "application/json",
}
_FOR_DOCUMENT = _HEADERS | {"Accept": "application/json", "Accept-Encoding": "gzip"}
# Events are too small to be worth inflating one by one, and a compressing proxy holds them back.
_FOR_STREAM = _HEADERS | {"Accept": "text/event-stream", "Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Service:
    connection: Connection
    credential: Credential | None
    base_url: str
    timeout: float = 30 * 60  # Google lets a stream run for 20 minutes.
    max_retries: int = 4
    max_response_bytes: int = 128 * 2**20

    def __post_init__(self) -> None:
        check_options({"timeout": self.timeout})
        for name, least in (("max_retries", 0), ("max_response_bytes", 1)):
            if type(getattr(self, name)) is not int or getattr(self, name) < least:
                raise RequestError(f"{name} must be a whole number, at least {least}")

    def deadline(self, options: Mapping[str, Any]) -> Deadline:
        return Deadline(options.get("timeout", self.timeout))

    def post(self, wire: WireRequest, stream: bool, deadline: Deadline) -> Response:
        headers = {**(_FOR_STREAM if stream else _FOR_DOCUMENT), **wire.headers}
        if self.credential:
            headers = headers | {self.credential.header: self.credential.secret}
        limit = self.max_response_bytes
        try:
            return self.connection.send("POST", wire.url, wire.body, headers, deadline, limit)
        except Exception as error:
            if type(error).__module__ != "google.auth.exceptions":
                raise
            message = f"google-auth could not refresh the session's credentials: {error}"
            passing = type(error).__name__ == "TransportError" or getattr(error, "retryable", False)
        if passing:
            raise TransportError(message, retryable=True)
        raise AuthenticationError(message, status_code=401)


def api_credential(api_key: str) -> Credential:
    return Credential("x-goog-api-key", api_key)


def find_credential(api_key: str | None, session: object) -> Credential | None:
    # A google-auth session has credentials, and a key that merely lies around must not join them.
    if api_key is None and not hasattr(session, "credentials"):
        found = (os.environ.get(name, "").strip() for name in _KEY_VARIABLES)
        api_key = next(filter(None, found), None)
    if api_key is None and session is None:
        raise RequestError("No API key: set GOOGLE_API_KEY or GEMINI_API_KEY, or pass api_key=")
    return None if api_key is None else api_credential(api_key)


def find_base_url(base_url: str | None) -> str:
    if base_url is None:
        base_url = os.environ.get("GOOGLE_GEMINI_BASE_URL", "").strip() or _GOOGLE
    try:
        address = urlsplit(base_url.strip())
        sound = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except (ValueError, AttributeError):
        sound = False
    # It is not quoted back, since what is wrong with it may be that it holds a secret.
    if not sound or address.query or address.fragment or "@" in address.netloc:
        raise RequestError("base_url must be an http(s) URL with no user, query or fragment")
    versioned = re.search(r"/v\d+((alpha|beta)\d*)?(/|$)", address.path)
    return address.geturl().rstrip("/") + ("" if versioned else "/v1beta")
