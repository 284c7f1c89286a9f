"""Lets a dialect read outlines without reading their attachments.

Each reference becomes a *stand-in*: a short string that is valid as text and as base64. What the
dialect makes of it is then turned back into the text, or into a file that is read on first use.
"""

import base64
import dataclasses
import json
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any, BinaryIO

from .._errors import StoreError
from .._json import Encoded, encode_json
from .attachments import LARGEST_WHOLE, Attachment, replace_references
from .media import Media

_PREFIX = os.urandom(12).hex()  # It is random, so that nobody's text can pass for a stand-in.
_STAND_IN = re.compile(f"{_PREFIX}([0-9a-f]{{64}})")
_QUOTED_STAND_IN = re.compile(f'"{_STAND_IN.pattern}"'.encode())
_DECODED_SIZE = (len(_PREFIX) + 64) * 3 // 4


class StoredMedia(Media):
    """A file in a stored chat. Its `data` is read from the store on first use."""

    attachment: Attachment

    def __init__(self, like: Media, attachment: Attachment) -> None:
        vars(self).update(_described(like), attachment=attachment)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Media):
            return NotImplemented
        return _described(self) == _described(other) and self.data == other.data

    __hash__ = Media.__hash__

    @cached_property
    def data(self) -> bytes:
        return _decode(self.attachment.read())

    @property
    def size(self) -> int:
        return self.attachment.file_size

    def open(self) -> BinaryIO:
        if self.attachment.size <= LARGEST_WHOLE:
            return super().open()
        import tempfile

        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            file.writelines(map(_decode, self.attachment.read_pieces()))
            file.seek(0)
            on_failure.pop_all()
        return file

    @cached_property
    def encoded(self) -> Encoded:
        return Encoded(self.attachment.read())

    def as_text(self) -> None:
        """Return None without reading: a text file became `Text` when it entered the chat."""


def _decode(piece: bytes) -> bytes:
    text = piece.strip(b'"')
    try:
        return base64.b64decode(text + b"=" * (-len(text) % 4), b"-_")
    except ValueError:
        raise StoreError("A stored file is damaged") from None


def _described(media: Media) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(Media) if field.name != "data")
    return {name: getattr(media, name) for name in names}


def stand_in_for(attachment: Attachment) -> str:
    return _PREFIX + attachment.digest


def with_stand_in(media: Media, attachment: Attachment) -> Media:
    """Return media that a dialect encodes as the stand-in. `restore_media` undoes this."""
    return Media(**_described(media), data=base64.b64decode(stand_in_for(attachment)))


def parse_outline(outline: bytes) -> Any:
    """Parse an outline, with a stand-in for each attachment."""
    return json.loads(replace_references(outline, lambda digest: f'"{_PREFIX}{digest}"'.encode()))


def encode_outline(value: object, attachments: Mapping[str, Attachment]) -> bytes:
    """Undo `parse_outline`."""
    return with_references(encode_json(value), attachments)


def with_references(data: bytes, attachments: Mapping[str, Attachment]) -> bytes:
    """Return JSON with a reference in the place of each stand-in."""
    if not attachments:
        return data
    return _QUOTED_STAND_IN.sub(lambda found: attachments[found[1].decode()].reference, data)


def restore_media(media: Media, attachments: Mapping[str, Attachment]) -> Media:
    """Return the file that a dialect read from a stand-in, or any other file as it is."""
    if isinstance(media, StoredMedia) or not media.data or len(media.data) != _DECODED_SIZE:
        return media
    found = _STAND_IN.fullmatch(base64.b64encode(media.data).decode())
    return StoredMedia(media, attachments[found[1]]) if found else media


def restore_text(value: Any, attachments: Mapping[str, Attachment]) -> Any:
    """Return a JSON value with the text of each attachment in the place of its stand-in."""
    if not attachments:
        return value
    if isinstance(value, str):
        return _STAND_IN.sub(lambda found: json.loads(attachments[found[1]].read()), value)
    if isinstance(value, list):
        return [restore_text(item, attachments) for item in value]
    if isinstance(value, dict):
        return dict(restore_text(list(pair), attachments) for pair in value.items())
    return value
