"""Reserves money before each attempt, and settles after it."""

import json
import math
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any
from weakref import WeakKeyDictionary

from google_interactions import (
    BudgetError,
    Charge,
    ContextKey,
    Deadline,
    Request,
    RequestError,
    WireRequest,
    estimate_tokens,
    hookimpl,
    import_extra,
)

from .ledgers import Account, Hold, open_ledger
from .periods import Periods
from .tariff import Dollars, Tariff, checked_dollars

_UNITS_PER_DOLLAR = 10**9
_LONGEST_OUTPUT = 65_536  # Tokens.
_RECENT_ATTEMPTS = 100
_POLL_SECONDS = 0.05


class Budget:
    """A limit on spending. Give it to `Client(plugins=[...])`.

    An attempt that does not fit raises `BudgetError` and is not sent.

    Args:
        dollars: The limit in US dollars, at list prices, for each key and period.
        per: When the budget starts again: `"minute"`, `"hour"`, `"day"`, `"week"` or `"month"` of
            the UTC calendar, a `timedelta`, or seconds. With None, it never does.
        key: Gives each tenant a budget. It is the name of an item or attribute of the call's
            `context`, or a function of the context. Calls without a key share one budget.
        storage: A Redis URL, to share the budget between processes. The default is memory.
        name: Keeps budgets apart that have the same storage, `per` and `key`.
        rates: For a model without a list price, the dollars for a million input tokens and for a
            million output tokens, such as `{"my-model": (0.5, 3)}`.
        wait: The most seconds that an attempt waits while others have reserved all that is left.

    Raises:
        RequestError: An argument is wrong.
        PluginError: The extra `cost` or `redis` is needed and not installed.
    """

    def __init__(
        self,
        dollars: Dollars,
        per: str | float | timedelta | None = None,
        key: str | Callable[[Any], object] | None = None,
        storage: str | None = None,
        *,
        name: str = "default",
        rates: Mapping[str, tuple[Dollars, Dollars]] | None = None,
        wait: float = 30,
    ) -> None:
        import_extra("genai_prices", "cost")
        if not (isinstance(wait, int | float) and wait >= 0):
            raise RequestError(f"wait must be seconds, 0 or more, not {wait!r}")
        self._limit = _to_units(checked_dollars(dollars, "A budget's dollars"))
        self._periods, self._key = Periods(per), ContextKey(key)
        self._ledger, self._tariff = open_ledger(storage), Tariff(rates or {})
        self._name, self._wait, self._has_keys = str(name), wait, key is not None
        self._reserved: WeakKeyDictionary[WireRequest, tuple[Account, Hold]] = WeakKeyDictionary()
        self._recent_costs: dict[str, deque[int]] = {}

    def spent(self, key: object = None) -> Decimal:
        """Return the dollars that a key has spent in this period, without attempts in flight.

        Raises:
            StoreError: Redis failed.
        """
        return _to_dollars(self._ledger.reserve(self._account(key), None, 0).spent)

    def remaining(self, key: object = None) -> Decimal:
        """Return the limit less `spent(key)`, or zero if the limit was passed."""
        return max(_to_dollars(self._limit) - self.spent(key), Decimal())

    def add(self, dollars: Dollars, key: object = None) -> None:
        """Count dollars that a key spent elsewhere, such as in an earlier run of the program.

        Raises:
            RequestError: The amount is negative or not a number.
            StoreError: Redis failed.
        """
        amount = _to_units(checked_dollars(dollars, "The dollars to add"))
        self._ledger.settle(self._account(key), "", amount)

    @hookimpl
    def exchange_starting(self, request: Request, wire: WireRequest, deadline: Deadline) -> None:
        key = self._key.of(request.context)
        needed, amount = self._estimate(request, wire)
        hold = Hold(
            id=os.urandom(8).hex(), amount=amount, expires=time.time() + deadline.remaining()
        )
        give_up = time.monotonic() + min(self._wait, deadline.remaining() - 2 * _POLL_SECONDS)
        while True:
            account = self._account(key)
            spent, held = self._ledger.reserve(account, hold, self._limit - needed)
            if spent + held + needed <= self._limit:
                self._reserved[wire] = account, hold
                return
            if spent + needed > self._limit:
                raise self._refusal(needed, spent, 0)
            if time.monotonic() >= give_up:
                raise self._refusal(needed, spent, held)
            deadline.sleep(_POLL_SECONDS)

    @hookimpl
    def exchange_finished(self, request: Request, wire: WireRequest, charge: Charge) -> None:
        if reserved := self._reserved.pop(wire, None):
            account, hold = reserved
            cost = _to_units(self._tariff.bill(request, charge))
            if cost and not charge.estimated:
                recent = self._recent_costs.setdefault(
                    request.model, deque(maxlen=_RECENT_ATTEMPTS)
                )
                recent.append(cost)
            self._ledger.settle(account, hold.id, cost)

    def _estimate(self, request: Request, wire: WireRequest) -> tuple[int, int]:
        """Return what must be left for an attempt to go, and what it reserves while it runs."""
        input_tokens = estimate_tokens(wire.body)
        output_limit = request.settings.get("max_output_tokens")
        needed = _to_units(self._tariff.quote(request, input_tokens, output_limit or 0))
        if recent := self._recent_costs.get(request.model):
            return needed, max(needed, *recent.copy())
        longest = self._tariff.quote(request, input_tokens, output_limit or _LONGEST_OUTPUT)
        return needed, _to_units(longest)

    def _account(self, key: object) -> Account:
        name = json.dumps([self._name, self._key.name, None if key is None else str(key)])
        return Account(name=name, period=self._periods.current())

    def _refusal(self, needed: int, spent: int, held: int) -> BudgetError:
        reserved = f", calls in flight have reserved ${_to_dollars(held):f}" if held else ""
        error = BudgetError(
            f"The budget of ${_to_dollars(self._limit):f} has no room: ${_to_dollars(spent):f} is "
            f"spent{reserved}, and this request needs ${_to_dollars(needed):f}"
        )
        error.affects_all_requests = not self._has_keys
        return error


def _to_units(dollars: Decimal) -> int:
    return math.ceil(dollars * _UNITS_PER_DOLLAR)


def _to_dollars(units: int) -> Decimal:
    return Decimal(units) / _UNITS_PER_DOLLAR
