"""Large values, which are stored apart from the JSON that holds them and read only when needed.

An *outline* is JSON in which a reference stands in for each large string. A reference is the
string's SHA-256, size and CRC-32, between quotes, after a control character. JSON never holds a
raw control character, so no text from a user or a model can pass for a reference.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from .._errors import StoreError

LARGE = 16 * 1024
"""The size in bytes from which a string is an attachment."""

MARK = b"\x01"
_REFERENCE = re.compile(rb'"\x01([0-9a-f]{64}):([0-9]{1,12}):([0-9a-f]{8})"')
_BACKSLASH = ord("\\")


class Attachment:
    """One large JSON string, quotes included. It is usually a file in base64."""

    def __init__(
        self, digest: str, size: int, checksum: int, fetch: Callable[[str], bytes] | None = None
    ) -> None:
        self.digest = digest
        """The SHA-256 of the string, in hex."""
        self.size = size
        """The size of the string in bytes."""
        self.data: bytes | None = None
        """The string, or None while it is only in the store."""
        self._checksum, self._fetch = checksum, fetch

    @classmethod
    def of(cls, data: bytes) -> Self:
        """Return the attachment for a JSON string that is in memory."""
        import hashlib

        attachment = cls(hashlib.sha256(data).hexdigest(), len(data), zlib.crc32(data))
        attachment.data = data
        return attachment

    def __repr__(self) -> str:
        return f"<Attachment {self.digest[:12]} of {self.size:,} bytes>"

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the bytes, because a store cannot be pickled."""
        return vars(self) | {"data": self.read(), "_fetch": None}

    @property
    def reference(self) -> bytes:
        """What stands in for the string in an outline."""
        return b'"\x01%b:%d:%08x"' % (self.digest.encode(), self.size, self._checksum)

    def read(self) -> bytes:
        """Return the string. Raises `StoreError` if the stored copy is missing or damaged."""
        if self.data is None:
            data = self._fetch(self.digest) if self._fetch else b""
            if len(data) != self.size or zlib.crc32(data) != self._checksum:
                raise StoreError(f"The stored attachment {self.digest[:12]} is damaged")
            self.data = data
        return self.data


def find_references(
    outline: bytes, fetch: Callable[[str], bytes] | None = None
) -> dict[str, Attachment]:
    """Return the unread attachments that an outline refers to, by digest."""
    if MARK not in outline:
        return {}
    return {
        digest.decode(): Attachment(digest.decode(), int(size), int(checksum, 16), fetch)
        for digest, size, checksum in _REFERENCE.findall(outline)
    }


def replace_references(outline: bytes, replace: Callable[[str], bytes]) -> bytes:
    """Return an outline with `replace(digest)` in the place of each reference."""
    if MARK not in outline:
        return outline
    return _REFERENCE.sub(lambda found: replace(found[1].decode()), outline)


def fill(outline: bytes, attachments: Mapping[str, Attachment]) -> bytes:
    """Return the whole JSON that an outline stands for."""
    return b"".join(fill_in_pieces(outline, attachments))


def fill_in_pieces(outline: bytes, attachments: Mapping[str, Attachment]) -> list[bytes]:
    """Return the same JSON as `fill`, with each attachment as a piece of its own."""
    pieces, position = [], 0
    for found in _REFERENCE.finditer(outline) if MARK in outline else ():
        pieces += [outline[position : found.start()], attachments[found[1].decode()].read()]
        position = found.end()
    return [*pieces, outline[position:]]


def make_outline(data: bytes, attach: Callable[[bytes], Attachment]) -> bytes:
    """Return JSON with each large string given to `attach`, and replaced by its reference."""
    if len(data) < LARGE:
        return data
    pieces, position = [], 0
    for start, end in _strings(data):
        if end - start >= LARGE:
            pieces += [data[position:start], attach(data[start:end]).reference]
            position = end
    return b"".join([*pieces, data[position:]])


def _strings(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the span of each string. `find` is many times faster than a regular expression."""
    end = 0
    while (start := data.find(b'"', end)) >= 0:
        end = data.index(b'"', start + 1)
        while _is_escaped(data, end):
            end = data.index(b'"', end + 1)
        end += 1
        yield start, end


def _is_escaped(data: bytes, position: int) -> bool:
    backslashes = 0
    while data[position - 1 - backslashes] == _BACKSLASH:
        backslashes += 1
    return backslashes % 2 == 1
