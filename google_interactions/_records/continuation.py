"""The signed history that takes the place of storage at Google."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .attachments import Attachment, fill
from .calls import ToolCall
from .lazy import LazyField

_Steps: TypeAlias = tuple[bytes, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Continuation:
    """The history of a conversation. Pass it to the next call, or save it with `dumps`.

    The fields are for dialects and audits to read. Do not build one by hand: its steps were checked
    when they were added, and are sent again without further checks.
    """

    dialect: str
    system_instruction: str | None
    outlines: LazyField[_Steps | Callable[[], _Steps], _Steps] = LazyField(
        lambda given: given() if callable(given) else given
    )
    """The `steps`, in which references may stand in for the `attachments`."""
    pending: tuple[ToolCall, ...] = ()
    """The calls that the next input must answer."""
    held: tuple[str, ...] = ()
    """The ids of the pending calls that need approval. Only `approve` can release them."""
    attachments: Mapping[str, Attachment] = field(default_factory=dict)
    """A stored chat's large values, by digest. Each is read from the store when it is needed."""
    answer_start: int | None = None
    """The position of the last reply's first step. It is not saved."""

    @property
    def steps(self) -> tuple[bytes, ...]:
        """Each native step as one line of JSON."""
        if not self.attachments:
            return self.outlines
        return tuple([fill(outline, self.attachments) for outline in self.outlines])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"outlines": self.outlines}

    def __repr__(self) -> str:
        return f"<Continuation of {len(self.outlines)} {self.dialect} steps>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Continuation):
            return NotImplemented
        names = ("dialect", "system_instruction", "pending", "held")
        if any(getattr(self, name) != getattr(other, name) for name in names):
            return False
        return self.outlines == other.outlines or self.steps == other.steps

    def __hash__(self) -> int:
        return hash((self.dialect, self.system_instruction, len(self.outlines)))
