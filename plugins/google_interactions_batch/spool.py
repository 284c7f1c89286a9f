"""Keeps a long sequence on disk, so that memory does not grow with the input."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """A list in a temporary file. Append every item first, then iterate, one pass at a time."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._length = 0

    def append(self, item: T) -> None:
        self._file.write(pickle.dumps(item))
        self._length += 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        for _ in range(self._length):
            yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
