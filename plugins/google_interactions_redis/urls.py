"""From a URL to a client with time limits, whose pool the process shares."""

from functools import lru_cache
from urllib.parse import urlsplit

from redis import BlockingConnectionPool, Redis
from redis.connection import parse_url

from google_interactions import StoreError

_LIMITS = {"socket_connect_timeout": 5, "socket_timeout": 5, "timeout": 10}


@lru_cache
def open_url(url: str) -> tuple[Redis, float | None, str | None]:
    """Return the client, and the `ttl` and `namespace` that the URL's query may give."""
    try:
        # An unescaped symbol splits a password, and errors would then quote its pieces.
        if "@" in "".join(urlsplit(url)[2:]):
            raise ValueError
        settings = parse_url(url)  # type: ignore[no-untyped-call]
        ttl = float(settings.pop("ttl")) if "ttl" in settings else None
        namespace = settings.pop("namespace", None)
        pool = BlockingConnectionPool(**_LIMITS | settings)  # type: ignore[no-untyped-call]
        return Redis(connection_pool=pool), ttl, namespace
    except ValueError:
        pass
    raise StoreError(
        "The Redis URL is malformed. Its form is redis://:password@host:6379/0?ttl=3600, with the "
        "password's symbols percent-encoded"
    )
