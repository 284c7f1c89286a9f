"""What every reader produces, and what it is told about the columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..cells import Row, fold


@dataclass(frozen=True, slots=True)
class InputRow:
    """One row of the input."""

    place: str
    """Where the row is, for messages: `reviews.csv, line 4`."""
    cells: Row
    problem: str | None = None
    """Why the row cannot be sent. `cells` then holds as much as could be read."""


@dataclass(frozen=True)
class NeededColumns:
    """The columns by which a reader recognizes a table's header."""

    names: Sequence[str]
    prompt_or_messages: bool
    """Whether a `messages` column may stand in for `prompt`, as it may without a template."""

    def missing_from(self, header: Iterable[str]) -> list[str]:
        present = set(map(fold, header))
        if self.prompt_or_messages and "messages" in present:
            present.add("prompt")
        return [name for name in self.names if fold(name) not in present]
