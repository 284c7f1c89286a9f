"""URL context."""
