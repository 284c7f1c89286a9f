"""Checks a tool's arguments against a JSON Schema that came without a loader.

This covers the keywords that the service honours, the lengths and patterns of strings, and
`uniqueItems`, so that a plain install can protect a handler.
"""

import json
import operator
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

_MAX_PROBLEMS = 10
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "more than"),
    "exclusiveMaximum": (operator.lt, "less than"),
}


def check_value(value: object, schema: Mapping[str, Any]) -> None:
    """Raise `ValueError`, with a message for the model, if the value does not fit the schema."""
    if problems := _Checker(schema).problems(value, schema, ""):
        raise ValueError("; ".join(problems))


def find_reference(root: Mapping[str, Any], reference: object) -> Any:
    """Return the part of a schema that a `$ref` names, or None if it is not inside the schema."""
    if not isinstance(reference, str) or reference.split("/")[0] != "#":
        return None
    found: Any = root
    for step in reference.split("/")[1:]:
        if isinstance(found, list):
            found = {str(index): item for index, item in enumerate(found)}
        if not isinstance(found, Mapping):
            return None
        found = found.get(step.replace("~1", "/").replace("~0", "~"))
    return found


def is_same(first: object, second: object) -> bool:
    """Compare two JSON values. Python says that True equals 1, and JSON does not."""
    return first == second and isinstance(first, bool) == isinstance(second, bool)


class _Checker:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        # Without this cache, nested unions of similar options would take exponential time.
        self._known: dict[tuple[int, str], list[str]] = {}

    def problems(self, value: Any, schema: object, path: str) -> list[str]:
        if not isinstance(schema, Mapping):
            return [_at(path, "not allowed")] if schema is False else []
        key = id(schema), f"{id(value)} {path}"
        if key not in self._known:
            self._known[key] = []  # A schema may refer to itself without descending.
            self._known[key] = list(islice(self._find(value, schema, path), _MAX_PROBLEMS))
        return self._known[key]

    def _find(self, value: Any, schema: Mapping[str, Any], path: str) -> Iterator[str]:
        if value is None and schema.get("nullable") is True:  # OpenAPI's spelling.
            return
        if expected := _expected_instead(value, schema):
            yield _at(path, f"expected {expected}, not {_show(value)}")
            return
        for part in (find_reference(self._root, schema.get("$ref")), *_list(schema, "allOf")):
            yield from self.problems(value, part, path)
        for options in filter(None, (_list(schema, "anyOf"), _list(schema, "oneOf"))):
            yield from min((self.problems(value, option, path) for option in options), key=len)
        if isinstance(value, dict):
            yield from self._find_in_object(value, schema, path)
        elif isinstance(value, list):
            if schema.get("uniqueItems") is True:
                yield from _find_repeats(value, path)
            leading, rest = _list(schema, "prefixItems"), schema.get("items")
            for index, item in enumerate(value):
                part = leading[index] if index < len(leading) else rest
                yield from self.problems(item, part, f"{path}[{index}]")

    def _find_in_object(
        self, value: dict[str, Any], schema: Mapping[str, Any], path: str
    ) -> Iterator[str]:
        properties = schema.get("properties") or {}
        patterns = schema.get("patternProperties") or {}
        for name in _list(schema, "required"):
            if name not in value:
                yield _at(f"{path}.{name}", "required, but missing")
        for name, item in value.items():
            where = f"{path}.{name:.80}"
            parts = [part for pattern, part in patterns.items() if _matches(pattern, name)]
            parts += [properties[name]] if name in properties else []
            if not parts and schema.get("additionalProperties") is False:
                yield _at(where, f"unknown (the names are: {', '.join(properties) or 'none'})")
                continue
            for part in parts or [schema.get("additionalProperties")]:
                yield from self.problems(item, part, where)


def _expected_instead(value: Any, schema: Mapping[str, Any]) -> str | None:
    """Say what the schema wants, if the value is of the wrong type, choice or size."""
    kinds = [schema["type"]] if isinstance(schema.get("type"), str) else _list(schema, "type")
    if kinds and not any(_has_type(value, str(kind).lower()) for kind in kinds):
        return " or ".join(map(str, kinds)).lower()
    choices = [schema["const"]] if "const" in schema else _list(schema, "enum")
    if choices and not any(is_same(each, value) for each in choices):
        return f"one of {json.dumps(choices, ensure_ascii=False)}"
    if _has_type(value, "number"):
        for keyword, (holds, words) in _BOUNDS.items():
            bound: Any = schema.get(keyword)
            if _has_type(bound, "number") and not holds(value, bound):
                return f"{words} {bound}"
    if isinstance(value, list | str):
        size, unit = ("Items", "items") if isinstance(value, list) else ("Length", "characters")
        if isinstance(least := schema.get(f"min{size}"), int) and len(value) < least:
            return f"at least {least} {unit}"
        if isinstance(most := schema.get(f"max{size}"), int) and len(value) > most:
            return f"at most {most} {unit}"
    pattern = schema.get("pattern")
    if isinstance(value, str) and isinstance(pattern, str) and _matches(pattern, value) is False:
        return f"a string that matches {pattern}"
    return None


def _find_repeats(items: list[Any], path: str) -> Iterator[str]:
    first_at: dict[str, int] = {}
    for index, item in enumerate(items):
        if (first := first_at.setdefault(_canonical(item), index)) != index:
            yield _at(f"{path}[{index}]", f"repeats item {first}, but the items must be unique")


def _canonical(value: object) -> str:
    """Return the same text for equal JSON values: 1 equals 1.0, and the order of keys is free."""
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{k!r}:{_canonical(v)}" for k, v in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _has_type(value: object, kind: str) -> bool:
    if kind == "integer" and isinstance(value, float):
        return value.is_integer()
    return kind not in _TYPES or type(value) in _TYPES[kind]


def _matches(pattern: str, text: str) -> bool | None:
    """Return whether the text matches, or None if the pattern cannot be read."""
    try:
        return re.search(pattern, text) is not None
    except re.error:  # JSON Schema's patterns are JavaScript's, and Python lacks some of those.
        return None


def _list(schema: Mapping[str, Any], keyword: str) -> list[Any]:
    found = schema.get(keyword)
    return list(found) if isinstance(found, list | tuple) else []


def _show(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else f"an array of {len(value)}"
    return f"{json.dumps(value, ensure_ascii=False):.60}"


def _at(path: str, problem: str) -> str:
    return f"{path.removeprefix('.')}: {problem}" if path else problem
