"""The values that `Stream.iter_partial` yields."""

from collections.abc import Iterator
from typing import Any

from .._json import decode_json
from .._records.calls import ToolCall, ToolResult
from .._records.reply import Event, Reask, Reply, TextDelta
from .partial_json import PartialJSON

# A snapshot copies the containers that are still open. To keep the total time linear, a large
# snapshot is put off until the new text is in proportion to its cost.
_FREE_COST = 2048
_COST_PER_CHARACTER = 16

_NOTHING = object()


class PartialOutput:
    """Turns one call's events into snapshots of its structured output.

    `Stream.iter_partial` uses it. Use it yourself if you need the events as well.
    """

    def __init__(self) -> None:
        self._start_again()

    def _start_again(self) -> None:
        self._parser = PartialJSON()
        self._allowance = _FREE_COST
        self._last: Any = _NOTHING

    def after_event(self, event: Event) -> Iterator[Any]:
        """Yield the output so far, if the stream's next `event` added to it."""
        if isinstance(event, ToolCall | ToolResult | Reask):
            self._start_again()
        elif isinstance(event, TextDelta):
            self._parser.feed(event.text)
            self._allowance += _COST_PER_CHARACTER * len(event.text)
            if self._parser.has_grown and self._parser.snapshot_cost <= self._allowance:
                self._last, self._allowance = self._parser.snapshot(), _FREE_COST
                yield self._last

    def at_end(self, reply: Reply[Any]) -> Iterator[Any]:
        """Yield the whole output of the final `reply`, unless it was the last snapshot."""
        if reply.output_json is not None:
            if (whole := decode_json(reply.output_json)) != self._last:
                yield whole
        elif self._parser.has_grown:
            yield self._parser.snapshot()
