"""The envelope of each item in a stored conversation. docs/store-internals.rst has the format.

    2 5f3a09c2      the format's version, and a CRC-32 of the rest that starts from the position
    {...}           lines of JSON, in which references stand in for the attachments

The checksum vouches for the lines, so loading a long history parses none of its steps.
"""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._errors import StoreError
from .._records.attachments import Attachment, Piece, as_stored, find_references

VERSION = 2

_SEAL_FORMAT = b"%d %%08x\n" % VERSION
_SEAL_SIZE = len(_SEAL_FORMAT % 0)
_SEAL = re.compile(rb"2 [0-9a-f]{8}\n")
_SEPARATOR = b"\x1e"  # It stands before each attachment that follows its entry.
_DIGEST_SIZE = 64


class Entry(NamedTuple):
    """One item of a conversation, apart from the attachments that it refers to."""

    data: bytes
    attachments: Mapping[str, Attachment]
    """By digest. One whose `data` is None was read from the store, which should still hold it."""


class IndexKey(NamedTuple):
    """The values by which a conversation is sorted and filtered in a listing."""

    updated: int
    """Unix time in microseconds, or 0 if it is unknown."""
    status: str
    """The last turn's status, in at most 16 ASCII letters. It is empty if there is no turn."""


def seal(lines: Sequence[bytes], position: int) -> bytes:
    body = b"\n".join(lines)
    return _SEAL_FORMAT % zlib.crc32(body, position) + body


def unseal(entry: bytes, position: int) -> tuple[int, list[bytes]]:
    """Return an entry's format version and its lines, or raise `StoreError`."""
    body = entry[_SEAL_SIZE:]
    checksum = b" %08x\n" % zlib.crc32(body, position)
    if entry[1:_SEAL_SIZE] == checksum and entry[0] in b"12":
        return entry[0] - ord("0"), body.split(b"\n")
    if version := later_version(entry):
        raise StoreError(
            f"Stored turn {position + 1} has format version {version}, and this release "
            f"reads versions up to {VERSION}"
        )
    raise StoreError(f"Stored turn {position + 1} is damaged or out of place")


def unseal_steps(turns: Sequence[bytes], first_position: int) -> bytes | None:
    """Return the steps of consecutive turns, each after a line break, for half of `unseal`'s cost.

    Returns None unless every turn is intact and in the current version.
    """
    steps = []
    for position, entry in enumerate(turns, first_position):
        if entry[:_SEAL_SIZE] != _SEAL_FORMAT % zlib.crc32(entry[_SEAL_SIZE:], position):
            return None
        end_of_details = entry.find(b"\n", entry.find(b"\n", _SEAL_SIZE) + 1)
        if end_of_details >= 0:
            steps.append(entry[end_of_details:])
    return b"".join(steps)


def later_version(entry: bytes) -> int | None:
    """Return an entry's format version, if it is one that only a later release can read."""
    version = entry[:_SEAL_SIZE].partition(b" ")[0]
    return int(version) if version.isdigit() and int(version) > VERSION else None


def is_head(entry: bytes) -> bool:
    return entry.startswith(b'{"head":', _SEAL_SIZE)


def is_draft(entry: bytes) -> bool:
    return entry.startswith(b'{"draft":', _SEAL_SIZE)


def index_key(last_entry: bytes) -> IndexKey:
    """Return a conversation's `IndexKey`, given its `last_entry`.

    A store's migration from layout version 1 needs this. Unreadable bytes get an empty key.
    """
    try:
        notes = json.loads(last_entry.split(b"\n", 2)[1])
        if is_head(last_entry):
            return IndexKey(int(notes["head"]["updated"]), str(notes["head"]["status"])[:16])
        return IndexKey(0, str(notes.get("status") or status_in_version_1(notes))[:16])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return IndexKey(0, "")


def status_in_version_1(notes: Mapping[str, object]) -> str:
    if notes.get("started"):
        return "interrupted"
    return "paused" if notes["pending"] else "completed"


def join_attachments(entry: Entry) -> bytes:
    """Return an entry as the four basic methods of a store see it: followed by its attachments."""
    pieces = [entry.data]
    for digest, attachment in sorted(entry.attachments.items()):
        pieces += [_SEPARATOR, digest.encode(), attachment.read()]
    return b"".join(pieces)


def without_attachments(joined: bytes) -> bytes:
    end = joined.find(_SEPARATOR)
    return joined if end < 0 else joined[:end]


def find_attachment(joined: bytes, digest: str) -> bytes | None:
    start = joined.find(_SEPARATOR + digest.encode())
    if start < 0:
        return None
    end = joined.find(_SEPARATOR, start + 1)
    return joined[start + 1 + _DIGEST_SIZE : None if end < 0 else end]


def split_attachments(joined: bytes) -> Entry:
    """Undo `join_attachments`. Bytes that it did not make are left whole."""
    if _SEAL.match(joined) and _SEPARATOR in joined:
        data, *pieces = joined.split(_SEPARATOR)
        expected, found = as_stored(find_references(data)), {}
        for piece in pieces:
            key, attachment = (
                piece[:_DIGEST_SIZE].decode("latin-1"),
                Attachment.of(piece[_DIGEST_SIZE:]),
            )
            if isinstance(expected.get(key), Piece):  # Its key comes from the whole's digest.
                attachment.digest = key
            found[attachment.digest] = attachment
        if found.keys() == expected.keys():
            return Entry(data, found)
    return Entry(joined, {})


def is_split(entry: bytes) -> bool:
    """Whether the attachments of a stored entry, if it has any, are kept apart from it."""
    return bool(_SEAL.match(entry)) and _SEPARATOR not in entry
