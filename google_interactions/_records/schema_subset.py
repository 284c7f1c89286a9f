"""Rewrites a JSON Schema in the keywords that the service honours.

The service silently ignores every other keyword. One that has an honoured equivalent is replaced
by it. The others, such as `minLength`, stay as they are. The caller's schema is never changed.
"""

import json
import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import count
from typing import Any

from .schema_check import find_reference
from .schema_merge import merge

_Schema = dict[str, Any]

# Only these keywords hold schemas. Elsewhere, "const" may be a property's name or plain data.
_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "contentSchema"),
)
_HOLD_NAMED_SCHEMAS = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
)
_NOT_INHERITED = ("$defs", "definitions", "$id", "$schema")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_DEFINITIONS = "#/$defs/"
_OLD_DEFINITIONS = "#/definitions/"
_STABLE_REFERENCE = re.compile(r"#(/(\$defs|definitions)/[^/]*)?")
_NOTHING: _Schema = {"not": {}}


def to_service_subset(schema: Mapping[str, Any]) -> _Schema:
    """Return the schema as it is sent."""
    return _Rewriter(schema).document()


class _Rewriter:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._renames_definitions = "definitions" in root and "$defs" not in root
        self._tags: list[tuple[_Schema, str]] = []
        self._merged: set[Hashable] = set()
        self._added_names: dict[Hashable, str] = {}
        self._added: _Schema = {}

    def document(self) -> _Schema:
        document: _Schema = self._rewrite(self._root)
        if self._renames_definitions:
            document["$defs"] = document.pop("definitions")
        if self._added:
            document["$defs"] = document.get("$defs", {}) | self._added
        # A tag with a default is optional in pydantic's schema, yet the union needs it to load.
        for option, tag in self._tags:
            option = find_reference(document, option.get("$ref")) or option
            if tag in option.get("properties", ()) and tag not in option.get("required", ()):
                option["required"] = [tag, *option.get("required", ())]
        return document

    def _rewrite(self, node: Any) -> Any:
        if isinstance(node, list | tuple):
            return [self._rewrite(item) for item in node]
        if not isinstance(node, Mapping):
            return node
        schema = dict(node)
        if not isinstance(parts := schema.get("allOf"), list | tuple):
            return self._rewrite_keywords(schema)
        if len(parts) == 1 and not schema.keys() & {"anyOf", "properties", "$ref"}:
            schema["anyOf"] = schema.pop("allOf")
            return self._rewrite_keywords(schema)
        return self._rewrite_all_of(node)

    def _rewrite_keywords(self, schema: _Schema) -> _Schema:
        for keyword, inner in schema.items():
            if keyword in _HOLD_SCHEMAS:
                schema[keyword] = self._rewrite(inner)
            elif keyword in _HOLD_NAMED_SCHEMAS and isinstance(inner, Mapping):
                schema[keyword] = {name: self._rewrite(each) for name, each in inner.items()}
        self._replace_discriminator(schema)
        _replace_old_spellings(schema)
        _replace_choices(schema)
        _replace_exclusive_bounds(schema)
        self._replace_reference(schema)
        return _replace_nullable(schema)

    def _rewrite_all_of(self, node: Mapping[str, Any]) -> _Schema:
        """Merge in place the first time, and by reference after that, so that recursion ends."""
        parts = [part for part in self._parts(node, set()) if part.keys() - {"allOf"}]
        key = tuple(map(id, parts))
        if key in self._merged:
            return {"$ref": self._define(key, lambda: self._merge(node, parts))}
        self._merged.add(key)
        return self._merge(node, parts)

    def _parts(self, node: Any, seen: set[int]) -> Iterator[Mapping[str, Any]]:
        """Yield a schema and all that it inherits from, at any depth."""
        if node is False:
            yield _NOTHING
        elif node is not True and node is not None and id(node) not in seen:
            seen.add(id(node))
            yield node
            for part in (find_reference(self._root, node.get("$ref")), *node.get("allOf", ())):
                yield from self._parts(part, seen)

    def _merge(self, node: Mapping[str, Any], parts: list[Mapping[str, Any]]) -> _Schema:
        schema, left_over = merge([self._own_keywords(part) for part in parts])
        schema |= {key: node[key] for key in (*_NOT_INHERITED, "nullable") if key in node}
        if left_over:
            schema["allOf"] = left_over
        return self._rewrite_keywords(schema)

    def _own_keywords(self, part: Mapping[str, Any]) -> _Schema:
        own = {key: value for key, value in part.items() if key not in ("allOf", *_NOT_INHERITED)}
        if find_reference(self._root, own.get("$ref")) is not None:
            del own["$ref"]
        _replace_old_spellings(own)
        return own

    def _define(self, key: Hashable, make: Callable[[], object]) -> str:
        """Add a schema to `$defs`, once for each key, and return the reference to it."""
        if key not in self._added_names:
            taken = {*self._root.get("$defs", ()), *self._root.get("definitions", ()), *self._added}
            name = next(name for n in count(1) if (name := f"Shared{n}") not in taken)
            self._added_names[key] = name
            self._added[name] = None  # The schema may refer to itself, or add others.
            self._added[name] = make()
        return _DEFINITIONS + self._added_names[key]

    def _replace_discriminator(self, schema: _Schema) -> None:
        match schema:
            case {"discriminator": {"propertyName": str(tag)}}:
                del schema["discriminator"]
                options = schema.get("oneOf") or schema.get("anyOf") or ()
                self._tags += [(option, tag) for option in options if isinstance(option, dict)]

    def _replace_reference(self, schema: _Schema) -> None:
        if not isinstance(reference := schema.get("$ref"), str):
            return
        if self._renames_definitions and reference.startswith(_OLD_DEFINITIONS):
            schema["$ref"] = _DEFINITIONS + reference.removeprefix(_OLD_DEFINITIONS)
        # Only the root and its definitions are sure to stay where they were written.
        target = find_reference(self._root, reference)
        if target is not None and not _STABLE_REFERENCE.fullmatch(reference):
            schema["$ref"] = self._define(id(target), lambda: self._rewrite(target))
        # The service allows only `$` keywords beside a reference.
        beside = [key for key in schema if not key.startswith("$") and key != "definitions"]
        if beside and "anyOf" not in schema:
            schema["anyOf"] = [{"$ref": schema.pop("$ref")}]


