"""A turn as it is stored. It is lines of UTF-8:

    1 5f3a09c2      the format's version, and a CRC-32 of the rest that starts from its position
    {...}           the notes
    {...}           each native step, exactly as it is replayed

The checksum vouches for the steps, so loading a long history parses none of them.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from .._errors import InteractionsError, StoreError
from .._json import MAX_SAVED_DEPTH, decode_json, encode_json
from .._records.citations import Citation
from .._records.parts import ToolCall
from .._records.tools import HostedUse
from .._records.usage import Usage

if TYPE_CHECKING:
    from .notes_schema import NotesSchema

TURN_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Notes:
    """What the steps do not say."""

    dialect: str
    system_instruction: str | None
    pending: tuple[ToolCall, ...]
    held: tuple[str, ...]
    usage: Usage | None
    citations: tuple[Citation, ...]
    hosted: tuple[HostedUse, ...]


@cache
def _notes_schema() -> "NotesSchema":
    from .notes_schema import NotesSchema  # marshmallow is slow to import.

    return NotesSchema()


def pack(position: int, notes: Notes, steps: Sequence[bytes]) -> bytes:
    body = b"\n".join([encode_json(_notes_schema().dump(notes)), *steps])
    return b"%b\n%b" % (_seal(position, body), body)


def unpack(turns: Sequence[bytes], start: int = 0) -> list[list[bytes]]:
    """Check the turns from `start` on, and return each one's lines: its notes, then its steps."""
    unpacked = []
    for position, turn in enumerate(turns[start:], start):
        seal, _, body = turn.partition(b"\n")
        if seal != _seal(position, body):
            raise _unreadable(position, seal)
        unpacked.append(body.split(b"\n"))
    return unpacked


def read_notes(lines: Sequence[bytes]) -> Notes:
    try:
        data = decode_json(lines[0], MAX_SAVED_DEPTH)
    except InteractionsError as error:
        raise StoreError(f"A stored turn is damaged. {error}") from None
    notes: Notes = _notes_schema().restore(data)
    return notes


def _seal(position: int, body: bytes) -> bytes:
    return b"%d %08x" % (TURN_FORMAT_VERSION, zlib.crc32(body, position))


def _unreadable(position: int, seal: bytes) -> StoreError:
    version = seal.partition(b" ")[0]
    if version.isdigit() and version != b"%d" % TURN_FORMAT_VERSION:
        return StoreError(
            f"Stored turn {position + 1} has format version {version[:9].decode()}, and this "
            f"release reads version {TURN_FORMAT_VERSION}"
        )
    return StoreError(f"Stored turn {position + 1} is damaged or out of place")
