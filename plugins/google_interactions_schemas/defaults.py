"""Keeps a default that may be a secret, such as a token, out of the schema that is sent."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from google_interactions import TypeSchema
from google_interactions.dialect_kit import Encoded

from .definitions import PREFIX

# Elsewhere, "default" is the name of a member, or part of a value.
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_HOLD_VALUES = ("const", "enum", "examples")


class SchemaWithPrivateDefaults(TypeSchema):
    """Sends only the defaults that are numbers, booleans or choices.

    `json_schema` keeps all that pydantic wrote, since a stored batch knows its settings by that.
    """

    @cached_property
    def encoded(self) -> Encoded:
        return TypeSchema(self._without_secrets(self.json_schema)).encoded

    def _without_secrets(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._without_secrets(item) for item in node]
        if not isinstance(node, dict):
            return node
        shown = {}
        for keyword, value in node.items():
            if keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                shown[keyword] = {name: self._without_secrets(x) for name, x in value.items()}
            elif keyword != "default":
                shown[keyword] = value if keyword in _HOLD_VALUES else self._without_secrets(value)
            elif isinstance(value, int | float) or value in self._choices(node, set()):
                shown[keyword] = value
        return shown

    def _choices(self, schema: Any, followed: set[str]) -> Iterator[object]:
        if not isinstance(schema, dict):
            return
        yield from [schema["const"]] if "const" in schema else schema.get("enum", ())
        inner = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
        if (reference := schema.get("$ref")) and reference not in followed:
            followed.add(reference)
            inner.append(self.json_schema.get("$defs", {}).get(reference.removeprefix(PREFIX)))
        for each in inner:
            yield from self._choices(each, followed)
