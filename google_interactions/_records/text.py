"""Text, and the checks on it and on its annotations."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._errors import RequestError
from .._json import copy_json
from .media import Media


@dataclass(frozen=True)
class Text:
    """Text with annotations in Google's form, whose offsets count UTF-8 bytes."""

    text: str
    annotations: Sequence[Mapping[str, Any]] = ()

    def __post_init__(self) -> None:
        check_text(self.text, "Text")
        if self.annotations != ():
            object.__setattr__(self, "annotations", _checked_annotations(self.annotations))

    @classmethod
    def spoken(cls, text: str, *, speaker: str | None = None, style: str | None = None) -> "Text":
        """Return one line for a speech model.

        Args:
            text: The words to say.
            speaker: Who says them: a name in the call's `speakers`.
            style: How to say them, such as `"excited, fast"`.

        Raises:
            RequestError: An argument is not a string.
        """
        given = {"speaker": speaker, "style": style}
        directions = {name: value for name, value in given.items() if value is not None}
        for name, value in directions.items():
            check_text(value, name)
        return cls(text, [{"type": "speech_metadata", **directions}] if directions else ())

    @property
    def speech_directions(self) -> dict[str, Any] | None:
        """The speaker and style, if the only annotation is the kind that `spoken` makes."""
        if len(self.annotations) != 1 or not isinstance(self.annotations[0], Mapping):
            return None
        note = dict(self.annotations[0])
        is_speech = note.pop("type", None) == "speech_metadata"
        return note if is_speech and note.keys() <= {"speaker", "style"} else None

    def map_text(self, change: Callable[[str], str]) -> "Text":
        """Return a copy with the text passed through `change`.

        If the text changes, its annotations are dropped, since their offsets no longer fit. A
        spoken line keeps its speaker and style.
        """
        text = change(self.text)
        if text == self.text:
            return self
        return Text(text, self.annotations if self.speech_directions else ())


def check_text(text: object, what: str) -> None:
    if not isinstance(text, str):
        raise RequestError(f"{what} must be a string, not {type(text).__name__}")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise RequestError(f"{what} has a lone surrogate at index {error.start}") from None


def as_content(part: object) -> Text | Media:
    """Return a part as it is sent: a string or a text file becomes `Text`."""
    if isinstance(part, str):
        return Text(part)
    if isinstance(part, Media):
        text = part.as_text()
        return part if text is None else Text(text)
    if isinstance(part, Text):
        _check_annotation_fields(part.annotations)
        return part
    is_file = isinstance(part, bytes | os.PathLike) or hasattr(part, "read")
    hint = ". For a file, use Media.from_path, from_file or from_bytes" if is_file else ""
    raise RequestError(f"Expected a string, Text or Media, not {type(part).__name__}{hint}")


def _checked_annotations(annotations: object) -> tuple[Mapping[str, Any], ...]:
    if not isinstance(annotations, list | tuple):
        raise RequestError("Annotations must be a list of dicts")
    return tuple(copy_json(annotations, "An annotation"))


def _check_annotation_fields(annotations: Iterable[object]) -> None:
    """Check annotations when the text is used, so that an error can name the tool call."""
    for note in annotations:
        if not isinstance(note, dict) or not isinstance(note.get("type"), str):
            raise RequestError("An annotation must be a dict with a 'type'")
        start = note.get("start_index", 0)
        end = note.get("end_index", start)
        if type(start) is not int or type(end) is not int or not 0 <= start <= end:
            raise RequestError("An annotation needs whole numbers, 0 <= start_index <= end_index")
        if not all(isinstance(note.get(key, ""), str) for key in ("url", "title")):
            raise RequestError("An annotation's url and title must be strings")
