"""A large file's base64, which is written to the socket block by block."""

import binascii
from collections.abc import Iterator

# A multiple of three, so that only the last block is padded. It is small enough for the allocator
# to reuse one block's memory for the next, and not ask the system for more.
_BLOCK_SIZE = 60_000


class LazyBase64:
    """The base64 of some bytes, which is not computed until it is needed.

    Most files are sent once. Encoding such a file whole would spend half of the time on getting
    fresh memory, so the first iteration keeps nothing. A second one keeps the result, since a file
    that is sent twice is usually sent many times.
    """

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._whole: bytes | None = None
        self._was_iterated = False

    def __len__(self) -> int:
        return (len(self._source) + 2) // 3 * 4

    def __bytes__(self) -> bytes:
        if self._whole is None:
            self._whole = binascii.b2a_base64(self._source, newline=False)
        return self._whole

    def __iter__(self) -> Iterator[bytes]:
        if self._was_iterated or self._whole is not None:
            yield bytes(self)
            return
        self._was_iterated = True
        source = memoryview(self._source)
        for start in range(0, len(source), _BLOCK_SIZE):
            yield binascii.b2a_base64(source[start : start + _BLOCK_SIZE], newline=False)
