"""Converts between a field and a `TypeSchema`, whose errors name the path and the problem."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from marshmallow import ValidationError
from marshmallow.exceptions import SCHEMA

from google_interactions import TypeSchema

from .cache import Lookups
from .defaults import SchemaWithPrivateDefaults
from .definitions import Definitions
from .documents import Document
from .fields import StrictField

_MAX_PROBLEMS = 10


def to_schema(field: StrictField, lookups: Lookups, description: str = "") -> TypeSchema:
    return SchemaWithPrivateDefaults(
        json_schema=Definitions(lookups).document(field),
        load=_Loader(field),
        description=description,
    )


def to_field(schema: TypeSchema) -> StrictField:
    """Return a plugin's schema as a field, to put inside another type."""
    # Reusing the original field lets errors name their whole path.
    if isinstance(schema.load, _Loader):
        return schema.load.field
    return Document(schema.json_schema, schema.load)


@dataclass(frozen=True, eq=False)
class _Loader:
    field: StrictField

    def __call__(self, value: object) -> Any:
        try:
            return self.field.load(value)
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
