"""What is sent for a row."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from google_interactions import Media

from .media_json import dump_media, load_media


@dataclass(frozen=True)
class Prompt:
    """What is sent for one row."""

    id: str
    text: str
    attachments: tuple[Media, ...] = ()

    @property
    def parts(self) -> list[str | Media]:
        return [self.text, *self.attachments] if self.text else [*self.attachments]

    @property
    def digest(self) -> str:
        """SHA-256, in hex, of the text and of the attachments' contents."""
        files = [
            [media.mime_type, media.uri or hashlib.sha256(media.data or b"").hexdigest()]
            + ([media.options] if media.options else [])
            for media in self.attachments
        ]
        return hashlib.sha256(json.dumps([self.text, files]).encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "attachments": list(map(dump_media, self.attachments))}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["id"], data["text"], tuple(map(load_media, data["attachments"])))


@dataclass(frozen=True)
class Draft:
    """A prompt whose files are still on disk."""

    id: str
    text: str
    attachments: tuple[Media | Path, ...]

    def load(self) -> Prompt:
        files = (Media.from_path(x) if isinstance(x, Path) else x for x in self.attachments)
        return Prompt(self.id, self.text, tuple(files))
