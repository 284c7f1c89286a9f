"""Posts bytes through a `requests` session: ours, or the caller's."""

import os
import sys
from collections.abc import Mapping
from typing import IO, Any

import requests
from requests.structures import CaseInsensitiveDict
from urllib3 import Timeout

from .._errors import RequestError, TransportError
from .body import FileBody
from .deadline import Deadline
from .response import NETWORK_ERRORS, Response, explain
from .session import WatchedSession
from .sockets import CONNECT_SECONDS, Watch, current_watch


class Connection:
    """Shared by threads and greenlets. A forked child gets sockets of its own."""

    def __init__(self, session: requests.Session | None) -> None:
        self._given = session
        # A parent's stays here unused, since closing it takes locks that a fork may have frozen.
        self._sessions: dict[int, requests.Session] = {}
        self._routes: dict[str, tuple[str | None, dict[str, Any]]] = {}

    def send(
        self,
        method: str,
        url: str,
        body: bytes | IO[bytes] | None,
        headers: Mapping[str, str],
        deadline: Deadline,
        max_bytes: int,
    ) -> Response:
        """Send a request and wait for its response's headers. A file goes from its position."""
        content = (body if body is None or isinstance(body, bytes) else FileBody(body)) or None
        watch = Watch(deadline)
        token, callers = current_watch.set(watch), sys.exception()
        try:
            left = deadline.remaining()
            if self._given is None:
                return Response(self._send(method, url, content, headers, left), watch, max_bytes)
            watch.sent = True
            return Response(
                _request(self._given, method, url, content, headers, left), watch, max_bytes
            )
        except RequestError:
            raise
        except (*NETWORK_ERRORS, TransportError) as error:
            failure = explain(error, deadline, callers)
            if isinstance(failure, TransportError):
                failure.unsent = not watch.sent
        finally:
            current_watch.reset(token)
        raise failure  # Out here, it is not chained to an exception that holds the key.

    def close(self) -> None:
        if session := self._sessions.pop(os.getpid(), None):
            session.close()

    def _send(
        self, method: str, url: str, body: Any, headers: Mapping[str, str], left: float
    ) -> requests.Response:
        pid = os.getpid()
        session = self._sessions.get(pid) or self._sessions.setdefault(pid, WatchedSession())
        if url not in self._routes:
            self._routes[url] = _route(session, url)
        # Prepared by hand, which leaves out .netrc and cookies, and most of a short call's cost.
        request = requests.PreparedRequest()
        request.url, settings = self._routes[url]
        request.method, request.body = method, body
        request.headers = CaseInsensitiveDict(headers)
        request.prepare_content_length(body)
        timeout = Timeout(connect=min(left, CONNECT_SECONDS), read=left)  # For a SOCKS proxy.
        return session.send(request, timeout=timeout, allow_redirects=False, **settings)


def _request(
    session: requests.Session,
    method: str,
    url: str,
    body: Any,
    headers: Mapping[str, str],
    left: float,
) -> requests.Response:
    """Use `request`, not `send`: that is where google-auth adds its credentials."""
    hooks: Any = session.hooks.get("response") or ()
    try:
        return session.request(
            method,
            url,
            data=body,
            headers=dict(headers),
            stream=True,
            timeout=(min(left, CONNECT_SECONDS), left),
            allow_redirects=False,
            hooks={"response": [_drop_redirect, *([hooks] if callable(hooks) else hooks)]},
        )
    except requests.HTTPError as error:  # From a hook that calls raise_for_status.
        if error.response is None:
            raise
        return error.response


def _route(session: requests.Session, url: str) -> tuple[str | None, dict[str, Any]]:
    """Read the proxy and certificate variables for an address."""
    request = requests.PreparedRequest()
    request.prepare_url(url, None)
    settings = dict(session.merge_environment_settings(url, {}, True, None, None))
    if settings["verify"] is True:
        settings["verify"] = os.environ.get("SSL_CERT_FILE") or True
    return request.url, settings


def _drop_redirect(response: requests.Response, **_: object) -> None:
    if response.is_redirect:  # requests would read all its body, and parse its address.
        response.close()
        del response.headers["location"]
