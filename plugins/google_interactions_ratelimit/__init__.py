"""Request and token limits."""
