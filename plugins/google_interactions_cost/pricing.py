"""Finds a model's rates and applies them."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Protocol

from google_interactions import Charge, HostedUse, Reply, Usage, import_extra

from .counts import has_other_fees, search_count, token_counts

if TYPE_CHECKING:
    from collections.abc import Sequence

    from genai_prices.types import ModelPrice

# The library bills these as text, or not at all, if the model has no rate for them.
_RATE_NEEDED = {
    "web_searches": "web_searches_kcount",
    "output_image_tokens": "output_image_mtok",
    "output_video_tokens": "output_video_mtok",
}


class Billable(Protocol):
    """What `price` reads. A `Reply` and a `Charge` both have it."""

    @property
    def model(self) -> str:
        """The name of the model that answered."""

    @property
    def service_tier(self) -> str | None:
        """The tier that served the request, or None for the standard one."""

    @property
    def usage(self) -> Usage | None:
        """The tokens used, or None if none were reported."""

    @property
    def hosted(self) -> Sequence[HostedUse]:
        """The uses of hosted tools, some of which have a fee."""


def price(reply: Billable, *, at: datetime | None = None) -> Decimal | None:
    """Return the list price in US dollars, or None if any part of it is unknown.

    Args:
        reply: A `Reply`, a `Charge`, or anything else that is `Billable`.
        at: When it was made, since rates change. The default is now.

    Raises:
        PluginError: The extra `cost` is not installed.
    """
    if isinstance(reply, Reply) and len(reply.charges) > 1 and reply.usage:
        prices = [price(charge, at=at) for charge in reply.charges]
        return None if None in prices else sum(filter(None, prices), Decimal())
    if reply.usage is None:  # A charge has none if the service did no work.
        return Decimal() if isinstance(reply, Charge) else None
    # A rate may depend on a request's size. A reply from a cache has no tokens and no counters.
    parts = reply.usage.parts or (reply.usage,)
    requests = [usage for usage in parts if usage.total_tokens or usage.raw]
    if not requests:
        return Decimal()
    found = _rates(reply.model, reply.service_tier, at)
    if found is None:
        return None
    rates, token_share = found
    try:
        if has_other_fees(reply.usage, reply.hosted):
            return None
        searches = search_count(_bare(reply.model), requests, reply.hosted)
        # The service does not say which tool added which tokens, and only Search's are free.
        only_search = searches > 0 and all(use.tool == "google_search" for use in reply.hosted)
        bills = [token_counts(usage, with_tool_use=not only_search) for usage in requests]
        if not all(bill["input_tokens"] > 0 for bill in bills):  # The input went unreported.
            return None
        tokens = sum((_apply(rates, bill) for bill in bills), Decimal())
        fees = _apply(rates, Counter(web_searches=searches)) if searches else 0
        return tokens * token_share + fees
    except ValueError:  # A rate is missing, or the counters are malformed or contradictory.
        return None


def is_priced(model_name: str, service_tier: str | None = None) -> bool:
    """Return whether today's token rates are known for `model_name` on `service_tier`.

    Raises:
        PluginError: The extra `cost` is not installed.
    """
    return _rates(model_name, service_tier, None) is not None


def _apply(rates: ModelPrice, bill: Counter[str]) -> Decimal:
    if any(bill[unit] and not getattr(rates, rate) for unit, rate in _RATE_NEEDED.items()):
        raise ValueError("The model has no rate for something that it used")
    return rates.calc_price(import_extra("genai_prices", "cost").Usage(**bill))["total_price"]


def _rates(
    model_name: str, tier: str | None, at: datetime | None
) -> tuple[ModelPrice, Decimal] | None:
    """Return the rates, and the share of the token rates that is due."""
    data = import_extra("genai_prices.data_snapshot", "cost").get_snapshot()
    try:
        _, model = data.find_provider_model(_bare(model_name), None, "google", None)
    except LookupError:
        return None
    at, tier = at or datetime.now(UTC), (tier or "standard").lower()
    standard: ModelPrice = model.get_prices(at)
    if standard.input_mtok is None:
        return None
    if tier == "standard":
        return standard, Decimal(1)
    rates: ModelPrice = model.get_prices(at, {"service_tier": tier})
    if rates != standard:  # For a tier that the data lacks, it gives the standard rates.
        return rates, Decimal(1)
    return (standard, Decimal("0.5")) if tier == "flex" else None


def _bare(model_name: str) -> str:
    return model_name.rpartition("models/")[2]
