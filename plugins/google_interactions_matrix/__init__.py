"""Scenarios that check the client against the service: `python -m google_interactions_matrix`.

It builds on the plugin bindings.
"""

from .command import main

__all__ = ["main"]
