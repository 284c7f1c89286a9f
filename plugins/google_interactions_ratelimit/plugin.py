"""Waits before each attempt, and settles the count after it."""

import json
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from google_interactions import (
    Charge,
    ContextKey,
    Deadline,
    DeadlineError,
    Request,
    RequestError,
    WireRequest,
    estimate_tokens,
    hookimpl,
)

from .queues import FifoQueues
from .windows import Reservation, Windows

_POLL_SECONDS = 0.05


class RateLimit:
    """A plugin that delays requests to keep within a rate. Every HTTP attempt counts, retries too.

    Give it to `Client(plugins=[...])`.

    Args:
        requests_per_minute: The most attempts in any 60 seconds.
        tokens_per_minute: The most input tokens in any 60 seconds.
        storage: A Redis URL, to share the limit with every process that has the same `key` and
            limits. The default is this object's memory.
        key: Gives each tenant a limit. It is the name of an item or attribute of the call's
            `context`, or a function of the context. Calls without a key share one limit.

    Raises:
        RequestError: An argument is wrong.
        PluginError: The extra `ratelimit` or `redis` is needed and not installed.
    """

    def __init__(
        self,
        requests_per_minute: int | None = None,
        tokens_per_minute: int | None = None,
        *,
        storage: str | None = None,
        key: str | Callable[[Any], object] | None = None,
    ) -> None:
        if requests_per_minute is None and tokens_per_minute is None:
            raise RequestError("RateLimit needs requests_per_minute, tokens_per_minute or both")
        for unit, limit in (("requests", requests_per_minute), ("tokens", tokens_per_minute)):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise RequestError(f"{unit}_per_minute must be a whole number, at least 1")
        self._requests, self._tokens = requests_per_minute, tokens_per_minute
        self._key, self._windows, self._queues = (
            ContextKey(key),
            Windows("memory://" if storage is None else storage),
            FifoQueues(),
        )
        self._reserved: WeakKeyDictionary[WireRequest, Reservation] = WeakKeyDictionary()

    @hookimpl
    def exchange_starting(self, request: Request, wire: WireRequest, deadline: Deadline) -> None:
        tenant = self._key.of(request.context)
        key = self._key.name if tenant is None else f"{self._key.name}/{json.dumps(tenant)}"
        tokens = estimate_tokens(wire.encoded) if self._tokens else 0
        try:
            with self._queues.at_front(key, deadline):
                while wait := self._take_room(key, wire, tokens):
                    with deadline.waiting("rate_limit"):
                        deadline.sleep(wait)
        except BaseException as error:
            self._settle(wire, 0)
            if isinstance(error, DeadlineError):
                raise DeadlineError(f"The rate limit held the request back. {error}") from None
            raise

    @hookimpl
    def exchange_finished(self, wire: WireRequest, charge: Charge) -> None:
        self._settle(wire, charge.usage.input_tokens if charge.usage else 0)

    def _take_room(self, key: str, wire: WireRequest, tokens: int) -> float:
        """Count the request against both limits and return 0, or else the seconds to wait."""
        if self._tokens:
            reservation = self._windows.reserve_tokens(key, tokens, self._tokens)
            if reservation is None:
                return _POLL_SECONDS  # Another call may settle at any moment.
            self._reserved[wire] = reservation
        if self._requests and (wait := self._windows.take_request(key, self._requests)):
            self._settle(wire, 0)
            return wait
        return 0

    def _settle(self, wire: WireRequest, used: int) -> None:
        if reservation := self._reserved.pop(wire, None):
            self._windows.settle(reservation, used)
