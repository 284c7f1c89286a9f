"""The plain data that every other part passes around."""
