"""The files that a request would send inline, and the links that may go in their place."""

import binascii
import zlib
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import BinaryIO

from .attachments import PIECE_SIZE, Attachment, piece_number
from .media import MAX_INLINE_BYTES, Media
from .stand_ins import StoredMedia

_BLOCK_BYTES = 3 << 18  # A multiple of three, so that base64 pads only the last block.


class InlineFile:
    """A file in a request's input, tool results or history. Get these from `send.inline_files`.

    A stored file is read only on demand.
    """

    def __init__(self, media: Media) -> None:
        self._media = media
        self.mime_type = media.mime_type

    def __repr__(self) -> str:
        return f"<InlineFile {self.digest[:12]} of type {self.mime_type}>"

    @property
    def digest(self) -> str:
        """Identifies the content in every process. It is also the digest of a chat's attachment."""
        return self.attachment.digest

    @property
    def attachment(self) -> Attachment:
        """The file as a history holds it."""
        media = self._media
        if isinstance(media, StoredMedia):
            return media.attachment
        hashes = self._hashes
        return Attachment(
            hashes.encoded_sha256,
            hashes.encoded_size,
            hashes.encoded_crc32,
            fetch=partial(_encode_piece, media) if media.size > MAX_INLINE_BYTES else None,
            padding=-media.size % 3,
        )

    def open(self) -> BinaryIO:
        """Return the content as an open file. This reads a stored file from its store."""
        return self._media.open()

    def read_sha256(self) -> str:
        """Return the SHA-256 of the content, in hex. This reads a stored file from its store."""
        return self._hashes.sha256

    def is_larger_than(self, size: int) -> bool:
        """Return whether the content has more than `size` bytes."""
        return self._media.size > size

    def matches(self, *, size: int | None, sha256: str | None) -> bool:
        """Return whether a copy's `size` and `sha256` fit this file, without reading a store."""
        if size is not None and size != self._media.size:
            return False
        is_stored = isinstance(self._media, StoredMedia)
        return sha256 is None or is_stored or sha256 == self.read_sha256()

    @cached_property
    def _hashes(self) -> "_Hashes":
        # They are kept on the media, which a batch or a run may send many times.
        cache = vars(self._media)
        if "_hashes" not in cache:
            cache["_hashes"] = _hash(self._media)
        hashes: _Hashes = cache["_hashes"]
        return hashes


@dataclass(frozen=True, kw_only=True)
class Link:
    """Says that the service can fetch an inline file's content from a URI.

    Give `size` and `sha256` as the holder of the copy reports them. The request is refused with
    `AuditError` if they are not the file's.
    """

    file: InlineFile
    uri: str
    size: int | None = None
    sha256: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class _Hashes:
    sha256: str
    encoded_sha256: str
    encoded_size: int
    encoded_crc32: int


def _encode_piece(media: Media, key: str) -> bytes:
    """Return a piece of the attachment for a file that is too large to go inline."""
    length = PIECE_SIZE * 3 // 4
    start = piece_number(key) * length
    with media.open() as file:
        file.seek(start)
        text = binascii.b2a_base64(file.read(length), newline=False)
    return b'"' * (start == 0) + text + b'"' * (start + length >= media.size)


def _hash(media: Media) -> _Hashes:
    """Hash the content, and the JSON string of its base64, in one pass and in little memory."""
    import hashlib

    plain, encoded, crc32, size = hashlib.sha256(), hashlib.sha256(b'"'), zlib.crc32(b'"'), 1
    with media.open() as file:
        while block := file.read(_BLOCK_BYTES):
            text = binascii.b2a_base64(block, newline=False)
            plain.update(block)
            encoded.update(text)
            crc32, size = zlib.crc32(text, crc32), size + len(text)
    encoded.update(b'"')
    return _Hashes(
        sha256=plain.hexdigest(),
        encoded_sha256=encoded.hexdigest(),
        encoded_size=size + 1,
        encoded_crc32=zlib.crc32(b'"', crc32),
    )
