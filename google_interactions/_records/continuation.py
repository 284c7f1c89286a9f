"""The signed history that takes the place of storage at Google."""

from dataclasses import dataclass

from .calls import ToolCall


@dataclass(frozen=True, repr=False)
class Continuation:
    """Everything said so far. Pass it to the next call, or save it with `dumps`.

    The fields are for dialects and audits to read. Do not build one by hand: its steps were
    checked when they entered, and are replayed without another look.
    """

    dialect: str
    system_instruction: str | None
    steps: tuple[bytes, ...]
    """Each native step as one line of JSON."""
    pending: tuple[ToolCall, ...] = ()
    """The calls that the next input must answer."""
    held: tuple[str, ...] = ()
    """The ids of the pending calls that `approve` has not agreed to. Only it can release them."""

    def __repr__(self) -> str:
        return f"<Continuation of {len(self.steps)} {self.dialect} steps>"
