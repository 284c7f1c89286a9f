"""Prices for a budget, which needs a figure even where the list price is unknown."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal, InvalidOperation

from google_interactions import BudgetError, Charge, RequestError

from .counts import TOOLS_WITH_A_FEE
from .planned import PlannedRequest
from .pricing import price

_UNKNOWN_FEE = Decimal("0.035")  # The highest fee that Google lists for one use of a tool.
# Redis counts billionths of a dollar exactly up to nine times this amount.
_MOST_DOLLARS = 1_000_000

Dollars = Decimal | float | str


def checked_dollars(value: object, what: str) -> Decimal:
    try:
        if 0 <= (dollars := Decimal(str(value))) <= _MOST_DOLLARS:
            return dollars
    except InvalidOperation:
        pass
    raise RequestError(f"{what} must be a number from 0 to {_MOST_DOLLARS:,}, not {value!r}")


class Tariff:
    def __init__(self, rates: Mapping[str, tuple[Dollars, Dollars]]) -> None:
        self._rates: dict[str, list[Decimal]] = {}
        for model, pair in rates.items():
            if not (isinstance(pair, tuple | list) and len(pair) == 2):
                raise RequestError(f"The rates of {model} must be a pair: (input, output)")
            self._rates[model] = [checked_dollars(rate, f"A rate of {model}") for rate in pair]

    def quote(self, request: PlannedRequest, output_tokens: int) -> Decimal:
        """Return the price of plain tokens, or raise `BudgetError` if the model has none."""
        if rates := self._rates.get(request.model):
            return (request.input_tokens * rates[0] + output_tokens * rates[1]) / 1_000_000
        dollars, tier = request.price(output_tokens), request.service_tier
        if dollars is None:
            raise BudgetError(
                f"No price is known for {request.model}{f' on the {tier} tier' if tier else ''}, "
                "so a budget cannot count it. Upgrade genai-prices, or give the dollars for a "
                f"million tokens: Budget(..., rates={{{request.model!r}: (input, output)}})"
            )
        return dollars

    def bill(self, request: PlannedRequest, charge: Charge) -> Decimal:
        """Return what an attempt cost. A part that has no list price is estimated."""
        if charge.usage is None:
            return Decimal()
        if request.model not in self._rates and (listed := price(charge)) is not None:
            return listed
        fees = _UNKNOWN_FEE * sum(use.tool in TOOLS_WITH_A_FEE for use in charge.hosted)
        counted = replace(request, input_tokens=charge.usage.input_tokens)
        return fees + self.quote(counted, charge.usage.output_tokens)
