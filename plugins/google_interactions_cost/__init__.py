"""Prices in US dollars, from the offline data in `genai-prices`, and limits on spending."""

from .budget import Budget, Reservation
from .planned import PlannedRequest
from .pricing import Billable, is_priced, price

__all__ = ["Billable", "Budget", "PlannedRequest", "Reservation", "is_priced", "price"]
