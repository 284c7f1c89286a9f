"""A client's address, credential and limits."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .._connection.connection import Connection
from .._connection.credential import Credential, Secret, checked_secret
from .._connection.deadline import Deadline
from .._connection.response import Response
from .._dialects.base import Dialect
from .._errors import AuthenticationError, RequestError, TransportError
from .._prepare.options import check_options
from .._version import __version__

NO_KEY = "No API key: set GOOGLE_API_KEY or GEMINI_API_KEY, or pass api_key="

_KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
_GOOGLE = "https://generativelanguage.googleapis.com"
_USER_AGENT = {"User-Agent": f"google-interactions/{__version__}"}


@dataclass(frozen=True)
class Service:
    connection: Connection
    base_url: str
    api_key: Secret | None
    key_is_from_environment: bool = False
    has_session: bool = False
    timeout: float = 30 * 60  # Google lets a stream run for 20 minutes.
    max_retries: int = 4
    max_response_bytes: int = 128 * 2**20

    def __post_init__(self) -> None:
        check_options({"timeout": self.timeout})
        for name, least in (("max_retries", 0), ("max_response_bytes", 1)):
            if type(getattr(self, name)) is not int or getattr(self, name) < least:
                raise RequestError(f"{name} must be a whole number, at least {least}")

    def __reduce__(self) -> Any:
        raise TypeError(
            "A client holds an API key and cannot be pickled: build one in each process"
        )

    def deadline(self, options: Mapping[str, Any]) -> Deadline:
        return Deadline(options.get("timeout", self.timeout))

    def account_digest(self) -> str:
        """Return a digest of all that tells the service who is calling."""
        import hashlib

        key = self.api_key and self.api_key.encode()
        identity = (self.base_url, key, self.connection.session_identity())
        return hashlib.sha256(repr(identity).encode()).hexdigest()

    def is_own(self, url: str) -> bool:
        """Whether an address has the same scheme, host and port as the client's."""
        return url.startswith(self.base_url + "/") or origin_of(url) == origin_of(self.base_url)

    def credential(self, dialect: Dialect, url: str, key: str | None) -> Credential | None:
        """Let a dialect authenticate a request. `key`, from a hook, replaces the client's."""
        if key is not None:
            key = checked_secret(key)
        elif dialect.uses_google_key or not self.key_is_from_environment:
            key = self.api_key
        if key is None and dialect.uses_google_key and not self.has_session:
            raise RequestError(NO_KEY)
        return dialect.authenticate(key if self.is_own(url) else None)

    def send(
        self,
        method: str,
        url: str,
        body: Any,
        headers: Mapping[str, str],
        credential: Credential | None,
        deadline: Deadline,
    ) -> Response:
        headers = {**_USER_AGENT, **headers}
        if credential:
            headers[credential.header] = credential.secret
        limit = self.max_response_bytes
        try:
            return self.connection.send(method, url, body, headers, deadline, limit)
        except Exception as error:
            if type(error).__module__ != "google.auth.exceptions":
                raise
            message = f"google-auth could not refresh the session's credentials: {error}"
            transient = type(error).__name__ == "TransportError" or getattr(
                error, "retryable", False
            )
        if not transient:
            refusal = AuthenticationError(message, status_code=401)
            refusal.affects_all_requests = True
            raise refusal
        failure = TransportError(message, retryable=True)
        failure.unsent = True
        raise failure


def origin_of(url: str) -> str:
    address = urlsplit(url)
    return f"{address.scheme}://{address.netloc}".lower()


def key_in_environment(session: object) -> Secret | None:
    # A google-auth session has its own credentials, so a key in the environment is ignored.
    if hasattr(session, "credentials"):
        return None
    key = next(filter(None, (os.environ.get(name, "").strip() for name in _KEY_VARIABLES)), None)
    return None if key is None else checked_secret(key)


def find_base_url(base_url: str | None) -> str:
    if base_url is None:
        base_url = os.environ.get("GOOGLE_GEMINI_BASE_URL", "").strip() or _GOOGLE
    try:
        address = urlsplit(base_url.strip())
        is_valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except (ValueError, AttributeError):
        is_valid = False
    # The error does not quote the URL, which may hold a secret.
    if not is_valid or address.query or address.fragment or "@" in address.netloc:
        raise RequestError("base_url must be an http(s) URL with no user, query or fragment")
    versioned = re.search(r"/v\d+((alpha|beta)\d*)?(/|$)", address.path)
    return address.geturl().rstrip("/") + ("" if versioned else "/v1beta")
