"""Adds up the bills of a directory, or of one row."""

from collections import Counter
from decimal import Decimal

from .logs import Record
from .metering import Bill


class Spending:
    def __init__(self) -> None:
        self.tokens: Counter[str] = Counter()
        self.cost: Decimal | None = Decimal()
        """The price of the complete replies, or None if the price of any is unknown."""
        self.lost_requests = 0
        """Attempts that ended without a whole reply. Google may have billed them."""
        self.lost_cost = Decimal()
        """What the cap counts for the lost requests, whose output may never have been seen."""
        self.costliest_request = Decimal()
        self._counter_names: dict[str, None] = {}
        self._lost_estimates: Counter[Decimal] = Counter()

    def add(self, bill: Bill) -> None:
        if bill.lost:
            self.lost_requests += 1
            self._lost_estimates[Decimal(bill.cost or 0)] += 1
            self.lost_cost += max(Decimal(bill.cost or 0), self.costliest_request)
            return
        if bill.usage:
            self._counter_names.update(dict.fromkeys(bill.usage))
            self.tokens.update({name: n for name, n in bill.usage.items() if n is not None})
        if bill.cost is None:
            self.cost = None
        elif self.cost is not None:
            self.cost += (cost := Decimal(bill.cost))
            if cost > self.costliest_request:
                self.costliest_request = cost
                counted = (n * max(each, cost) for each, n in self._lost_estimates.items())
                self.lost_cost = sum(counted, Decimal())

    def as_fields(self) -> Record:
        """Return the totals as they appear in a row's record."""
        return {
            "usage": {name: self.tokens.get(name) for name in self._counter_names} or None,
            "cost": None if self.cost is None else f"{self.cost:f}",
            "lost_requests": self.lost_requests,
        }
