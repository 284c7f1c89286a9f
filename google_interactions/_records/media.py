"""Files that go to a model or come from one."""

import binascii
import io
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self
from urllib.parse import urlsplit

from .._errors import RequestError
from .._json import Encoded

MAX_REQUEST_BYTES = 100_000_000
_MAX_INLINE_BYTES = MAX_REQUEST_BYTES * 3 // 4  # Base64 adds a third.

# The service's own spellings, and endings that systems disagree on or do not know.
_TYPES_BY_ENDING = {
    **{f".{name}": f"image/{name}" for name in ("webp", "heic", "heif", "bmp")},
    **{f".{name}": f"audio/{name}" for name in ("wav", "aiff", "aac", "ogg", "flac", "m4a")},
    **{f".{name}": f"video/{name}" for name in ("mov", "avi", "webm", "wmv")},
    **dict.fromkeys((".log", ".ini", ".toml", ".yaml", ".yml", ".jsonl", ".rst"), "text/plain"),
    **dict.fromkeys((".ts", ".rs", ".go", ".rb", ".sh", ".sql"), "text/plain"),
    ".opus": "audio/opus",
    ".flv": "video/x-flv",
    ".3gp": "video/3gpp",
    ".md": "text/markdown",
    ".csv": "text/csv",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
}
_PIECE = 3 << 15  # A multiple of three, so that base64 pads only the last one.
_TEXT_SUBTYPES = ("json", "xml", "rtf", "yaml", "x-yaml", "javascript", "x-ndjson", "toml")
_YOUTUBE_HOSTS = ("youtube.com", "www.youtube.com", "m.youtube.com", "youtu.be")

MediaKind = Literal["image", "audio", "video", "document"]
MEDIA_KINDS: tuple[MediaKind, ...] = ("image", "audio", "video", "document")


@dataclass(frozen=True)
class Media:
    """An image, a recording, a video or a document. It has `data` or a `uri`."""

    kind: MediaKind
    mime_type: str | None
    data: bytes | None = field(default=None, repr=False)
    uri: str | None = None

    def __post_init__(self) -> None:
        if (self.data is None) == (self.uri is None):
            raise RequestError("Media needs either data or a URI")

    @classmethod
    def from_bytes(cls, data: bytes, mime_type: str) -> Self:
        """Send these bytes inline."""
        if not isinstance(data, bytes | bytearray | memoryview):
            raise RequestError(f"Media data must be bytes, not {type(data).__name__}")
        _check_size(len(data), "The media data")
        return cls(_kind_of(mime_type), mime_type, bytes(data))

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], mime_type: str | None = None) -> Self:
        """Read a file now, to send it inline. Its ending gives the type unless you do."""
        name = os.fspath(path)
        try:
            with open(name, "rb") as file:
                _check_size(os.fstat(file.fileno()).st_size or 1, repr(name))
                mime_type = mime_type or _guess_type(name)
                data = file.read()
        except OSError as error:
            raise RequestError(f"Cannot read {name!r}: {error.strerror}") from error
        _check_size(len(data), repr(name))
        return cls.from_bytes(data, mime_type)

    @classmethod
    def from_uri(cls, uri: str, mime_type: str | None = None) -> Self:
        """Have the service fetch a public URL, an uploaded file or a YouTube video."""
        try:
            address = urlsplit(uri)
        except (ValueError, AttributeError):
            address = None
        if not isinstance(uri, str) or address is None or not address.scheme:
            raise RequestError(f"{uri!r} is not a URI; for a file, use Media.from_path")
        if mime_type is None and address.hostname in _YOUTUBE_HOSTS:
            return cls("video", None, uri=uri)
        mime_type = mime_type or _guess_type(address.path)
        return cls(_kind_of(mime_type), mime_type, uri=uri)

    @cached_property
    def encoded(self) -> Encoded:
        """The data as a JSON string of base64, which needs no escaping."""
        data, text = memoryview(self.data or b""), io.BytesIO()
        text.write(b'"')
        for start in range(0, len(data), _PIECE):  # Fresh memory is dear, so it is filled once.
            text.write(binascii.b2a_base64(data[start : start + _PIECE], newline=False))
        text.write(b'"')
        return Encoded(text.getvalue())

    def as_text(self) -> str | None:
        """Return the content of an inline text file, which the service refuses as a document."""
        if self.data is None or self.mime_type is None:
            return None
        essence, _, parameters = self.mime_type.lower().partition(";")
        major, _, subtype = essence.strip().partition("/")
        if major != "text" and subtype.rpartition("+")[2] not in _TEXT_SUBTYPES:
            return None
        charset = parameters.partition("charset=")[2].partition(";")[0].strip('" ') or "utf-8"
        try:
            return self.data.decode(charset).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise RequestError(
                f"The {essence} file is not {charset} text ({error}). Save it as UTF-8, or name "
                f'its encoding, as in mime_type="{essence}; charset=cp1252"'
            ) from None


def _check_size(size: int, what: str) -> None:
    if size == 0:
        raise RequestError(f"{what} is empty")
    if size > _MAX_INLINE_BYTES:
        raise RequestError(
            f"{what} has {size:,} bytes, which in base64 is over the service's 100 MB for a "
            "request. Upload it and use Media.from_uri"
        )


def _kind_of(mime_type: str) -> MediaKind:
    if not isinstance(mime_type, str) or "/" not in mime_type:
        raise RequestError(f"mime_type must be like 'image/png', not {mime_type!r}")
    major = mime_type.partition("/")[0].lower()
    return next((kind for kind in MEDIA_KINDS if kind == major), "document")


def _guess_type(name: str) -> str:
    import mimetypes

    ending = os.path.splitext(name)[1].lower()
    mime_type = _TYPES_BY_ENDING.get(ending) or mimetypes.guess_type("file" + ending)[0]
    if mime_type is None:
        raise RequestError(f"Cannot tell the type of {name!r} from its ending: pass mime_type=")
    return mime_type
