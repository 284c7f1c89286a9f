"""Opens what the caller wants to upload, and finds its size and type without reading it all."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import IO, Any

from google_interactions import Media, RequestError

MAX_FILE_BYTES = 2_000_000_000
_BLOCK_BYTES = 1 << 20
_HEAD_BYTES = 8192  # Enough to tell a file's type by its content.


@dataclass(frozen=True, kw_only=True)
class Source:
    """An open, seekable file that is ready to upload."""

    file: IO[bytes]
    size: int
    mime_type: str
    name: str | None = None
    """The file's name, without its folder."""

    def read(self, offset: int, count: int) -> bytes:
        """Return exactly these bytes, or raise `RequestError`."""
        blocks = []
        with _reading(self.name):
            self.file.seek(offset)
            while count and (block := self.file.read(count)):
                blocks.append(block)
                count -= len(block)
        if count:
            raise RequestError("The file became shorter while it was being uploaded")
        return b"".join(blocks)

    def version(self) -> tuple[int, int] | None:
        """Return a value that changes when the file is written to, or None if it is in memory."""
        if not isinstance(self.file, io.BufferedReader | io.BufferedRandom | io.FileIO):
            return None
        try:
            status = os.fstat(self.file.fileno())
        except io.UnsupportedOperation:
            return None
        return status.st_size, status.st_mtime_ns


@contextmanager
def open_source(given: object, mime_type: str | None) -> Iterator[Source]:
    """Open a path, a `Media` or an open file. A caller's file stays open, at its old position."""
    with ExitStack() as cleanup:
        name = _name_of(given)
        with _reading(name):
            file = _open(given, cleanup)
            size = file.seek(0, os.SEEK_END) or file.tell()
            file.seek(0)
            head = file.read(_HEAD_BYTES)
        _check_size(size, name)
        mime_type = mime_type or (given.mime_type if isinstance(given, Media) else None)
        # `Media` knows the rules for types. It is shown only the start of the file.
        sample = SimpleNamespace(
            read=lambda: head, name=name, content_type=getattr(given, "content_type", None)
        )
        mime_type = str(Media.from_file(sample, mime_type).mime_type)
        yield Source(file=file, size=size, mime_type=mime_type, name=name)


def _open(given: Any, cleanup: ExitStack) -> IO[bytes]:
    file: IO[bytes]
    if isinstance(given, str | os.PathLike):
        file = cleanup.enter_context(open(given, "rb"))  # noqa: SIM115
    elif isinstance(given, Media):
        file = cleanup.enter_context(given.open())
    elif hasattr(given, "read") and isinstance(given.read(0), bytes):
        file = given
    else:
        raise RequestError(
            f"upload takes a path, a Media or a file that is open in binary mode, not this "
            f"{type(given).__name__}. For bytes, use Media.from_bytes"
        )
    if getattr(file, "seekable", lambda: False)():
        cleanup.callback(file.seek, file.tell())
        return file
    # The service needs the size first, and resuming must seek, so a pipe is copied to disk.
    copy = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while copy.tell() <= MAX_FILE_BYTES and (block := file.read(_BLOCK_BYTES)):
        copy.write(block)
    return copy


def _name_of(given: object) -> str | None:
    # In Flask, `name` is the form field's, and `filename` the file's.
    named = getattr(given, "filename", None) or getattr(given, "name", None)
    path = given if isinstance(given, str | os.PathLike) else named
    return os.path.basename(os.fsdecode(path)) if isinstance(path, str | os.PathLike) else None


def _check_size(size: int, name: str | None) -> None:
    subject = f"{name!r:.200}" if name else "The file"
    if size == 0:
        raise RequestError(f"{subject} is empty")
    if size > MAX_FILE_BYTES:
        raise RequestError(f"{subject} has {size:,} bytes, over the Files API's limit of 2 GB")


@contextmanager
def _reading(name: str | None) -> Iterator[None]:
    try:
        yield
    except RequestError:
        raise
    except (OSError, ValueError) as error:
        subject = f"{name!r:.200}" if name else "the file"
        reason = getattr(error, "strerror", None) or error
        raise RequestError(f"Cannot read {subject}: {reason}") from None
