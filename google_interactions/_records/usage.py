"""Token counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Usage:
    """Token counts as they are billed. A breakdown is None if the service did not report it."""

    input_tokens: int
    """The prompt, and what tools added to it."""
    output_tokens: int
    """The answer and the thinking."""
    thought_tokens: int | None = None
    """The part of `output_tokens` that was thinking."""
    tool_use_tokens: int | None = None
    """The part of `input_tokens` that hosted tools added."""
    cached_tokens: int | None = None
    """The part of `input_tokens` that came from Google's cache."""
    raw: dict[str, Any] = field(default_factory=dict, repr=False)
    """The service's own counters."""
    parts: tuple["Usage", ...] = field(default=(), repr=False)
    """If this is a sum, each request's own usage. Prices depend on a request's size."""

    def __post_init__(self) -> None:
        if type(self.input_tokens) is not int or type(self.output_tokens) is not int:
            raise TypeError("A Usage's input_tokens and output_tokens must be integers")

    @property
    def total_tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    @staticmethod
    def sum(usages: Iterable["Usage | None"]) -> "Usage | None":
        """Add up `usages`, skipping any None. Returns None if there is nothing to add."""
        given = [usage for usage in usages if usage]
        if len(given) < 2:
            return given[0] if given else None
        raw: dict[str, Any] = {}
        parts: list[Usage] = []
        for usage in given:
            raw = _add_counters(raw, usage.raw)
            parts += usage.parts or (usage,)
        return Usage(
            input_tokens=sum(usage.input_tokens for usage in given),
            output_tokens=sum(usage.output_tokens for usage in given),
            thought_tokens=_sum_reported(usage.thought_tokens for usage in given),
            tool_use_tokens=_sum_reported(usage.tool_use_tokens for usage in given),
            cached_tokens=_sum_reported(usage.cached_tokens for usage in given),
            raw=raw,
            parts=tuple(parts),
        )

    def __add__(self, other: "Usage") -> "Usage":
        return Usage.sum((self, other)) or self


def _sum_reported(counts: Iterable[int | None]) -> int | None:
    reported = [count for count in counts if count is not None]
    return sum(reported) if reported else None


def _add_counters(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    total = first | second
    for key in first.keys() & second.keys():
        a, b = first[key], second[key]
        if key.startswith("initial_"):
            total[key] = a
        elif type(a) is int and type(b) is int:
            total[key] = a + b
        elif isinstance(a, list) and isinstance(b, list):
            total[key] = _add_rows(a + b)
    return total


def _add_rows(rows: list[Any]) -> list[Any]:
    """Add up rows such as `{"modality": "text", "tokens": 5}` that have the same labels."""
    totals: dict[object, Any] = {}
    for position, row in enumerate(rows):
        if isinstance(row, dict):
            labels = frozenset(item for item in row.items() if isinstance(item[1], str))
            totals[labels] = _add_counters(totals.get(labels, {}), row)
        else:
            totals[position] = row
    return list(totals.values())
