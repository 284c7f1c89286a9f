"""Files that go to a model or come from one."""

from __future__ import annotations

import dataclasses
import io
import math
import os
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self, TypedDict, Unpack
from urllib.parse import urlsplit

from .._base64 import LazyBase64
from .._errors import RequestError
from .._json import Encoded
from . import media_types
from .media_sources import DiskFile, check_size, find_type, quoted, read_data_url, read_open_file

if TYPE_CHECKING:
    from pathlib import Path

MAX_REQUEST_BYTES = 100_000_000
MAX_INLINE_BYTES = MAX_REQUEST_BYTES * 3 // 4  # Base64 adds a third.

_YOUTUBE_HOSTS = ("youtube.com", "www.youtube.com", "m.youtube.com", "youtu.be")
_SPEECH_SAMPLE_RATE = 24_000  # What Gemini's speech models use when they name no rate.

MediaKind = Literal["image", "audio", "video", "document"]
MEDIA_KINDS: tuple[MediaKind, ...] = ("image", "audio", "video", "document")


class MediaOptions(TypedDict, total=False):
    """The keyword arguments that every `Media.from_*` method takes."""

    resolution: Literal["low", "medium", "high", "ultra_high"] | None
    """The detail in which the model sees an image, a video or a document. More costs more."""
    start_offset: float | None
    """Where the model starts in a video or a recording, in seconds."""
    end_offset: float | None
    """Where the model stops in a video or a recording, in seconds."""
    fps: float | None
    """How many frames of a video the model sees for each second."""
    sample_rate: int | None
    """Samples a second, for raw PCM audio."""
    channels: int | None
    """The number of channels, for raw PCM audio."""


_KINDS_BY_OPTION = {
    "resolution": ("image", "video", "document"),
    "start_offset": ("video", "audio"),
    "end_offset": ("video", "audio"),
    "fps": ("video",),
    "sample_rate": ("audio",),
    "channels": ("audio",),
}


