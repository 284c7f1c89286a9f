"""Rewrites a JSON Schema in the keywords that the service honours.

The service silently ignores every other keyword. One that has an honoured equivalent is replaced
by it. The others, such as `minLength`, stay as they are. The caller's schema is never changed.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

from .schema_check import find_reference

_Schema = dict[str, Any]

# Only these keywords hold schemas. Elsewhere, "const" may be a property's name or plain data.
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_OLD_DEFINITIONS = "#/definitions/"


def to_service_subset(schema: Mapping[str, Any]) -> _Schema:
    """Return the schema as it is sent."""
    return _Rewriter(schema).document()


class _Rewriter:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._renames_definitions = "definitions" in root and "$defs" not in root
        self._tags: list[tuple[_Schema, str]] = []

    def document(self) -> _Schema:
        document: _Schema = self._rewrite(self._root)
        if self._renames_definitions:
            document["$defs"] = document.pop("definitions")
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
        self._merge_all_of(schema)
        for keyword, inner in schema.items():
            if keyword in _HOLD_SCHEMAS:
                schema[keyword] = self._rewrite(inner)
            elif keyword in _HOLD_NAMED_SCHEMAS and isinstance(inner, Mapping):
                schema[keyword] = {name: self._rewrite(each) for name, each in inner.items()}
        self._replace_discriminator(schema)
        _replace_old_spellings(schema)
        _replace_choices(schema)
        _replace_exclusive_bounds(schema)
        self._isolate_reference(schema)
        return _replace_nullable(schema)

    def _merge_all_of(self, schema: _Schema) -> None:
        parts = schema.get("allOf")
        if not isinstance(parts, list) or not all(isinstance(part, Mapping) for part in parts):
            return
        if len(parts) == 1 and not schema.keys() & {"anyOf", "properties"}:
            schema["anyOf"] = schema.pop("allOf")
            return
        parts = [find_reference(self._root, part.get("$ref")) or part for part in parts]
        if any(not isinstance(part, Mapping) or "allOf" in part for part in parts):
            return
        del schema["allOf"]
        for part in parts:
            for keyword, value in part.items():
                if keyword == "properties":
                    own = schema.get(keyword, {})
                    schema[keyword] = own | {k: _both(own.get(k), v) for k, v in value.items()}
                elif keyword == "required":
                    schema[keyword] = list(dict.fromkeys([*schema.get(keyword, ()), *value]))
                else:
                    schema.setdefault(keyword, value)

    def _replace_discriminator(self, schema: _Schema) -> None:
        match schema:
            case {"discriminator": {"propertyName": str(tag)}}:
                del schema["discriminator"]
                options = schema.get("oneOf") or schema.get("anyOf") or ()
                self._tags += [(option, tag) for option in options if isinstance(option, dict)]

    def _isolate_reference(self, schema: _Schema) -> None:
        """Move a `$ref` into `anyOf`, since the service allows only `$` keywords beside one."""
        if not isinstance(reference := schema.get("$ref"), str):
            return
        if self._renames_definitions and reference.startswith(_OLD_DEFINITIONS):
            schema["$ref"] = "#/$defs/" + reference.removeprefix(_OLD_DEFINITIONS)
        beside = [key for key in schema if not key.startswith("$") and key != "definitions"]
        if beside and "anyOf" not in schema:
            schema["anyOf"] = [{"$ref": schema.pop("$ref")}]


def _both(first: object, second: object) -> object:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return {**second, **first}
    return second if first is None else first


def _replace_old_spellings(schema: _Schema) -> None:
    if isinstance(schema.get("type"), str):
        schema["type"] = schema["type"].lower()
    if isinstance(schema.get("items"), list) and "prefixItems" not in schema:
        schema["prefixItems"] = schema.pop("items")
        if (rest := schema.pop("additionalItems", True)) is False:
            schema.setdefault("maxItems", len(schema["prefixItems"]))
        elif rest is not True:
            schema["items"] = rest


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
        if isinstance(bound, bool):  # In draft 4 and OpenAPI, it qualifies the inclusive bound.
            bound = schema.get(inclusive) if bound else None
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
