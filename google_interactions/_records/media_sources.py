"""Reads the bytes and the type of a file from a path, an open file or a `data:` URL."""

import base64
import binascii
import io
import os
import reprlib
from dataclasses import dataclass
from typing import Any, BinaryIO, Self
from urllib.parse import unquote, unquote_to_bytes

from .._errors import RequestError
from . import media_types

MAX_FILE_BYTES = 2_000_000_000  # The Files API's limit.

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200


def quoted(value: object) -> str:
    """Return a repr that is short enough for an error, even if the value is a whole file."""
    return _SHORT.repr(value[:40] if isinstance(value, bytes | bytearray) else value)


def check_size(size: int, what: str) -> None:
    if size == 0:
        raise RequestError(f"{what} is empty")
    if size > MAX_FILE_BYTES:
        raise RequestError(
            f"{what} has {size:,} bytes. The service takes 100 MB in a request, and 2 GB in an "
            "uploaded file"
        )


def find_type(name: str, head: bytes, what: str) -> str:
    """Return the type by the name's ending, or else by the first bytes."""
    mime_type = media_types.type_by_name(name) or media_types.type_by_content(head)
    if mime_type is None:
        raise RequestError(f"Cannot tell the type of {what}: pass mime_type=")
    return mime_type


@dataclass(frozen=True)
class DiskFile:
    """A file as it was when the caller named it."""

    path: str
    size: int
    modified_ns: int

    @classmethod
    def at(cls, path: object) -> Self:
        if not isinstance(path, str | os.PathLike):
            raise RequestError(
                f"A {type(path).__name__} is not a path. Use Media.from_file for an open or "
                "uploaded file, or Media.from_bytes"
            )
        name = os.fsdecode(path)
        if name[:5].lower() == "data:":
            raise RequestError("A data: URL is not a path. Use Media.from_uri")
        try:
            status = os.stat(name)
        except (OSError, ValueError) as error:
            raise _unreadable(name, error) from None
        return cls(path=os.path.abspath(name), size=status.st_size, modified_ns=status.st_mtime_ns)

    def open(self) -> BinaryIO:
        try:
            return open(self.path, "rb")
        except OSError as error:
            raise _unreadable(self.path, error) from None

    def open_unchanged(self) -> BinaryIO:
        if self.at(self.path) != self:
            raise RequestError(f"{quoted(self.path)} has changed since Media.from_path was called")
        return self.open()


def _unreadable(name: str, error: Exception) -> RequestError:
    return RequestError(f"Cannot read {quoted(name)}: {getattr(error, 'strerror', error)}")


def read_open_file(file: Any, mime_type: str | None) -> tuple[bytes, str]:
    """Return the whole content of an open or uploaded file, and its type."""
    if not hasattr(file, "read"):
        raise RequestError(
            f"A {type(file).__name__} is not an open file. Use Media.from_path or Media.from_bytes"
        )
    # In Flask, `name` is the form field's, and `filename` the file's.
    name = str(getattr(file, "filename", None) or getattr(file, "name", None) or "")
    what = quoted(name) if name else "the file"
    try:
        content = _read_from_start(file, what)
        if isinstance(content, str):  # The file was opened in text mode.
            content = content.encode()
            by_name = media_types.base_type(mime_type or media_types.type_by_name(name))
            mime_type = by_name if media_types.is_text(by_name) else "text/plain"
    except (OSError, ValueError) as error:
        if isinstance(error, RequestError):
            raise
        raise RequestError(f"Cannot read {what}: {error!s:.200}") from None
    if not isinstance(content, bytes):
        raise RequestError(f"Reading {what} gave a {type(content).__name__}, not bytes")
    check_size(len(content), what.replace("the file", "The file", 1))
    return content, mime_type or _uploaded_type(file, name, content, what)


def _read_from_start(file: Any, what: str) -> object:
    """Read a whole file and restore its position, since a form may read it before and after."""
    seekable = getattr(file, "seekable", lambda: False)()
    if not seekable:
        return file.read()
    position = file.tell()
    try:
        file.seek(0, io.SEEK_END)
        check_size(file.tell() or 1, what)
        file.seek(0)
        return file.read()
    finally:
        file.seek(position)


def _uploaded_type(file: Any, name: str, content: bytes, what: str) -> str:
    # Browsers tell audio/webm from video/webm, which the ending cannot. On documents they are
    # often wrong: Windows calls a CSV file application/vnd.ms-excel.
    declared = str(getattr(file, "content_type", None) or "")
    if media_types.is_known_recording_or_image(declared):
        return declared
    guessed = media_types.type_by_name(name) or media_types.type_by_content(content)
    if guessed is None and media_types.base_type(declared) not in ("", media_types.UNKNOWN_TYPE):
        return declared
    mime_type = guessed or find_type(name, content, what)
    charset = getattr(file, "charset", None) or media_types.parameter(declared, "charset")
    return f"{mime_type}; charset={charset}" if charset else mime_type


def read_data_url(url: str) -> tuple[bytes, str]:
    """Return the content of a `data:` URL, and its type."""
    header, comma, payload = url[len("data:") :].partition(",")
    if not comma:
        raise RequestError("The data: URL has no comma before its content")
    data = unquote_to_bytes(payload.encode(errors="replace"))
    if header.lower().endswith(";base64"):
        header = header[: -len(";base64")]
        digits = b"".join(data.split()).rstrip(b"=")
        try:
            data = base64.b64decode(digits + b"=" * (-len(digits) % 4), b"-_", validate=True)
        except binascii.Error:
            raise RequestError("The data: URL's content is not valid base64") from None
    if not media_types.base_type(header):
        header = (media_types.type_by_content(data) or media_types.UNKNOWN_TYPE) + header
    return data, unquote(header)
