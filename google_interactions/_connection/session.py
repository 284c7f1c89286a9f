"""Our own `requests` session, on the watched sockets."""

from collections.abc import Iterator
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

from .sockets import WatchedHTTP, WatchedHTTPS

_POOL_SIZE = 128  # More threads than this still work, but do not all keep their connections.
_WATCHED: dict[type, type] = {HTTPConnection: WatchedHTTP, HTTPSConnection: WatchedHTTPS}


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
