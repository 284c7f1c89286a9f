"""The process's cache of schemas.

A schema depends on its type, which is the key. It can also depend on the active language, and on
what a client's other plugins say about the types inside it. Those are looked up again on each hit.
"""

from collections.abc import Callable, Hashable
from typing import Any

from google_interactions import RequestError, TypeSchema

Describe = Callable[..., TypeSchema | None]

_MAX_ENTRIES = 1024


class Lookups:
    """Records what a schema was built from, other than its key."""

    def __init__(self, describe: Describe | None = None) -> None:
        self.may_be_cached = True
        self._describe = describe
        self._types: dict[int, tuple[Any, TypeSchema | None]] = {}  # A type may be unhashable.
        self._translations: list[tuple[object, str]] = []

    def describe(self, annotation: Any) -> TypeSchema | None:
        """Return another plugin's schema for a type, if there is one."""
        if id(annotation) not in self._types:
            schema = self._describe(annotation) if self._describe else None
            self._types[id(annotation)] = annotation, schema
        return self._types[id(annotation)][1]

    def text(self, description: object) -> str:
        """Return a description, which may be a lazy translation, in the active language."""
        text = str(description)
        if text is not description:
            self._translations.append((description, text))
        return text

    def agrees_with(self, earlier: "Lookups") -> bool:
        return all(str(lazy) == text for lazy, text in earlier._translations) and all(
            _is_same(self.describe(annotation), schema)
            for annotation, schema in earlier._types.values()
        )

    def forget_client(self) -> None:
        self._describe = None


_entries: dict[Hashable, tuple[TypeSchema, Lookups]] = {}


def cached(key: Any, lookups: Lookups, build: Callable[[Lookups], TypeSchema]) -> TypeSchema:
    """Return the schema for a key, building it if need be. A key of None is never cached."""
    try:
        entry = _entries.get(key)
    except TypeError:  # Something in an annotation is unhashable.
        entry = key = None
    if entry and lookups.agrees_with(entry[1]):
        return entry[0]
    try:
        schema = build(lookups)
    except RecursionError:
        raise RequestError(
            "A type is nested too deeply to describe, or expands without end"
        ) from None
    if key is not None and lookups.may_be_cached:
        if len(_entries) >= _MAX_ENTRIES:
            _entries.clear()
        lookups.forget_client()
        _entries[key] = schema, lookups
    return schema


def type_key(annotation: object) -> Hashable:
    """Return a cache key that keeps the order of unions and literals, which `==` ignores."""
    inner = () if type(annotation) is type else getattr(annotation, "__args__", ())
    return (annotation, *map(type_key, inner)) if type(inner) is tuple else annotation


def _is_same(one: TypeSchema | None, other: TypeSchema | None) -> bool:
    if one is None or other is None or one is other:
        return one is other
    return one == other and one.load == other.load
