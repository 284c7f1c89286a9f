"""Reserves money before each attempt, and settles after it."""

import json
import math
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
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
    hookimpl,
    import_extra,
)

from .ledgers import Account, Hold, open_ledger
from .periods import Periods
from .planned import PlannedRequest
from .tariff import Dollars, Tariff, checked_dollars

_UNITS_PER_DOLLAR = 10**9
_LONGEST_OUTPUT = 65_536  # Tokens.
_LONG_OUTPUT = 4096
_RECENT_ATTEMPTS = 100
_POLL_SECONDS = 0.05


@dataclass(frozen=True, kw_only=True)
class BudgetReservation:
    """The money that `Budget.try_reserve` has set aside for one request."""

    planned: PlannedRequest
    account: Account
    hold: Hold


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
        self._reserved: WeakKeyDictionary[WireRequest, BudgetReservation] = WeakKeyDictionary()
        self._recent_costs: dict[str, deque[int]] = {}

    def spent(self, key: object = None) -> Decimal:
        """Return the dollars spent in this period, not counting attempts in flight.

        Args:
            key: The tenant.

        Raises:
            StoreError: Redis failed.
        """
        return _to_dollars(self._ledger.reserve(self._account(key), None, 0).spent)

    def remaining(self, key: object = None) -> Decimal:
        """Return the limit minus `spent` for the tenant `key`, or zero if the limit was passed.

        Raises:
            StoreError: Redis failed.
        """
        return max(_to_dollars(self._limit) - self.spent(key), Decimal())

    def add(self, dollars: Dollars, key: object = None) -> None:
        """Count money that was spent elsewhere, such as in an earlier run of the program.

        Args:
            dollars: The amount.
            key: The tenant.

        Raises:
            RequestError: The amount is negative or not a number.
            StoreError: Redis failed.
        """
        amount = _to_units(checked_dollars(dollars, "The dollars to add"))
        self._ledger.settle(self._account(key), "", amount)

    def try_reserve(
        self, planned: PlannedRequest, *, seconds: float, key: object = None
    ) -> BudgetReservation | None:
        """Reserve money for a request that is sent elsewhere, such as by another process.

        A client that has the budget as a plugin does this, and `settle`, by itself.

        Args:
            planned: The request.
            seconds: How long it may take. If it is not settled by then, it counts as spent.
            key: The tenant.

        Returns:
            What to give to `settle`, or None while other requests have reserved all that is left.

        Raises:
            BudgetError: The request does not fit, or its model has no price.
            StoreError: Redis failed.
        """
        needed, amount = self._estimate(planned)
        account = self._account(key)
        hold = Hold(id=os.urandom(8).hex(), amount=amount, expires=time.time() + seconds)
        spent, held = self._ledger.reserve(account, hold, self._limit - needed)
        self._require_room(spent, needed)
        if spent + held + needed > self._limit:
            return None
        return BudgetReservation(planned=planned, account=account, hold=hold)

    def settle(self, reservation: BudgetReservation, dollars: Decimal, *, estimated: bool) -> None:
        """Replace a reservation with what its request cost.

        Args:
            reservation: The result of `try_reserve`.
            dollars: The cost.
            estimated: Whether the cost is an estimate. Only real costs size later reservations.

        Raises:
            StoreError: Redis failed.
        """
        cost, model = _to_units(dollars), reservation.planned.model
        if cost and not estimated:
            self._recent_costs.setdefault(model, deque(maxlen=_RECENT_ATTEMPTS)).append(cost)
        self._ledger.settle(reservation.account, reservation.hold.id, cost)

    @hookimpl(specname="exchange_starting", tryfirst=True)
    def _refuse_early(self, request: Request, wire: WireRequest) -> None:
        """Refuse before other plugins act, so that the attempt takes no room in a rate limit."""
        account = self._account(self._key.of(request.context))
        spent, _ = self._ledger.reserve(account, None, 0)
        self._require_room(spent, self._least_cost(PlannedRequest.of(request, wire)))

    @hookimpl
    def exchange_starting(self, request: Request, wire: WireRequest, deadline: Deadline) -> None:
        planned, key = PlannedRequest.of(request, wire), self._key.of(request.context)
        give_up = time.monotonic() + min(self._wait, deadline.remaining() - 2 * _POLL_SECONDS)
        while not (reservation := self.try_reserve(planned, seconds=deadline.remaining(), key=key)):
            if time.monotonic() >= give_up:
                raise self._refusal("calls in flight have reserved all that is left")
            deadline.sleep(_POLL_SECONDS)
        self._reserved[wire] = reservation

    @hookimpl
    def exchange_finished(self, wire: WireRequest, charge: Charge) -> None:
        if reservation := self._reserved.pop(wire, None):
            cost = self._tariff.bill(reservation.planned, charge)
            self.settle(reservation, cost, estimated=charge.estimated)

    def _estimate(self, planned: PlannedRequest) -> tuple[int, int]:
        """Return the amount that must remain for an attempt to start, and the amount to reserve."""
        needed = self._least_cost(planned)
        recent = self._recent_costs.get(planned.model, deque()).copy()
        # A few short answers say little about the next, so the allowance shrinks only gradually.
        allowance = max(_LONGEST_OUTPUT // (len(recent) + 1), _LONG_OUTPUT)
        output_tokens = planned.max_output_tokens or allowance
        return needed, max([_to_units(self._tariff.quote(planned, output_tokens)), *recent])

    def _account(self, key: object) -> Account:
        name = json.dumps([self._name, self._key.name, None if key is None else str(key)])
        return Account(name=name, period=self._periods.current())

    def _least_cost(self, planned: PlannedRequest) -> int:
        return _to_units(self._tariff.quote(planned, planned.max_output_tokens or 0))

    def _require_room(self, spent: int, needed: int) -> None:
        if spent + needed > self._limit:
            error = self._refusal(
                f"${_to_dollars(spent):f} is spent, and this request needs ${_to_dollars(needed):f}"
            )
            error.affects_all_requests = not self._has_keys
            raise error

    def _refusal(self, reason: str) -> BudgetError:
        return BudgetError(f"The budget of ${_to_dollars(self._limit):f} has no room: {reason}")


def _to_units(dollars: Decimal) -> int:
    return math.ceil(dollars * _UNITS_PER_DOLLAR)


def _to_dollars(units: int) -> Decimal:
    return Decimal(units) / _UNITS_PER_DOLLAR