@dataclass(frozen=True)
class Media:
    """An image, a recording, a video or a document. It has either `data` or a `uri`."""

    kind: MediaKind
    mime_type: str | None
    data: bytes | None = field(default=None, repr=False)
    uri: str | None = None
    _: KW_ONLY
    resolution: str | None = field(default=None, repr=False)
    """The detail that the model sees, and so the cost: `low`, `medium`, `high` or `ultra_high`."""
    start_offset: float | None = field(default=None, repr=False)
    """Where the model starts in a video or a recording, in seconds."""
    end_offset: float | None = field(default=None, repr=False)
    """Where the model stops in a video or a recording, in seconds."""
    fps: float | None = field(default=None, repr=False)
    """How many frames of a video the model sees for each second. The service's default is 1."""
    sample_rate: int | None = field(default=None, repr=False)
    """Samples a second, for raw PCM audio."""
    channels: int | None = field(default=None, repr=False)
    """The number of channels, for raw PCM audio."""

    def __post_init__(self) -> None:
        if (self.data is None) == (self.uri is None):
            raise RequestError("Media needs either data or a URI")
        if not isinstance(self.mime_type, str | None):
            raise RequestError(f"mime_type must be a string, not {type(self.mime_type).__name__}")
        if self.mime_type is not None:
            vars(self)["mime_type"] = media_types.standard_spelling(self.mime_type)
        if self.is_pcm:
            for name, key in (("sample_rate", "rate"), ("channels", "channels")):
                stated = media_types.parameter(self.mime_type, key) or ""
                if getattr(self, name) is None and stated.isdecimal() and len(stated) < 10:
                    vars(self)[name] = int(stated) or None
        for name, value in self.options.items():
            self._check_option(name, value)

    @classmethod
    def from_bytes(cls, data: bytes, mime_type: str, **options: Unpack[MediaOptions]) -> Self:
        """Make media from bytes.

        Args:
            data: The content of the file.
            mime_type: Such as `image/png`. Common other spellings are understood.
            options: See `MediaOptions`.

        Raises:
            RequestError: The data is empty or over 2 GB, or the type or an option is wrong.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            hint = ". Use Media.from_file" if hasattr(data, "read") else ""
            raise RequestError(f"Media data must be bytes, not {type(data).__name__}{hint}")
        data = bytes(data)
        check_size(len(data), "The media data")
        if _checked_type(mime_type) == media_types.UNKNOWN_TYPE:
            mime_type = media_types.type_by_content(data) or mime_type
        return cls(kind=_kind_of(mime_type), mime_type=mime_type, data=data, **options)

    @classmethod
    def from_path(
        cls,
        path: str | os.PathLike[str],
        mime_type: str | None = None,
        **options: Unpack[MediaOptions],
    ) -> Media:
        """Make media from a file on disk.

        The file is read now, unless it is too large to go inline (75 MB). Such a file stays on disk
        until it is uploaded, and must not change before then.

        Args:
            path: Where the file is.
            mime_type: By default, the file's extension or else its content gives the type.
            options: See `MediaOptions`.

        Raises:
            RequestError: The file is unreadable, empty, over 2 GB or of no known type.
        """
        disk = DiskFile.at(path)
        what = quoted(os.fsdecode(path))
        check_size(disk.size or 1, what)  # A pipe has no size until it is read.
        stays_on_disk = disk.size > MAX_INLINE_BYTES
        with disk.open() as file:
            data = file.read(media_types.HEAD_BYTES if stays_on_disk else -1)
        check_size(len(data), what)
        media = cls.from_bytes(data, mime_type or find_type(disk.path, data, what), **options)
        return _LargeFile.like(media, disk) if stays_on_disk else media

    @classmethod
    def from_file(
        cls, file: Any, mime_type: str | None = None, **options: Unpack[MediaOptions]
    ) -> Self:
        """Make media from an open file, Django's `UploadedFile` or Flask's `FileStorage`.

        The whole file is read now, from its start. It is left open and at its old position.

        Args:
            file: An object with a `read` method.
            mime_type: By default, the upload's type, its name or its content gives the type.
            options: See `MediaOptions`.

        Raises:
            RequestError: The file is unreadable, empty, over 2 GB or of no known type.
        """
        return cls.from_bytes(*read_open_file(file, mime_type), **options)

    @classmethod
    def from_uri(
        cls, uri: str, mime_type: str | None = None, **options: Unpack[MediaOptions]
    ) -> Self:
        """Make media that the service fetches: a public URL, an upload or a YouTube video.

        Args:
            uri: The address. A `data:` URL is decoded, and goes inline.
            mime_type: By default, the extension in the address gives the type.
            options: See `MediaOptions`.

        Raises:
            RequestError: The address is not a URI, or its type is unknown.
        """
        if isinstance(uri, str) and uri.lstrip()[:5].lower() == "data:":
            data, declared = read_data_url(uri.strip())
            return cls.from_bytes(data, mime_type or declared, **options)
        try:
            address = urlsplit(uri) if isinstance(uri, str) else None
        except ValueError:
            address = None
        # A scheme of one letter is a Windows drive.
        if address is None or len(address.scheme) < 2 or address.scheme == "file":
            raise RequestError(
                f"{quoted(uri)} is not a URI that the service can fetch. For a file, use "
                "Media.from_path"
            )
        if mime_type is None and address.hostname in _YOUTUBE_HOSTS:
            return cls(kind="video", mime_type=None, uri=uri, **options)
        mime_type = mime_type or media_types.type_by_name(address.path)
        if mime_type is None:
            raise RequestError(
                f"Cannot tell the type of {quoted(address.path)} from its ending: pass mime_type="
            )
        return cls(kind=_kind_of(mime_type), mime_type=mime_type, uri=uri, **options)

    @property
    def options(self) -> dict[str, Any]:
        """The fields from `resolution` to `channels` that are set, by name."""
        return {name: x for name in _KINDS_BY_OPTION if (x := getattr(self, name)) is not None}

    @property
    def size(self) -> int:
        """The number of bytes in `data`, or 0 for a URI."""
        return 0 if self.uri is not None else len(self.data or b"")

    @property
    def is_pcm(self) -> bool:
        """Whether this is raw audio: 16-bit little-endian samples, with no header."""
        base = media_types.base_type(self.mime_type)
        return self.kind == "audio" and base in media_types.PCM_TYPES

    @property
    def suffix(self) -> str:
        """The file extension for what `save` writes, such as `.jpg`."""
        return ".wav" if self.is_pcm else media_types.ending_for(self.mime_type)

    @cached_property
    def encoded(self) -> Encoded:
        """The data as a JSON string of base64, which needs no escaping."""
        return Encoded(b'"', LazyBase64(bytes(self.data or b"")), b'"')

    def open(self) -> BinaryIO:
        """Return `data` as an open binary file. A large file is read from disk as it is used.

        Raises:
            RequestError: The media has only a URI, or its large file has changed.
        """
        if self.data is None:
            raise RequestError("This media has only a URI, and no data to read or save")
        return io.BytesIO(self.data)

    def playable(self) -> Media:
        """Return raw PCM as WAV, which players and browsers open. Return other media as it is."""
        if not self.is_pcm or self.data is None:
            return self
        import wave

        file = io.BytesIO()
        with wave.open(file, "wb") as sound:
            sound.setnchannels(self.channels or 1)
            sound.setsampwidth(2)
            sound.setframerate(self.sample_rate or _SPEECH_SAMPLE_RATE)
            sound.writeframes(self.data)
        return Media(kind="audio", mime_type="audio/wav", data=file.getvalue())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the media to a file. Raw PCM is written as WAV, and all else as it is.

        Args:
            path: The file to create or replace. `suffix` gives the right extension.

        Returns:
            The path.

        Raises:
            RequestError: The media has only a URI.
            OSError: The file cannot be written.
        """
        from pathlib import Path

        with self.playable().open() as source:
            content = source.read()  # First, since the target may be the source.
        target = Path(path)
        target.write_bytes(content)
        return target

    def as_text(self) -> str | None:
        """Return the content of an inline text file, or None for any other media.

        The service refuses most text files as documents, so they are sent as text.

        Raises:
            RequestError: The file is binary, or is not in Unicode or the encoding that it names.
        """
        base = media_types.base_type(self.mime_type)
        if self.uri is not None or not media_types.may_be_text(base):
            return None
        with self.open() as file:
            head = file.read(media_types.HEAD_BYTES)
        named = media_types.parameter(self.mime_type, "charset")
        if not media_types.looks_like_text(head):
            if not media_types.is_text(base):
                return None
            if named is None:
                raise RequestError(
                    f"The {base:.80} file has NUL bytes, so it is binary, or is UTF-16 or UTF-32 "
                    "without a byte order mark. Give its real type or its encoding, as in "
                    'mime_type="video/mpeg" or mime_type="text/plain; charset=utf-16-le"'
                )
        charset = named or media_types.marked_encoding(head) or "utf-8"
        try:
            return (self.data or b"").decode(charset).removeprefix("\ufeff")
        except (ValueError, LookupError) as error:
            raise RequestError(
                f"The {base:.80} file is not {charset:.40} text ({error!s:.100}). Save it as "
                'UTF-8, or name its encoding, as in mime_type="text/plain; charset=cp1252"'
            ) from None

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from .notebook import media_bundle

        return media_bundle(self)

    def _check_option(self, name: str, value: Any) -> None:
        if self.kind not in _KINDS_BY_OPTION[name]:
            kinds = " or ".join(_KINDS_BY_OPTION[name])
            raise RequestError(f"{name} is for {kinds} media, and this is {self.kind!s:.40}")
        is_number = type(value) is not bool and isinstance(value, int | float) and value < math.inf
        if name == "resolution":
            valid = value in ("low", "medium", "high", "ultra_high")
            expected = "'low', 'medium', 'high' or 'ultra_high'"
        elif name == "start_offset":
            valid, expected = is_number and value >= 0, "a number of seconds, zero or more"
        elif name == "end_offset":
            valid = is_number and value > (self.start_offset or 0)
            expected = "a number of seconds, after start_offset"
        elif name == "fps":
            valid, expected = is_number and value > 0, "a positive number"
        else:
            valid, expected = type(value) is int and value > 0, "a positive whole number"
        if not valid:
            raise RequestError(f"{name} must be {expected}, not {quoted(value)}")


