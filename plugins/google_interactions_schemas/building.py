"""From a type or a callable to a `TypeSchema`, whose errors say where and what."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from marshmallow import ValidationError
from marshmallow.exceptions import SCHEMA

from google_interactions import RequestError, TypeSchema

from .annotations import Translator
from .callables import Callee
from .definitions import Definitions
from .fields import Strict
from .members import ROOT
from .parameters import read_parameters

_MAX_PROBLEMS = 10


def build(source: object) -> tuple[TypeSchema, bool]:
    """Return the schema, and whether it may be cached."""
    definitions = Definitions()
    try:
        if isinstance(source, Callee):
            field, description = read_parameters(source)
        else:
            field, description = Translator().field(source, ROOT), ""
        schema = TypeSchema(definitions.document(field), partial(_load, field), description)
        return schema, not definitions.varies
    except RecursionError:
        raise RequestError("A type is nested too deeply to describe, or has no end") from None


def _load(field: Strict, value: object) -> Any:
    try:
        return field.deserialize(value)
    except ValidationError as error:
        problems = list(islice(_problems(error.messages, ""), _MAX_PROBLEMS + 1))
    problems[_MAX_PROBLEMS:] = ["and more"] if len(problems) > _MAX_PROBLEMS else []
    raise ValueError("; ".join(problems))


def _problems(messages: object, path: str) -> Iterator[str]:
    if isinstance(messages, dict):
        for key, inner in messages.items():
            step = f"[{key}]" if isinstance(key, int) else "" if key == SCHEMA else f".{key!s:.80}"
            yield from _problems(inner, path + step)
    elif isinstance(messages, list):
        for inner in messages:
            yield from _problems(inner, path)
    else:
        yield f"{path.removeprefix('.')}: {messages}" if path else str(messages)
