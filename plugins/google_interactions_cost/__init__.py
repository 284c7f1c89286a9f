"""Prices in US dollars, from the offline data in `genai-prices`, and limits on spending."""

from .budget import Budget, BudgetReservation
from .planned import PlannedRequest
from .pricing import Billable, is_priced, price

__all__ = ["Billable", "Budget", "BudgetReservation", "PlannedRequest", "is_priced", "price"]
