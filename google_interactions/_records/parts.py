"""The pieces of a message, other than files."""

import copy
import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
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


@dataclass(frozen=True)
class ToolCall:
    """The model's wish to have a function called."""

    id: str
    name: str
    arguments: dict[str, Any]
    prefix: str = field(default="", repr=False)
    """What the model put before the name, such as `default_api:`. The result repeats it."""


@dataclass(frozen=True)
class ToolResult:
    """The answer to a `ToolCall`.

    A string, `Text`, `Media` or a list that holds one of the last two goes as it is. Any other
    value goes as JSON text or, with `native=True`, as a JSON object.
    """

    call_id: str
    content: Any
    _: KW_ONLY
    name: str | None = None
    is_error: bool = False
    native: bool = False
    value: tuple[Text | Media, ...] | dict[str, Any] = field(init=False, repr=False, compare=False)
    """`content` as it is sent: the parts, or the object if it is native."""

    def __post_init__(self) -> None:
        if not isinstance(self.call_id, str) or not self.call_id:
            raise RequestError(f"A ToolResult needs its call's id, not {self.call_id!r}")
        try:
            if not isinstance(self.is_error, bool):
                raise TypeError("is_error must be True or False")
            value = _as_object(self.content) if self.native else _as_parts(self.content)
        except (TypeError, ValueError, RecursionError) as error:
            raise RequestError(f"The result of call {self.call_id!r} is bad: {error}") from None
        object.__setattr__(self, "value", value)

    def named(self, name: str) -> "ToolResult":
        """Return a copy with this name. `content` is not read again: it may have changed since."""
        twin = copy.copy(self)
        object.__setattr__(twin, "name", name)
        return twin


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
    raise RequestError(f"Expected a string, Text or Media, not {type(part).__name__}")


def _checked_annotations(annotations: object) -> tuple[Mapping[str, Any], ...]:
    if not isinstance(annotations, list | tuple):
        raise RequestError("Annotations must be a list of dicts")
    return tuple(copy_json(annotations, "An annotation"))


def _check_annotation_fields(annotations: Iterable[object]) -> None:
    """Runs when the text is used, so that the error can name the call that it answers."""
    for note in annotations:
        if not isinstance(note, dict) or not isinstance(note.get("type"), str):
            raise RequestError("An annotation must be a dict with a 'type'")
        start = note.get("start_index", 0)
        end = note.get("end_index", start)
        if type(start) is not int or type(end) is not int or not 0 <= start <= end:
            raise RequestError("An annotation needs whole numbers, 0 <= start_index <= end_index")
        if not all(isinstance(note.get(key, ""), str) for key in ("url", "title")):
            raise RequestError("An annotation's url and title must be strings")


def _as_parts(content: object) -> tuple[Text | Media, ...]:
    if isinstance(content, str | Text | Media):
        return (as_content(content),)
    if isinstance(content, list | tuple) and any(isinstance(x, Text | Media) for x in content):
        return tuple(map(as_content, content))
    return (Text(_as_json_text(content)),)


def _as_object(content: object) -> dict[str, Any]:
    value = json.loads(_as_json_text(content))
    if not isinstance(value, dict):
        raise TypeError("a native result must be a JSON object")
    return value


def _as_json_text(content: object) -> str:
    return json.dumps(content, ensure_ascii=False, allow_nan=False, default=_jsonable)


def _jsonable(value: Any) -> object:
    import datetime
    import decimal
    import enum
    import uuid

    if isinstance(value, Text | Media):
        raise TypeError("Text and Media must be the result itself, or items of its list")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | datetime.timedelta | os.PathLike):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")
