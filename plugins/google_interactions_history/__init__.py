"""Keeps a chat within `max_history_tokens`, and summarizes what it cuts if `summarize` is set."""

from google_interactions import Client, Deadline, PastTurns, Selection, hookimpl


@hookimpl
def select_history(history: PastTurns, client: Client, deadline: Deadline) -> Selection | None:
    if history.max_tokens is None:
        return None
    from .budget import first_turn_to_keep  # Every client loads this file, so it stays light.
    from .summary import summarize

    current = history.selection or Selection(0)
    if history.summarize and current.summary is None:  # The last cut kept nothing of its turns.
        current = Selection(0)
    start = first_turn_to_keep(history, current, history.max_tokens)
    if start == current.start:
        return current
    if not history.summarize:
        return Selection(start, current.summary)
    return Selection(start, summarize(history, current, start, client, deadline))
