"""Keeps a chat within `max_history_tokens`, and summarizes what it cuts if `summarize` is set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from google_interactions import Client, Deadline, hookimpl

if TYPE_CHECKING:
    from google_interactions import PastTurns, Selection


@hookimpl
def select_history(history: PastTurns, client: Client, deadline: Deadline) -> Selection | None:
    if history.max_tokens is None:
        return None
    from google_interactions import Selection  # Every client loads this file, so it stays light.

    from .budget import first_turn_to_keep
    from .summary import summarize

    current = history.selection or Selection(0)
    # The turns that were cut earlier have no summary, so they are considered again.
    if history.summarize and current.summary is None:
        current = Selection(0)
    start = first_turn_to_keep(history, current, history.max_tokens)
    if start == current.start:
        return current
    if not history.summarize:
        return Selection(start, current.summary)
    return Selection(start, summarize(history, current, start, client, deadline))
