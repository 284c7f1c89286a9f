"""The last minute's requests and tokens, counted in a storage of `limits`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from google_interactions import RequestError, StoreError, import_extra

if TYPE_CHECKING:
    from limits.storage import MemoryStorage, RedisStorage

_MINUTE = 60
_NO_LIMIT = 2**50  # Redis's Lua counts in floats, which hold this exactly.
_REDIS_SCHEMES = ("redis://", "rediss://", "redis+unix://")
_REDIS_TIMEOUT = 5


class Reservation(NamedTuple):
    tokens: int
    made: float


class Windows:
    def __init__(self, url: str, key: str) -> None:
        self._storage = _open(url)
        self._prefix = f"google-interactions/ratelimit/1/{key}"

    def take_request(self, limit: int) -> float:
        """Count a request and return 0, or else return the seconds until there is room."""
        key = f"{self._prefix}/requests/{limit}"
        with self._reaching_storage():
            if self._storage.acquire_entry(key, limit, _MINUTE):
                return 0
            oldest, _ = self._storage.get_moving_window(key, limit, _MINUTE)
        return max(oldest + _MINUTE - time.time(), 0.005)

    def reserve_tokens(self, tokens: int, limit: int) -> Reservation | None:
        """Count these tokens if there is room for them."""
        made = time.time()
        # What can never fit goes as soon as there is any room, and makes the rest wait.
        ceiling = limit if tokens <= limit else limit + tokens - 1
        return Reservation(tokens, made) if self._add_tokens(tokens, ceiling) else None

    def settle(self, reservation: Reservation, used: int) -> None:
        difference = used - reservation.tokens
        if difference > 0 or (difference < 0 and self._is_refundable(reservation)):
            self._add_tokens(difference, _NO_LIMIT)

    def _is_refundable(self, reservation: Reservation) -> bool:
        """A refund to a later window than its reservation's would make room that is not there."""
        with self._reaching_storage():
            *_, count, life = self._storage.get_sliding_window(f"{self._prefix}/tokens", _MINUTE)
        window_age = 2 * _MINUTE - life
        # The reservation may itself have opened the window, a moment after it was made.
        return count >= reservation.tokens and time.time() - reservation.made < window_age + 1

    def _add_tokens(self, tokens: int, ceiling: int) -> bool:
        key = f"{self._prefix}/tokens"
        with self._reaching_storage():
            return self._storage.acquire_sliding_window_entry(key, ceiling, _MINUTE, tokens)

    @contextmanager
    def _reaching_storage(self) -> Iterator[None]:
        try:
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
