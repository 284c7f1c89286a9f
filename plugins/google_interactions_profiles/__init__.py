"""What each model is known to support."""
