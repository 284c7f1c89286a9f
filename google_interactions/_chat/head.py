"""The head: a conversation's last entry, which holds its title, status and current writer."""

import json
import time
from dataclasses import dataclass, field
from typing import Any, Self

from .._connection.deadline import WaitReason
from .._json import encode_json

LEASE_SECONDS = 25.0


@dataclass(frozen=True)
class Selection:
    """Which earlier turns a chat sends. `select_history` returns one."""

    start: int
    """The position of the first turn to send, counted from 0."""
    summary: str | None = None
    """Text that is sent in the place of the turns before it."""


@dataclass(frozen=True, kw_only=True)
class Head:
    stamp: str
    """The writer's random token, a dot and a serial number.

    It changes with each write to the turns, but not with the title or the metadata.
    """
    turn_stamp: str = ""
    """The stamp of the last write that did more than add to the draft or renew the lease."""
    turn_count: int = 0
    """The entries between the turns and the head are the draft: the running reply's text."""
    status: str = ""
    created: int = 0
    updated: int = 0
    """Unix time in microseconds, or 0 if it is unknown."""
    lease_end: float = 0
    """The Unix time at which a running turn's owner counts as dead, unless it renews the lease."""
    is_queued: bool = False
    """Whether the running turn still waits for a worker."""
    waiting_for: WaitReason | None = None
    """Why the running turn's request is held back, if it is."""
    title: str | None = None
    opening: str | None = None
    """The start of the first message, which is shown when there is no title."""
    metadata: dict[str, Any] = field(default_factory=dict)
    selection: Selection | None = None
    summary_usage: list[dict[str, Any]] = field(default_factory=list)

    @property
    def writer(self) -> str:
        return self.stamp.partition(".")[0]

    def pack(self) -> bytes:
        fields = vars(self) | {"selection": self.selection and vars(self.selection)}
        if not self.waiting_for:
            del fields["waiting_for"]
        return encode_json({"head": fields})

    @classmethod
    def unpack(cls, line: bytes) -> Self:
        fields = json.loads(line)["head"]
        return cls(
            **fields | {"selection": fields["selection"] and Selection(**fields["selection"])}
        )


def now_in_microseconds() -> int:
    return int(time.time() * 1_000_000)
