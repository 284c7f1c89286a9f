"""Large values, which are stored apart from the JSON that holds them and read only when needed.

An *outline* is JSON in which a reference stands in for each large string. A reference is the
string's SHA-256, size, CRC-32 and base64 padding, between quotes, after a control character. JSON
never holds a raw control character, so no text from a user or a model can pass for a reference.

An attachment that is too large for any request is stored in pieces, so that it is never whole in
memory, and no value is over a database's limit.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from .._errors import StoreError

LARGE = 16 * 1024
"""The size in bytes from which a string is an attachment."""

LARGEST_WHOLE = 100_000_002
PIECE_SIZE = 4 << 20  # A multiple of four, so that each piece of base64 decodes by itself.

MARK = b"\x01"
_REFERENCE = re.compile(rb'"\x01([0-9a-f]{64}):([0-9]{1,12}):([0-9a-f]{8})(={0,2})"')
_NUMBER_DIGITS = 8  # In a piece's key, its number replaces the end of the digest.
_BACKSLASH = ord("\\")


class Attachment:
    """One large JSON string, quotes included, or a piece of one. It is usually base64.

    Args:
        digest: The key under which the string is stored.
        size: The size of the string in bytes.
        checksum: The CRC-32 of the string.
        fetch: Takes the digest, and reads the string from its store.
        padding: The number of `=` signs that end the string's base64.
    """

    def __init__(
        self,
        digest: str,
        size: int,
        checksum: int,
        fetch: Callable[[str], bytes] | None = None,
        padding: int = 0,
    ) -> None:
        self.digest = digest
        """The key to store it under, in 64 hex digits. It comes from the string's SHA-256."""
        self.size = size
        """The size of the string in bytes."""
        self.data: bytes | None = None
        """The string, or None while it is only in the store."""
        self._checksum, self._fetch, self._padding = checksum, fetch, padding

    @classmethod
    def of(cls, data: bytes) -> Self:
        """Return the attachment for `data`, a JSON string that is in memory."""
        import hashlib

        digest, padding = hashlib.sha256(data).hexdigest(), data[-3:].count(b"=")
        attachment = cls(digest, len(data), zlib.crc32(data), padding=padding)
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
        fields = self.digest.encode(), self.size, self._checksum, b"=" * self._padding
        return b'"\x01%b:%d:%08x%b"' % fields

    @property
    def file_size(self) -> int:
        """The size in bytes of the file that the string encodes, if the string is base64."""
        return (self.size - len('""') - self._padding) * 3 // 4

    def read(self) -> bytes:
        """Return the string. Raises `StoreError` if the stored copy is missing or damaged."""
        if self.data is None:
            self.data = b"".join(self.read_pieces())
        return self.data

    def read_pieces(self) -> Iterator[bytes]:
        """Yield the string as it is stored, and keep none of it. The check comes at the end."""
        size = checksum = 0
        for key in self._keys():
            piece = self._read_piece(key)
            size, checksum = size + len(piece), zlib.crc32(piece, checksum)
            yield piece
        if (size, checksum) != (self.size, self._checksum):
            raise StoreError(f"The stored attachment {self.digest[:12]} is damaged")

    def _keys(self) -> list[str]:
        if self.size <= LARGEST_WHOLE:
            return [self.digest]
        count = len(range(0, self.size - len('""'), PIECE_SIZE))
        return [f"{self.digest[:-_NUMBER_DIGITS]}{n:0{_NUMBER_DIGITS}x}" for n in range(count)]

    def _read_piece(self, key: str) -> bytes:
        if self.data is None:
            return self._fetch(key) if self._fetch else b""
        return self.data if key == self.digest else self.data[_span_of(key, self.size)]


class Piece(Attachment):
    """A part of a very large attachment, as a store sees it. Each use of `data` reads it anew."""

    def __init__(self, whole: Attachment, key: str) -> None:
        span = _span_of(key, whole.size)
        self.digest, self.size, self._whole = key, span.stop - span.start, whole

    @property
    def data(self) -> bytes:  # type: ignore[override]
        return self.read()

    def read(self) -> bytes:
        return self._whole._read_piece(self.digest)


def piece_number(key: str) -> int:
    return int(key[-_NUMBER_DIGITS:], 16)


def _span_of(key: str, size: int) -> slice:
    """The first piece has the opening quote too, and the last one the closing quote."""
    start = 1 + piece_number(key) * PIECE_SIZE
    stop = start + PIECE_SIZE
    return slice(0 if start == 1 else start, size if stop >= size - 1 else stop)


def as_stored(attachments: Mapping[str, Attachment]) -> dict[str, Attachment]:
    """Return the attachments with each very large one replaced by its pieces, by key."""
    return {
        key: each if key == each.digest else Piece(each, key)
        for each in attachments.values()
        for key in each._keys()
    }


def find_references(
    outline: bytes, fetch: Callable[[str], bytes] | None = None
) -> dict[str, Attachment]:
    """Return the unread attachments that an outline refers to, by digest."""
    if MARK not in outline:
        return {}
    return {
        digest.decode(): Attachment(
            digest=digest.decode(),
            size=int(size),
            checksum=int(checksum, 16),
            fetch=fetch,
            padding=len(pad),
        )
        for digest, size, checksum, pad in _REFERENCE.findall(outline)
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
