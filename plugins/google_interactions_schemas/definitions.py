"""One JSON Schema document: the root inline, and `$defs` only for what is used again."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from .cache import Lookups
from .fields import Json, Named, StrictField

PREFIX = "#/$defs/"
_ROOT_NAME = "_Root"


class Definitions:
    def __init__(self, lookups: Lookups | None = None) -> None:
        self.lookups = lookups or Lookups()
        self._schemas: dict[str, Json | None] = {}
        self._references: dict[Named, str] = {}
        self._uses = Counter[str]()

    def document(self, root: StrictField) -> Json:
        schema = self._inline(root.describe(self))
        shared = {
            reference: self._inline(definition)
            for reference, definition in self._schemas.items()
            if self._uses[reference] != 1
        }
        renames = {}
        if schema.get("$ref") in shared:  # The root holds itself.
            reference = schema.pop("$ref")
            schema, renames = shared.pop(reference) | schema, {reference: "#"}
        if shared:
            schema["$defs"] = {key.removeprefix(PREFIX): each for key, each in shared.items()}
        return _rename(schema, renames)

    def refer(self, field: Named) -> Json:
        if field not in self._references:
            reference = self._references[field] = self._reserve(field.title)
            self._schemas[reference] = field.inner.describe(self)
        self._uses[self._references[field]] += 1
        return {"$ref": self._references[field]}

    def adopt(self, document: Mapping[str, Any]) -> Json:
        """Take over another document's `$defs`, and return the rest of it."""
        schema = {key: item for key, item in document.items() if key not in ("$schema", "$id")}
        if (moved := _rename(schema, {"#": PREFIX + _ROOT_NAME})) != schema:  # It refers to itself.
            defined = moved.pop("$defs", {})
            schema = {"$ref": PREFIX + _ROOT_NAME, "$defs": {**defined, _ROOT_NAME: moved}}
        theirs = {PREFIX + name: each for name, each in schema.pop("$defs", {}).items()}
        renames = {}
        if any(self._schemas.get(key, each) != each for key, each in theirs.items()):
            renames = {key: self._reserve(key.removeprefix(PREFIX)) for key in theirs}
        self._schemas |= {renames.get(k, k): _rename(each, renames) for k, each in theirs.items()}
        return _rename(schema, renames)

    def _reserve(self, title: str) -> str:
        stem = PREFIX + re.sub(r"\W", "_", title, flags=re.ASCII)
        candidates = (f"{stem}{number if number > 1 else ''}" for number in count(1))
        reference = next(each for each in candidates if each not in self._schemas)
        self._schemas[reference] = None
        return reference

    def _inline(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        reference = node.get("$ref")
        if not isinstance(reference, str) or reference not in self._uses:
            return {key: self._inline(item) for key, item in node.items()}
        beside = {key: item for key, item in node.items() if key != "$ref"}
        if self._uses[reference] == 1:
            return self._inline(self._schemas[reference]) | beside
        # Google allows no other keyword beside a reference.
        return {"anyOf": [{"$ref": reference}], **beside} if beside else node


def map_values(node: Any, change: Callable[[Any, object], object], key: object = None) -> Any:
    """Return a schema with `change(value, key)` in the place of each value that is no container."""
    if isinstance(node, list):
        return [map_values(item, change) for item in node]
    if isinstance(node, Mapping):
        return {key: map_values(item, change, key) for key, item in node.items()}
    return change(node, key)


def _rename(schema: Any, renames: Mapping[str, str]) -> Json:
    """Change references. A plain "#" is one only as a `$ref`, and may be a choice elsewhere."""

    def rename(value: object, key: object) -> object:
        is_text = isinstance(value, str) and (value != "#" or key == "$ref")
        return renames.get(str(value), value) if is_text else value

    renamed: Json = map_values(schema, rename)
    return renamed
