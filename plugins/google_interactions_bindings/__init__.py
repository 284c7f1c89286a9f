"""Named models from settings."""
