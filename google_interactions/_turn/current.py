"""What a running tool can learn about the call that it serves."""

from contextvars import ContextVar

from .._connection.deadline import Deadline

deadline_of_tool: ContextVar[Deadline | None] = ContextVar("deadline_of_tool", default=None)


def current_deadline() -> Deadline | None:
    """Return the time limit of the call whose tool is running, or None outside a tool."""
    return deadline_of_tool.get()
