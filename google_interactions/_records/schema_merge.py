"""Merges the parts of an `allOf` into one schema, which allows only what all of them allow."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .schema_check import is_same

_Schema = dict[str, Any]
_Parts = Sequence[Mapping[str, Any]]

# These describe a value without limiting it, so the first part that has one decides.
_NOTES = ("title", "description", "default", "example", "examples", "deprecated", "$comment")
_MEMBERS = ("properties", "additionalProperties", "prefixItems", "items")


def merge(parts: _Parts) -> tuple[_Schema, list[_Schema]]:
    """Return one schema, and what it could not take in, such as a second `pattern`.

    Only the top level is merged. A member that several parts describe gets an `allOf` of its own.
    """
    merged: _Schema = {}
    left_over: list[_Schema] = []
    for part in parts:
        others: _Schema = {}
        for keyword, value in part.items():
            if keyword in (*_NOTES, *_MEMBERS, "nullable"):
                merged.setdefault(keyword, value)
            elif keyword not in _RULES:
                others[keyword] = value
            elif keyword not in merged:
                merged[keyword] = value
            elif (both := _RULES[keyword](merged[keyword], value)) == []:
                left_over.append({keyword: value})  # An empty list would be a malformed schema.
            else:
                merged[keyword] = both
        # These stay together, since one may depend on another, as `then` does on `if`.
        if all(is_same(merged.get(keyword, value), value) for keyword, value in others.items()):
            merged |= others
        else:
            left_over.append(others)
    if any(part.keys() & {"type", "enum", "const"} and not part.get("nullable") for part in parts):
        merged.pop("nullable", None)
    _merge_members(merged, parts)
    return merged, left_over


def _merge_members(merged: _Schema, parts: _Parts) -> None:
    for keyword in merged.keys() & {"additionalProperties", "items"}:
        merged[keyword] = _all_of([part.get(keyword, True) for part in parts])
    if "properties" in merged:
        names = dict.fromkeys(name for part in parts for name in part.get("properties", ()))
        schemas = {name: _all_of([_property(part, name) for part in parts]) for name in names}
        if merged.get("additionalProperties") is False:
            schemas = {name: each for name, each in schemas.items() if each is not False}
        merged["properties"] = schemas
    if "prefixItems" in merged:
        length = max(len(part.get("prefixItems", ())) for part in parts)
        merged["prefixItems"] = [_all_of([_item(part, n) for part in parts]) for n in range(length)]


def _property(part: Mapping[str, Any], name: str) -> object:
    unlisted = True if "patternProperties" in part else part.get("additionalProperties", True)
    return part.get("properties", {}).get(name, unlisted)


def _item(part: Mapping[str, Any], index: int) -> object:
    leading = part.get("prefixItems", ())
    return leading[index] if index < len(leading) else part.get("items", True)


def _all_of(schemas: list[Any]) -> object:
    if any(each is False for each in schemas):
        return False
    limits = [each for each in schemas if each is not True] or [True]
    return limits[0] if all(each == limits[0] for each in limits) else {"allOf": limits}


def _common_choices(first: list[Any], second: list[Any]) -> list[Any]:
    return [each for each in first if any(is_same(each, other) for other in second)]


def _common_types(first: str | list[str], second: str | list[str]) -> str | list[str]:
    ours, theirs = ([each] if isinstance(each, str) else each for each in (first, second))
    common = [x for x in dict.fromkeys([*ours, *theirs]) if _allows(ours, x) and _allows(theirs, x)]
    return common[0] if len(common) == 1 else common


def _allows(types: list[str], name: str) -> bool:
    return name in types or (name == "integer" and "number" in types)


_RULES: dict[str, Callable[[Any, Any], object]] = {
    "type": _common_types,
    "enum": _common_choices,
    "required": lambda first, second: list(dict.fromkeys([*first, *second])),
    "uniqueItems": max,
    **dict.fromkeys(("minimum", "exclusiveMinimum", "minItems", "minLength", "minProperties"), max),
    **dict.fromkeys(("maximum", "exclusiveMaximum", "maxItems", "maxLength", "maxProperties"), min),
}
