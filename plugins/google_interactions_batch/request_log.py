"""The log of every HTTP attempt, and the spending cap that each must pass.

An attempt is logged before it is sent, so a killed process or a lost worker cannot hide its cost.
"""

import threading
from collections.abc import Iterable
from decimal import Decimal
from typing import BinaryIO

from google_interactions import BudgetError, ClosedError
from google_interactions_cost import Budget, BudgetReservation, PlannedRequest, is_priced

from .logs import Record, append
from .metering import Bill
from .spending import Spending

UNKNOWN_PRICE = "A reply's price is unknown, so the spending cap cannot be kept"
_UNTIL_SETTLED = 1e9  # Seconds. The budget ends with the run, so no reservation need expire.


def add_up(entries: Iterable[Record]) -> tuple[Spending, int]:
    """Return the spending in a log, and the highest attempt number in it."""
    spending, highest = Spending(), 0
    unended: dict[int, PlannedRequest] = {}
    for entry in entries:
        highest = max(highest, entry["attempt"])
        if "planned" in entry:
            unended[entry["attempt"]] = PlannedRequest(**entry["planned"])
        else:
            unended.pop(entry["attempt"], None)
            spending.add(Bill(**entry["bill"]))
    for planned in unended.values():  # They were in flight when a run was killed.
        spending.add(Bill.for_unreported(planned))
    return spending, highest


class RequestLog:
    """Logs each HTTP attempt, and enforces the spending cap. Threads may share it."""

    def __init__(
        self, log: BinaryIO, spending: Spending, last_number: int, max_cost: Decimal | None
    ) -> None:
        self._log, self._spending, self._last_number = log, spending, last_number
        self._lock = threading.Lock()
        self._reservations: dict[int, BudgetReservation] = {}
        self._closed = False
        self._budget = None if max_cost is None else Budget(max_cost)
        if self._budget:
            self._budget.add((spending.cost or 0) + spending.lost_cost)

    def try_begin(self, id: str, planned: PlannedRequest) -> int | None:
        with self._lock:
            if self._closed:
                raise ClosedError("The run has ended")
            number = self._last_number + 1
            if self._budget:
                if (reservation := self._try_reserve(self._budget, planned)) is None:
                    return None
                self._reservations[number] = reservation
            self._last_number = number
            append(self._log, {"attempt": number, "id": id, "planned": vars(planned)})
            return number

    def end(self, number: int, bill: Bill) -> None:
        with self._lock:
            if self._closed:
                return
            lost_before = self._spending.lost_cost
            self._spending.add(bill)
            if self._budget:
                cost = Decimal(0 if bill.lost else bill.cost or 0)
                self._budget.settle(self._reservations.pop(number), cost, estimated=bill.lost)
                # A new highest price also raises what the earlier lost requests count for.
                self._budget.add(self._spending.lost_cost - lost_before)
            append(self._log, {"attempt": number, "bill": vars(bill)})

    def close(self) -> None:
        """Refuse the attempts of threads that outlive the run."""
        with self._lock:
            self._closed = True

    def _try_reserve(self, budget: Budget, planned: PlannedRequest) -> BudgetReservation | None:
        if self._spending.cost is None:
            raise BudgetError(UNKNOWN_PRICE)
        if not is_priced(planned.model, planned.service_tier):  # A fallback may have chosen it.
            raise BudgetError(
                f"The price of {planned.model} is unknown, so the spending cap cannot be kept"
            )
        try:
            return budget.try_reserve(planned, seconds=_UNTIL_SETTLED)
        except BudgetError as error:
            raise BudgetError(f"Another request could pass the spending cap. {error}") from None


class RowAccount:
    """The attempts for one sending of one row."""

    def __init__(self, request_log: RequestLog, id: str) -> None:
        self._request_log, self._id = request_log, id
        self.spending = Spending()

    def try_begin(self, planned: PlannedRequest) -> int | None:
        return self._request_log.try_begin(self._id, planned)

    def end(self, number: int, bill: Bill) -> None:
        self.spending.add(bill)
        self._request_log.end(number, bill)
