"""Several tools that share something with a lifetime, such as a process or a connection."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from .._connection.deadline import Deadline
    from .tools import Tool


class ToolSet(ABC):
    """Several tools as one item in `tools=`.

    A set is closed when the last open client that has used it is closed. It is also a context
    manager. Threads may use a set at the same time, and may use it again after it was closed.
    """

    @abstractmethod
    def tools(self, deadline: Deadline | None = None) -> Iterable[Tool]:
        """Return the tools, in any form that `tools=` takes.

        This runs for each call, so cache whatever is slow to find. An async call or a stream never
        runs it on the event loop. `deadline` is the call's time limit.
        """

    def close(self) -> None:  # noqa: B027
        """Release what the tools hold. This may be called more than once."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


@dataclass(frozen=True)
class SetNeedingApproval(ToolSet):
    """What `needs_approval` makes of a set. Its functions are marked when they are resolved."""

    inner: ToolSet

    def tools(self, deadline: Deadline | None = None) -> Iterable[Tool]:
        return [self.inner]
