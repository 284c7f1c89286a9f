"""The last minute's requests and tokens, counted in a storage of `limits`."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from google_interactions import RequestError, StoreError, import_extra

if TYPE_CHECKING:
    from limits.storage import MemoryStorage, RedisStorage

_PREFIX = "google-interactions/ratelimit/1"
_MINUTE = 60
_REDIS_SCHEMES = ("redis://", "rediss://", "redis+unix://")
_REDIS_TIMEOUT = 5


class Reservation(NamedTuple):
    key: str
    tokens: int
    second: int


class Windows:
    """Counts requests in a moving window, and tokens in one counter for each second.

    Neither window of the `limits` library suits tokens. The moving one keeps an entry for every
    token, and the sliding one assumes an even spread, so it lets twice the limit through after a
    burst.
    """

    def __init__(self, url: str) -> None:
        self._storage, self._in_memory = _open(url), url == "memory://"
        # Each process has its own lock, since a fork may copy a held one.
        self._locks: dict[int, threading.Lock] = {}

    def take_request(self, key: str, limit: int) -> float:
        """Count a request and return 0, or else return the seconds until there is room."""
        key = f"{_PREFIX}/{key}/requests/{limit}"
        with self._reaching_storage():
            if self._storage.acquire_entry(key, limit, _MINUTE):
                return 0
            oldest, _ = self._storage.get_moving_window(key, limit, _MINUTE)
        return max(oldest + _MINUTE - time.time(), 0.005)

    def reserve_tokens(self, key: str, tokens: int, limit: int) -> Reservation | None:
        """Count these tokens if there is room for them."""
        reservation = Reservation(key=key, tokens=tokens, second=int(time.time()))
        # The tokens are added before the check, so that of two racing processes one sees the other.
        self._add(key, reservation.second, tokens)
        # A request that is larger than the limit is allowed if it is alone in its minute.
        if self._last_minute(key) <= max(limit, tokens):
            return reservation
        self.settle(reservation, 0)
        return None

    def settle(self, reservation: Reservation, used: int) -> None:
        """Correct a reservation. Extra tokens count from now, and a refund is backdated."""
        if difference := used - reservation.tokens:
            second = int(time.time()) if difference > 0 else reservation.second
            self._add(reservation.key, second, difference)

    def _add(self, key: str, second: int, tokens: int) -> None:
        with self._reaching_storage():
            self._storage.incr(self._key(key, second), 2 * _MINUTE, tokens)

    def _last_minute(self, key: str) -> int:
        now = int(time.time())
        # The next second is included, since another process may already be counting in it.
        keys = [self._key(key, second) for second in range(now - _MINUTE, now + 2)]
        with self._reaching_storage():
            if self._in_memory:
                return sum(map(self._storage.get, keys))
            redis: Any = self._storage  # One round trip, for which `limits` has no method.
            counts = redis.get_connection().mget(map(redis.prefixed_key, keys))
        return sum(int(count or 0) for count in counts)

    def _key(self, key: str, second: int) -> str:
        return f"{_PREFIX}/{key}/tokens/{second}"

    @contextmanager
    def _reaching_storage(self) -> Iterator[None]:
        # In memory, reading a counter while another thread creates it would delete it.
        lock = self._locks.setdefault(os.getpid(), threading.Lock())
        try:
            with lock if self._in_memory else nullcontext():
                yield
        except self._storage.base_exceptions as error:
            raise StoreError(f"The rate limit's storage failed: {error}") from error


def _open(url: str) -> MemoryStorage | RedisStorage:
    import_extra("limits", "ratelimit")
    from limits.storage import MemoryStorage, RedisStorage

    if url == "memory://":
        return MemoryStorage()
    # The URL is never quoted back, since it may hold a password.
    if not isinstance(url, str) or not url.startswith(_REDIS_SCHEMES):
        raise RequestError(f"storage must be memory:// or start with {', '.join(_REDIS_SCHEMES)}")
    import_extra("redis", "redis")
    try:
        return RedisStorage(
            url, socket_timeout=_REDIS_TIMEOUT, socket_connect_timeout=_REDIS_TIMEOUT
        )
    except ValueError:
        raise RequestError("The rate limit's Redis URL is malformed") from None
