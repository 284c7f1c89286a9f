"""What is sent for a row."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from google_interactions import Media, Message, Text

from .media_json import dump_media, load_media


@dataclass(frozen=True)
class Prompt:
    """What is sent for one row: any earlier messages, then the user's text and attachments."""

    id: str
    """The row's id."""
    text: str
    attachments: tuple[Media, ...] = ()
    history: tuple[Message, ...] = ()
    """The messages that come before `text`, in a row that has several."""

    @property
    def parts(self) -> list[str | Media]:
        """The content of the last message."""
        return [self.text, *self.attachments] if self.text else [*self.attachments]

    @property
    def messages(self) -> list[Message]:
        """The whole input of the call."""
        return [*self.history, Message("user", self.parts)] if self.parts else [*self.history]

    @property
    def digest(self) -> str:
        """The SHA-256, in hex, of the text, the attachments' contents and the history."""
        content: list[object] = [self.text, list(map(fingerprint, self.attachments))]
        for message in self.history:
            content.append([message.role, *map(fingerprint, message.parts)])
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        """Return the prompt as plain data, to send to another process."""
        return {
            "id": self.id,
            "text": self.text,
            "attachments": list(map(dump_media, self.attachments)),
            "history": [[x.role, list(map(_dump_part, x.parts))] for x in self.history],
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the prompt for which `to_json` gave `data`."""
        history = (
            Message(role, [x if isinstance(x, str) else load_media(x) for x in parts])
            for role, parts in data["history"]
        )
        return cls(
            id=data["id"],
            text=data["text"],
            attachments=tuple(map(load_media, data["attachments"])),
            history=tuple(history),
        )


@dataclass(frozen=True)
class UnloadedPrompt:
    """A prompt whose attachments are still on disk."""

    id: str
    text: str
    attachments: tuple[Media | Path, ...]
    history: tuple[Message, ...]

    def load(self) -> Prompt:
        files = (Media.from_path(x) if isinstance(x, Path) else x for x in self.attachments)
        return Prompt(id=self.id, text=self.text, attachments=tuple(files), history=self.history)


def fingerprint(part: Any) -> Any:
    """Return what stands for a part in a digest. For a file, that begins with its type."""
    if isinstance(part, Text):
        return part.text
    if (content := part.uri) is None:
        with part.open() as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    return [part.mime_type, content, *([part.options] if part.options else [])]


def _dump_part(part: Any) -> object:
    return part.text if isinstance(part, Text) else dump_media(part)
