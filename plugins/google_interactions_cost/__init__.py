"""Prices in US dollars, from the offline data in `genai-prices`, and limits on spending."""

from .budget import Budget
from .pricing import Billable, is_priced, price

__all__ = ["Billable", "Budget", "is_priced", "price"]
