"""What is known about a request's cost before it is sent."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from google_interactions import Charge, Request, Usage, WireRequest, estimate_tokens

from .pricing import price


@dataclass(frozen=True, kw_only=True)
class PlannedRequest:
    """The facts that price a request. They are plain data, and so can go to another process."""

    model: str
    service_tier: str | None
    input_tokens: int
    """An estimate, as `estimate_tokens` makes it."""
    max_output_tokens: int | None

    @classmethod
    def of(cls, request: Request, wire: WireRequest) -> Self:
        """Describe an attempt, from the `request` and `wire` that `exchange_starting` gets."""
        return cls(
            model=request.model,
            service_tier=request.settings.get("service_tier"),
            input_tokens=estimate_tokens(wire.encoded),
            max_output_tokens=request.settings.get("max_output_tokens"),
        )

    def price(self, output_tokens: int) -> Decimal | None:
        """Return the list price in US dollars with `output_tokens`, or None if it is unknown."""
        usage = Usage(input_tokens=max(self.input_tokens, 1), output_tokens=output_tokens)
        return price(Charge(model=self.model, usage=usage, service_tier=self.service_tier))
