"""What a reply costs in US dollars, from the data in `genai-prices`. It works offline."""

from .pricing import is_priced, price

__all__ = ["is_priced", "price"]
