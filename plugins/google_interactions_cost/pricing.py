"""Finds a model's rates and applies them."""

from __future__ import annotations

from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from google_interactions import Reply, import_extra

from .counts import has_other_fees, search_count, token_counts

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

# The library bills these as text, or not at all, if the model has no rate for them.
_RATE_NEEDED = {
    "web_searches": "web_searches_kcount",
    "output_image_tokens": "output_image_mtok",
    "output_video_tokens": "output_video_mtok",
}


def price(reply: Reply[Any], *, at: datetime | None = None) -> Decimal | None:
    """Return the list price in US dollars, or None if any part of it is unknown.

    Rates change, so for an older reply give the time `at` which it was made.
    """
    rates = _rates(reply.model, reply.service_tier, at)
    if rates is None or reply.usage is None:
        return None
    requests = reply.usage.parts or (reply.usage,)  # A rate may depend on a request's size.
    try:
        if has_other_fees(reply.usage, reply.hosted):
            return None
        bills = [token_counts(usage) for usage in requests]
        bills[0]["web_searches"] = search_count(_bare(reply.model), requests, reply.hosted)
        for bill in bills:
            if not bill["input_tokens"]:  # Every request has input, so it went unreported.
                return None
            if any(bill[unit] and not getattr(rates, rate) for unit, rate in _RATE_NEEDED.items()):
                return None
        billed = import_extra("genai_prices", "cost").Usage
        return sum((rates.calc_price(billed(**bill))["total_price"] for bill in bills), Decimal())
    except ValueError:  # The counters are malformed, or contradict one another.
        return None


def is_priced(model_name: str, service_tier: str | None = None) -> bool:
    """Whether today's token rates are known for this model and tier."""
    return _rates(model_name, service_tier, None) is not None


def _rates(model_name: str, tier: str | None, at: datetime | None) -> ModelPrice | None:
    data = import_extra("genai_prices.data_snapshot", "cost").get_snapshot()
    try:
        _, model = data.find_provider_model(_bare(model_name), None, "google", None)
    except LookupError:
        return None
    at = at or datetime.now(UTC)
    standard: ModelPrice = model.get_prices(at)
    if standard.input_mtok is None:
        return None
    if tier is None or tier.lower() == "standard":
        return standard
    rates: ModelPrice = model.get_prices(at, {"service_tier": tier.lower()})
    return None if rates == standard else rates  # A tier that it lacks gets the standard rates.


def _bare(model_name: str) -> str:
    return model_name.rpartition("models/")[2]
