"""The price of a reply."""