class _LargeFile(Media):
    """A file that is too large to go inline. It is read only if something asks for `data`."""

    _disk: DiskFile | None = None  # A copy from `dataclasses.replace` has its data instead.

    @classmethod
    def like(cls, media: Media, disk: DiskFile) -> Self:
        large = object.__new__(cls)
        names = [each.name for each in dataclasses.fields(media) if each.name != "data"]
        vars(large).update({name: getattr(media, name) for name in names}, _disk=disk)
        return large

    @cached_property
    def data(self) -> bytes:
        with self.open() as file:
            return file.read()

    @property
    def size(self) -> int:
        return self._disk.size if self._disk else super().size

    def open(self) -> BinaryIO:
        unread = self._disk if "data" not in vars(self) else None
        return unread.open_unchanged() if unread else super().open()


def _checked_type(mime_type: object) -> str:
    """Return the base type, in the service's spelling."""
    if not isinstance(mime_type, str) or "/" not in mime_type or len(mime_type) > 255:
        raise RequestError(f"mime_type must be like 'image/png', not {quoted(mime_type)}")
    return media_types.base_type(media_types.standard_spelling(mime_type))


def _kind_of(mime_type: str) -> MediaKind:
    major = _checked_type(mime_type).partition("/")[0]
    return next((kind for kind in MEDIA_KINDS if kind == major), "document")
