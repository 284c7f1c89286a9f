"""The two ways to send a request: through a session of our own, or through the caller's."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from .._json import Encoded
from .body import Body
from .internals import watch_session
from .watch import Watch

_POOL_SIZE = 128  # More threads than this still work, but do not all keep their connections.


class _RequestInPieces(requests.PreparedRequest):
    """A large JSON body goes to the socket in pieces. A mock that reads `body` still gets bytes."""

    def __init__(self, encoded: Encoded) -> None:
        super().__init__()
        del self.body
        self.encoded = encoded

    @cached_property
    def body(self) -> bytes:  # type: ignore[override]
        return self.encoded.data


class _Adapter(HTTPAdapter):
    def add_headers(self, request: Any, **kwargs: Any) -> None:
        """Swap in the body's pieces. `requests` calls this method just before it sends."""
        if isinstance(request, _RequestInPieces):
            vars(request)["body"] = request.encoded


class OwnSession(requests.Session):
    """Sends no cookies or `.netrc` credentials, and reads the proxy variables once for a host."""

    def __init__(self) -> None:
        super().__init__()
        self._adapter = _Adapter(pool_maxsize=_POOL_SIZE)
        self.mount("https://", self._adapter)
        self.mount("http://", self._adapter)
        watch_session(self, "https://")
        self._settings_by_origin: dict[tuple[str, str], dict[str, Any]] = {}

    def send_with_deadline(
        self, method: str, url: str, body: Body, headers: Mapping[str, str], watch: Watch
    ) -> requests.Response:
        request: requests.PreparedRequest
        if isinstance(body, Encoded) and len(body.pieces) > 1:
            request = _RequestInPieces(body)
        else:
            request = requests.PreparedRequest()
            request.body = body.data if isinstance(body, Encoded) else body
        request.method, request.url = method, _quote(url)
        request.headers = CaseInsensitiveDict(headers)
        if body or method not in ("GET", "HEAD"):
            request.headers["Content-Length"] = str(len(body or b""))
        settings = self._settings(url)
        return self.send(request, timeout=_timeout(watch), allow_redirects=False, **settings)

    def resolve_redirects(self, *args: Any, **kwargs: Any) -> Iterator[Any]:  # type: ignore[override]
        return iter(())  # Even when told not to follow one, requests would read all its body.

    def close(self) -> None:
        # urllib3 would leave a pool open for as long as any response refers to it.
        for manager in (self._adapter.poolmanager, *self._adapter.proxy_manager.values()):
            for key in manager.pools.keys():  # noqa: SIM118 (the container cannot be iterated)
                if pool := manager.pools.get(key):
                    pool.close()
        super().close()

    def _settings(self, url: str) -> dict[str, Any]:
        """Return what the proxy and certificate variables say of an address."""
        origin = urlsplit(url)[:2]
        if origin not in self._settings_by_origin:
            settings = dict(self.merge_environment_settings(url, {}, True, None, None))
            if settings["verify"] is True:
                settings["verify"] = os.environ.get("SSL_CERT_FILE") or True
            self._settings_by_origin[origin] = settings
        return self._settings_by_origin[origin]


def send_through(
    session: requests.Session,
    method: str,
    url: str,
    body: Body,
    headers: Mapping[str, str],
    watch: Watch,
) -> requests.Response:
    """Send through a caller's session. Its `request` is where google-auth adds credentials."""
    watch_session(session, url)
    hooks: Any = session.hooks.get("response") or ()
    try:
        return session.request(
            method,
            url,
            data=body.data if isinstance(body, Encoded) else body,  # Its auth may sign the bytes.
            headers=dict(headers),
            stream=True,
            timeout=_timeout(watch),
            allow_redirects=False,
            hooks={"response": [_drop_redirect, *([hooks] if callable(hooks) else hooks)]},
        )
    except requests.HTTPError as error:  # From a hook that calls raise_for_status.
        if error.response is None:
            raise
        return error.response


@lru_cache(maxsize=32)
def _quote(url: str) -> str | None:
    """Return an address as `requests` would send it."""
    request = requests.PreparedRequest()
    request.prepare_url(url, None)
    return request.url


def _timeout(watch: Watch) -> tuple[float, float]:
    """Return the limits for connecting and for each read, on a connection that has no `Watch`."""
    return watch.seconds_to_connect(), watch.deadline.remaining()


def _drop_redirect(response: requests.Response, **_: object) -> None:
    if response.is_redirect:  # requests would read all its body, and parse its address.
        response.close()
        del response.headers["location"]
