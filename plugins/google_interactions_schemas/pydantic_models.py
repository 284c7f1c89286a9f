"""pydantic's types, through pydantic's own methods. It is loaded only if the caller did so."""

import json
import sys
from collections.abc import Callable
from typing import Any, get_origin

from marshmallow import ValidationError

from .containers import Array, Object, Row
from .definitions import PREFIX, Definitions
from .fields import (
    ANYTHING,
    SCALARS,
    Choice,
    Converted,
    Json,
    Named,
    Strict,
    are_scalars,
)
from .members import unsupported
from .unions import one_of


def owns(thing: object) -> bool:
    """Say whether this is a type, or an item of `Annotated`, that only pydantic understands."""
    cls = thing if isinstance(thing, type) else type(thing)
    return "pydantic" in sys.modules and (
        cls.__module__.partition(".")[0] == "pydantic"
        or hasattr(cls, "__get_pydantic_core_schema__")
        or hasattr(cls, "__pydantic_validator__")
    )


def field_for(annotation: Any, where: str) -> Strict:
    try:
        if get_origin(annotation) is None and hasattr(annotation, "model_json_schema"):
            return _Model(annotation.model_json_schema(), annotation.model_validate_json)
        adapter = sys.modules["pydantic"].TypeAdapter(annotation)
        return _Model(adapter.json_schema(), adapter.validate_json)
    except Exception as error:
        raise unsupported(where, f"pydantic says: {error}") from error


class _Model(Converted):
    """Our fields check the JSON types, and then pydantic loads.

    Its own strict mode will not do: after a `before` validator, that refuses every date.
    """

    def __init__(self, document: Json, validate_json: Callable[[str], object]) -> None:
        self._document, self._validate_json = document, validate_json
        definitions = document.get("$defs", {})
        self._named = {PREFIX + name: Named(name) for name in definitions}
        for name, schema in definitions.items():
            self._named[PREFIX + name].inner = self._outline(schema)
        super().__init__(self._outline(document), self._load)

    def describe(self, definitions: Definitions) -> Json:
        return definitions.adopt(self._document)

    def _load(self, value: object) -> object:
        try:
            return self._validate_json(json.dumps(value))
        except sys.modules["pydantic"].ValidationError as error:
            problems: list[Any] = []
            for each in error.errors():
                problem = each["msg"]
                for step in reversed(each["loc"]):
                    problem = {step: problem}
                problems.append(problem)
            raise ValidationError(problems) from None

    def _outline(self, schema: Any) -> Strict:
        match schema:
            case {"$ref": reference}:
                return self._named.get(reference, ANYTHING)
            case {"anyOf": options} | {"oneOf": options}:
                return one_of([self._outline(option) for option in options])
            case {"const": choice} if are_scalars([choice]):
                return Choice([choice])
            case {"enum": choices} if are_scalars(choices):
                return Choice(choices)
            case {"prefixItems": items, "minItems": least} if (
                least == len(items) == schema.get("maxItems")
            ):
                return Row([self._outline(item) for item in items])
            case {"type": "array"}:
                return Array(
                    self._outline(None if "prefixItems" in schema else schema.get("items"))
                )
            case {"type": "object"}:
                members = {k: self._outline(v) for k, v in schema.get("properties", {}).items()}
                others = self._outline(schema.get("additionalProperties"))
                return Object(members, schema.get("required", ()), others)
            case {"type": str(kind)}:
                return SCALARS.get(kind, ANYTHING)
        return ANYTHING
