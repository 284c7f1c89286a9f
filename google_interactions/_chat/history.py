"""Chooses the earlier turns that a request carries, and joins them into its history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._connection.deadline import Deadline
from .._errors import PluginError
from .._foreign import foreign_errors
from .._prepare.pipeline import encode_steps
from .._records.continuation import Continuation
from .._records.messages import Message
from .._records.usage import Usage
from .head import Selection
from .log import Log
from .part_format import dump_usage
from .setup import ChatSetup
from .turn import Turn, turns_of

_SUMMARY_OPENING = "This is a summary of our conversation so far:\n\n"


@dataclass
class PastTurns:
    """A chat's earlier turns and limits, from which a `select_history` hook chooses."""

    count: int
    """The number of turns before the new one."""
    selection: Selection | None
    """The selection that was last returned for this chat, unless its turns have since gone."""
    input: Sequence[Message]
    """The new input, before `transform_request` has seen it."""
    model: str
    dialect: str
    max_tokens: int | None
    """The chat's `max_history_tokens`."""
    summarize: Any
    """The chat's `summarize`, or None."""
    context: Any
    _log: Log = field(repr=False)
    _usages: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def turns(self, start: int, stop: int | None = None) -> list[Turn]:
        """Read a range of turns from the store.

        Args:
            start: The position of the first turn, counted from 0.
            stop: The position after the last turn. The default is `count`.
        """
        return turns_of(
            self._log, max(start, 0), self.count if stop is None else min(stop, self.count)
        )

    def add_usage(self, usage: Usage | None) -> None:
        """Add the `usage` of a request that wrote a summary to `chat.usage`."""
        self._usages += dump_usage(usage)


def select(
    setup: ChatSetup,
    log: Log,
    count: int,
    input: Sequence[Message],
    options: Mapping[str, Any],
    deadline: Deadline,
) -> Selection:
    """Return the selection for a turn that follows the first `count`."""
    if not count:
        return Selection(0)
    saved = log.head.selection
    pipeline = setup.chain.pipeline
    past = PastTurns(
        count=count,
        selection=saved if saved and saved.start <= count else None,
        input=input,
        model=pipeline.model,
        dialect=pipeline.dialect.name,
        max_tokens=setup.limits.get("max_history_tokens"),
        summarize=setup.limits.get("summarize"),
        context=options.get("context", pipeline.defaults.get("context")),
        _log=log,
    )
    with foreign_errors:
        chosen = setup.plugins.first(
            "select_history", Selection, history=past, client=setup.chain.client, deadline=deadline
        )
    if not chosen:
        chosen = Selection(0)
    elif type(chosen.start) is not int or not 0 <= chosen.start <= count:
        raise PluginError(f"select_history must start at a turn from 0 to {count}")
    # A new summary is saved at once, so that it is not lost if the turn fails.
    elif chosen.summary and chosen != saved:
        spent = [*log.head.summary_usage, *past._usages]
        log.write_head(selection=chosen, summary_usage=spent)
    return chosen


def earlier_turns(setup: ChatSetup, selection: Selection, count: int) -> range:
    return range(max(selection.start, count - setup.limits.get("window", count)), count)


def history_of(
    setup: ChatSetup,
    log: Log,
    turns: range,
    summary: str | None,
    instruction: str | int | None,
) -> Continuation:
    """Return the continuation of a range of turns.

    `instruction` is the system instruction, or the position of the turn that holds it.
    """
    last = log.last_turn()
    dialect = last.notes["dialect"] if last else setup.chain.pipeline.dialect.name
    steps, attachments = log.replay(turns.start, turns.stop)
    if summary:
        opening = [Message("user", _SUMMARY_OPENING + summary)]
        steps[:0] = encode_steps(setup.plugins.dialect(dialect), opening)
    while isinstance(instruction, int):
        instruction = log.turn(instruction).notes["instruction"]
    return Continuation(dialect, instruction, outlines=tuple(steps), attachments=attachments)