def _replace_old_spellings(schema: _Schema) -> None:
    if isinstance(schema.get("type"), str):
        schema["type"] = schema["type"].lower()
    if isinstance(schema.get("items"), list) and "prefixItems" not in schema:
        schema["prefixItems"] = schema.pop("items")
        if (rest := schema.pop("additionalItems", True)) is False:
            schema.setdefault("maxItems", len(schema["prefixItems"]))
        elif rest is not True:
            schema["items"] = rest
    # In draft 4 and OpenAPI, a boolean says whether the other bound is exclusive.
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        is_boolean = isinstance(schema.get(exclusive), bool)
        if is_boolean and schema.pop(exclusive) and inclusive in schema:
            schema[exclusive] = schema[inclusive]


def _replace_choices(schema: _Schema) -> None:
    """Replace `const`, which the service ignores, with `enum`, which binds strings and numbers."""
    if "const" not in schema:
        return
    value = schema.pop("const")
    if type(value) in _TYPE_NAMES:
        schema.setdefault("type", _TYPE_NAMES[type(value)])
    if value is not None:
        schema["enum"] = [value]
    if isinstance(value, bool | list | dict):
        _add_note(schema, f"Must be {json.dumps(value, ensure_ascii=False)}.")


def _replace_exclusive_bounds(schema: _Schema) -> None:
    for exclusive, inclusive, sign, words in (
        ("exclusiveMinimum", "minimum", 1, "greater"),
        ("exclusiveMaximum", "maximum", -1, "less"),
    ):
        bound = schema.pop(exclusive, None)
        if not isinstance(bound, int | float):
            continue
        if schema.get("type") in ("integer", ["integer", "null"], ["null", "integer"]):
            bound = math.floor(bound) + 1 if sign > 0 else math.ceil(bound) - 1
        else:
            _add_note(schema, f"Must be {words} than {bound}.")
        if inclusive not in schema or sign * bound > sign * schema[inclusive]:
            schema[inclusive] = bound


def _replace_nullable(schema: _Schema) -> _Schema:
    """OpenAPI writes `nullable` where JSON Schema has a type for null."""
    if schema.pop("nullable", None) is not True:
        return schema
    if isinstance(schema.get("type"), str) and "enum" not in schema:
        return schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
    shared: _Schema = {key: schema.pop(key) for key in ("$defs", "definitions") if key in schema}
    return {"anyOf": [schema, {"type": "null"}], **shared}


def _add_note(schema: _Schema, note: str) -> None:
    schema["description"] = f"{schema.get('description', '')} {note}".strip()
