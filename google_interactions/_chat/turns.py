"""A turn as it is stored. It is lines of UTF-8:

    1 5f3a09c2      the format's version, and a CRC-32 of the rest that starts from its position
    {...}           the notes: what the steps do not say
    {...}           each native step, exactly as it is replayed

The checksum vouches for the rest, so loading a long history parses none of its steps.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from .._dialects.base import Dialect
from .._errors import StoreError
from .._json import encode_json
from .._records.calls import ToolCall
from .._records.citations import Citation
from .._records.messages import Message
from .._records.tools import HostedUse
from .._records.usage import Usage

_VERSION = b"1"


@dataclass(frozen=True)
class Turn:
    """An input and all that followed it, up to an answer or a pause."""

    dialect: str
    instruction: str | int | None
    """The system instruction, or the position of the earlier turn that holds the same one."""
    pending: tuple[ToolCall, ...]
    held: tuple[str, ...]
    usage: Usage | None
    citations: Mapping[int, Sequence[Citation]]
    """Each reply's, under the number of the turn's steps up to that reply's end."""
    hosted: tuple[HostedUse, ...]
    steps: Sequence[bytes]
    started: tuple[str, ...] = ()
    """The ids of the pending calls that a request has begun to run."""
    busy_until: float = 0
    """When that request's time is up, in Unix seconds, or 0 once it has ended."""

    @classmethod
    def read(cls, stored: Sequence[bytes], position: int) -> Self:
        line, *steps = _lines(stored[position], position)
        notes = json.loads(line)
        return cls(
            notes["dialect"],
            notes["instruction"],
            tuple(ToolCall(**call) for call in notes["pending"]),
            tuple(notes["held"]),
            Usage.sum(Usage(**usage) for usage in notes["usage"]),
            {end: [Citation(**each) for each in cited] for end, cited in notes["citations"]},
            tuple(HostedUse(**use) for use in notes["hosted"]),
            steps,
            tuple(notes.get("started", ())),
            notes.get("busy_until", 0),
        )

    def pack(self, position: int) -> bytes:
        requests = (self.usage.parts or [self.usage]) if self.usage else []
        notes: dict[str, object] = {
            "dialect": self.dialect,
            "instruction": self.instruction,
            "pending": _pick(self.pending, "id name arguments prefix"),
            "held": self.held,
            "usage": _pick(
                requests,
                "input_tokens output_tokens thought_tokens tool_use_tokens cached_tokens raw",
            ),
            "citations": [
                (end, _pick(cited, "url title start end")) for end, cited in self.citations.items()
            ],
            "hosted": _pick(self.hosted, "tool arguments result is_error"),
        }
        if self.started:
            notes |= {"started": self.started, "busy_until": self.busy_until}
        body = b"\n".join([encode_json(notes), *self.steps])
        return b"%b\n%b" % (_seal(body, position), body)

    def messages(self, dialect: Dialect) -> list[Message]:
        steps = json.loads(b"[%b]" % b",".join(self.steps))
        said = dialect.transcript(steps)
        for end, cited in self.citations.items():
            so_far = said if end == len(steps) else dialect.transcript(steps[:end])
            if so_far and so_far[-1].role == "assistant":
                said[len(so_far) - 1] = replace(so_far[-1], citations=tuple(cited))
        if self.hosted and said and said[-1].role == "assistant":
            said[-1] = replace(said[-1], hosted=self.hosted)
        return said


def read_steps(stored: Sequence[bytes], start: int, stop: int) -> list[bytes]:
    """Check a range of turns, and return all their steps."""
    steps: list[bytes] = []
    for position in range(start, stop):
        steps += _lines(stored[position], position)[1:]
    return steps


def _pick(records: Sequence[object], names: str) -> list[dict[str, Any]]:
    """The names are spelt out so that a record can gain a field and leave the format as it is."""
    return [{name: getattr(record, name) for name in names.split()} for record in records]


def _seal(body: bytes, position: int) -> bytes:
    return b"%b %08x" % (_VERSION, zlib.crc32(body, position))


def _lines(turn: bytes, position: int) -> list[bytes]:
    seal, _, body = turn.partition(b"\n")
    if seal == _seal(body, position):
        return body.split(b"\n")
    version = seal.partition(b" ")[0]
    if version.isdigit() and version != _VERSION:
        raise StoreError(
            f"Stored turn {position + 1} has format version {version[:9].decode()}, and this "
            f"release reads version {_VERSION.decode()}"
        )
    raise StoreError(f"Stored turn {position + 1} is damaged or out of place")
