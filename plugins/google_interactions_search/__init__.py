"""Google Search."""
