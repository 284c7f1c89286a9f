"""Turns the caller's input and options into audited bytes. Nothing here does I/O."""
