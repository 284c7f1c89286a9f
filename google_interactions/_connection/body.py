"""Request bodies that are sent block by block, so that they are never whole in memory."""

import os
from collections.abc import Iterator
from typing import IO, TypeAlias

from .._errors import RequestError
from .._json import Encoded

_BLOCK_SIZE = 1 << 18


class FileBody:
    """A seekable binary file, from its present position to its present end.

    Each iteration starts again at that position, since a caller's session may send it twice.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        try:
            binary = isinstance(file.read(0), bytes)
            self._start = file.tell()
            file.seek(0, os.SEEK_END)
            self._size = max(0, file.tell() - self._start)
            file.seek(self._start)
        except (OSError, ValueError, AttributeError) as error:
            raise RequestError(f"The body must be bytes or a seekable file: {error}") from None
        if not binary:
            raise RequestError("The body's file must be opened in binary mode")

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[bytes]:
        left = self._size
        try:
            self._file.seek(self._start)
            while left and (block := self._file.read(min(left, _BLOCK_SIZE))):
                left -= len(block)
                yield block
        except (OSError, ValueError) as error:
            raise RequestError(f"The body's file could not be read: {error}") from None
        if left:  # The server would otherwise wait for the missing bytes until the deadline.
            raise RequestError("The body's file became shorter while it was being sent")


Body: TypeAlias = bytes | Encoded | FileBody | None


def prepare_body(body: bytes | Encoded | IO[bytes] | None) -> Body:
    """Return the body in a form that has a length, or None if it is empty."""
    if body is None or isinstance(body, bytes | Encoded):
        return body or None
    return FileBody(body) or None
