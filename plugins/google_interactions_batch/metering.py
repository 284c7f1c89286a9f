"""Connects the client's meter to the account of the row that is being answered.

Each HTTP attempt must get permission from the account before it is sent, and reports its bill
afterwards. Both are plain data, so that the account can be in another process.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, Self
from weakref import WeakKeyDictionary

from google_interactions import (
    Charge,
    Deadline,
    DeadlineError,
    Reply,
    Request,
    WireRequest,
    hookimpl,
)
from google_interactions_cost import PlannedRequest, price

_COUNTERS = ("input", "output", "total", "thought", "tool_use", "cached")
_POLL_SECONDS = 0.02
_LONGEST_OUTPUT = 65_536  # Tokens.


@dataclass(frozen=True)
class Bill:
    """What one attempt used."""

    usage: dict[str, int | None] | None
    cost: str | None
    """US dollars as a decimal string, or None if the price is unknown."""
    lost: bool
    """Whether the attempt ended without a whole reply, so that the figures are estimates."""

    @classmethod
    def for_unreported(cls, planned: PlannedRequest) -> Self:
        """Return the bill of an attempt whose process died before it could report."""
        cost = planned.price(output_tokens=planned.max_output_tokens or 0)
        return cls(usage=None, cost=None if cost is None else f"{cost:f}", lost=True)


class AttemptAccount(Protocol):
    def try_begin(self, planned: PlannedRequest) -> int | None:
        """Return a number for the attempt, or None if it must wait. Raise to refuse it."""

    def end(self, number: int, bill: Bill) -> None: ...


current_account: ContextVar[AttemptAccount | None] = ContextVar("current_account", default=None)


@contextmanager
def charging_to(account: AttemptAccount) -> Iterator[None]:
    """Charge the attempts that a batch makes on this thread to `account`."""
    token = current_account.set(account)
    try:
        yield
    finally:
        current_account.reset(token)


class BatchMeter:
    """The plugin that a batch adds to its model."""

    def __init__(self) -> None:
        self._begun: WeakKeyDictionary[WireRequest, tuple[AttemptAccount, int, PlannedRequest]] = (
            WeakKeyDictionary()
        )

    # This hook runs last, so that an attempt is not recorded while a rate limit still holds it.
    @hookimpl(trylast=True)
    def exchange_starting(self, request: Request, wire: WireRequest, deadline: Deadline) -> None:
        if (account := current_account.get()) is None:
            return
        planned = PlannedRequest.of(request, wire)
        while (number := account.try_begin(planned)) is None:
            deadline.sleep(_POLL_SECONDS)
        self._begun[wire] = account, number, planned

    @hookimpl
    def exchange_finished(
        self,
        wire: WireRequest,
        reply: Reply[Any] | None,
        error: BaseException | None,
        charge: Charge,
    ) -> None:
        if begun := self._begun.pop(wire, None):
            account, number, planned = begun
            account.end(number, _bill(planned, charge, reply, error))


def _bill(
    planned: PlannedRequest, charge: Charge, reply: Reply[Any] | None, error: BaseException | None
) -> Bill:
    if reply is not None and charge.estimated:
        # Without reported usage, the thinking tokens are unknown, so the cost cannot be estimated.
        return Bill(usage=None, cost=None, lost=False)
    usage, cost = charge.usage, price(charge)
    if charge.estimated:
        # The service may have kept generating after the connection ended. A request that timed out
        # was a long one, so the prices of the other requests say nothing about it.
        timed_out = isinstance(error, DeadlineError)
        if unseen := planned.max_output_tokens or (_LONGEST_OUTPUT if timed_out else 0):
            cost = max(filter(None, [cost, planned.price(output_tokens=unseen)]), default=None)
    return Bill(
        usage={f"{x}_tokens": getattr(usage, f"{x}_tokens") for x in _COUNTERS} if usage else None,
        cost=None if cost is None else f"{cost:f}",
        lost=charge.estimated,
    )
