"""A field for a type whose JSON Schema and loader come from somewhere else."""

from collections.abc import Callable, Mapping
from typing import Any

from marshmallow import ValidationError

from google_interactions import is_lazy_text

from .containers import Array, FixedArray, Object
from .definitions import PREFIX, Definitions, map_values
from .fields import ANYTHING, SCALARS, Choice, Json, Named, StrictField, Wrapper, are_scalars
from .unions import one_of


class Document(Wrapper):
    """A foreign schema. `inner` has only its JSON types, so that a union can choose an option."""

    def __init__(self, document: Mapping[str, Any], load: Callable[[Any], object]) -> None:
        self._document, self._load = document, load
        self.has_only_text_choices = True
        definitions = document.get("$defs", {})
        self._named = {PREFIX + name: Named(name) for name in definitions}
        for name, schema in definitions.items():
            self._named[PREFIX + name].inner = self._outline(schema)
        super().__init__(self._outline(document))

    def describe(self, definitions: Definitions) -> Json:
        def translate(value: object, key: object) -> object:  # pydantic leaves lazy text as it is.
            return definitions.lookups.text(value) if is_lazy_text(value) else value

        return definitions.adopt(map_values(self._document, translate))

    def load(self, value: Any) -> Any:
        try:
            return self._load(value)
        except ValueError as error:
            raise ValidationError(f"{error!s:.500}" or "not a valid value") from None

    def _choice(self, choices: list[object]) -> StrictField:
        self.has_only_text_choices &= all(isinstance(choice, str) for choice in choices)
        return Choice(choices)

    def _outline(self, schema: Any) -> StrictField:
        match schema:
            case {"$ref": reference}:
                return self._named.get(reference, ANYTHING)
            case {"anyOf": options} | {"oneOf": options}:
                return one_of([self._outline(option) for option in options])
            case {"const": choice} if are_scalars([choice]):
                return self._choice([choice])
            case {"enum": choices} if are_scalars(choices):
                return self._choice(choices)
            case {"prefixItems": items, "minItems": least} if (
                least == len(items) == schema.get("maxItems")
            ):
                return FixedArray([self._outline(item) for item in items])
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
