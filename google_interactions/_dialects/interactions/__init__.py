"""The `google_interactions` dialect."""
