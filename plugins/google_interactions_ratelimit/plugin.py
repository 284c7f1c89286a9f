"""Waits before each attempt, and settles the count after it."""

import re
from typing import Any
from weakref import WeakKeyDictionary

from google_interactions import (
    APIError,
    Deadline,
    DeadlineError,
    Reply,
    RequestError,
    WireRequest,
    hookimpl,
)

from .line import Line
from .windows import Reservation, Windows

_POLL_SECONDS = 0.05
_BYTES_PER_TOKEN = 4
_BYTES_PER_BLOB = 4000  # The size of a file or a signature says little about its tokens.
_BLOB = re.compile(rb'"[A-Za-z0-9+/=_-]{%d,}+"' % _BYTES_PER_BLOB)


class RateLimit:
    """Give it to `Client(plugins=[...])`. Every HTTP attempt counts, retries too.

    Clients share a budget if they share this object, or a Redis `storage`, a `key` and limits.
    """

    def __init__(
        self,
        requests_per_minute: int | None = None,
        tokens_per_minute: int | None = None,
        *,
        storage: str = "memory://",
        key: str = "default",
    ) -> None:
        if requests_per_minute is None and tokens_per_minute is None:
            raise RequestError("RateLimit needs requests_per_minute, tokens_per_minute or both")
        for unit, limit in (("requests", requests_per_minute), ("tokens", tokens_per_minute)):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise RequestError(f"{unit}_per_minute must be a whole number, at least 1")
        if not isinstance(key, str) or not key:
            raise RequestError("A rate limit's key must be a non-empty string")
        self._requests, self._tokens = requests_per_minute, tokens_per_minute
        self._windows = Windows(storage, key)
        self._reserved: WeakKeyDictionary[WireRequest, Reservation] = WeakKeyDictionary()
        self._line = Line()

    @hookimpl
    def exchange_starting(self, wire: WireRequest, deadline: Deadline) -> None:
        tokens = _estimate_tokens(wire.body) if self._tokens else 0
        try:
            with self._line.turn(deadline):
                while wait := self._take_room(wire, tokens):
                    deadline.sleep(wait)
        except BaseException as error:
            self._settle(wire, 0)
            if isinstance(error, DeadlineError):
                raise DeadlineError(f"The rate limit held the request back. {error}") from None
            raise

    @hookimpl
    def exchange_finished(
        self, wire: WireRequest, reply: Reply[Any] | None, error: BaseException | None
    ) -> None:
        if reply and reply.usage:
            self._settle(wire, reply.usage.total_tokens)
        elif isinstance(error, APIError) and error.status_code != 200:
            self._settle(wire, 0)
        else:  # The service may have done the work, so the estimate stands.
            self._reserved.pop(wire, None)

    def _take_room(self, wire: WireRequest, tokens: int) -> float:
        """Return 0, or the seconds to wait. Both limits count the request when it goes."""
        if self._tokens:
            reservation = self._windows.reserve_tokens(tokens, self._tokens)
            if reservation is None:
                return _POLL_SECONDS  # Another call may settle at any moment.
            self._reserved[wire] = reservation
        if self._requests and (wait := self._windows.take_request(self._requests)):
            self._settle(wire, 0)
            return wait
        return 0

    def _settle(self, wire: WireRequest, used: int) -> None:
        if reservation := self._reserved.pop(wire, None):
            self._windows.settle(reservation, used)


def _estimate_tokens(body: bytes) -> int:
    excess = sum(blob.end() - blob.start() - _BYTES_PER_BLOB for blob in _BLOB.finditer(body))
    return (len(body) - excess) // _BYTES_PER_TOKEN
