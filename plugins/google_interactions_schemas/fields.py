"""Fields that know their JSON Schema, and load exactly what it allows.

marshmallow's own fields will not do, since they read 1.9 as 1 and "yes" as true.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from functools import cached_property
from types import NoneType
from typing import TYPE_CHECKING, Any

from marshmallow import ValidationError

if TYPE_CHECKING:
    from .definitions import Definitions

Json = dict[str, Any]

JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", NoneType: "null"}
_EXACT_FLOATS = 2**53


class StrictField:
    """A field that accepts any JSON value. It is the base class of the stricter fields."""

    expected = "any value"

    def describe(self, definitions: Definitions) -> Json:
        return {}

    def may_accept(self, value: Any) -> bool:
        """Check a value's top level only. If this is False, loading the value would fail."""
        return True

    def load(self, value: Any) -> Any:
        return value

    def type_error(self, value: object) -> ValidationError:
        if isinstance(value, dict | list):
            found = "an object" if isinstance(value, dict) else f"an array of {len(value)}"
        else:
            found = json.dumps(value, ensure_ascii=False, default=repr)
            found = found if len(found) <= 60 else f"{found[:57]}..."
        return ValidationError(f"expected {self.expected}, not {found}")


class Scalar(StrictField):
    def __init__(self, expected: str, *kinds: type) -> None:
        self.expected, self._kinds = expected, kinds

    def describe(self, definitions: Definitions) -> Json:
        return {"type": JSON_TYPES[self._kinds[0]]}

    def may_accept(self, value: Any) -> bool:
        return type(value) in self._kinds or (int in self._kinds and _is_whole(value))

    def load(self, value: Any) -> Any:
        if type(value) in self._kinds:
            return value
        if self.may_accept(value):  # JSON has one kind of number, so 2.0 is an integer.
            return int(value)
        raise self.type_error(value)


def _is_whole(value: object) -> bool:
    return type(value) is float and value.is_integer() and abs(value) <= _EXACT_FLOATS


ANYTHING = StrictField()
STRING = Scalar("a string", str)
BOOLEAN = Scalar("true or false", bool)
INTEGER = Scalar("an integer", int)
NUMBER = Scalar("a number", float, int)
NULL = Scalar("null", NoneType)
SCALARS = {"string": STRING, "boolean": BOOLEAN, "integer": INTEGER, "number": NUMBER, "null": NULL}


def json_value(choice: Any) -> object:
    # isinstance would evaluate a lazy proxy.
    return choice.value if issubclass(type(choice), Enum) else choice


def are_scalars(choices: Iterable[object]) -> bool:
    return all(type(json_value(choice)) in JSON_TYPES for choice in choices)


class Choice(StrictField):
    """One of some scalars. An enum's member is written as its value."""

    def __init__(self, choices: Sequence[object]) -> None:
        self._values = [json_value(choice) for choice in choices]
        # True equals 1, so the key says which it is.
        self._choices = {
            (type(v) is bool, v): c for v, c in zip(self._values, choices, strict=True)
        }
        self.expected = f"one of {json.dumps(self._values, ensure_ascii=False)}"

    def describe(self, definitions: Definitions) -> Json:
        kinds = {JSON_TYPES[type(value)] for value in self._values}
        return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": self._values}

    def may_accept(self, value: Any) -> bool:
        return type(value) in JSON_TYPES and (type(value) is bool, value) in self._choices

    def load(self, value: Any) -> Any:
        try:
            return self._choices[type(value) is bool, value]
        except (KeyError, TypeError):
            raise self.type_error(value) from None


class Wrapper(StrictField):
    """A field that delegates to `inner`, except where a subclass overrides it."""

    def __init__(self, inner: StrictField) -> None:
        self.inner = inner

    @property
    def expected(self) -> str:  # type: ignore[override]
        return self.inner.expected

    def describe(self, definitions: Definitions) -> Json:
        return self.inner.describe(definitions)

    def may_accept(self, value: Any) -> bool:
        return self.inner.may_accept(value)

    @cached_property
    def load(self) -> Callable[..., Any]:
        # A wrapper that only adds a description then costs no call when loading.
        return self.inner.load


def bare(field: StrictField) -> StrictField:
    return bare(field.inner) if isinstance(field, Wrapper) else field


class WithKeywords(Wrapper):
    """Adds keywords to the schema. Those that are None are left out."""

    def __init__(self, inner: StrictField, **keywords: object) -> None:
        super().__init__(inner)
        self._keywords = {name: value for name, value in keywords.items() if value is not None}

    def describe(self, definitions: Definitions) -> Json:
        schema = self.inner.describe(definitions) | self._keywords
        if "description" in self._keywords:
            schema["description"] = definitions.lookups.text(self._keywords["description"])
        return schema


class Named(Wrapper):
    """A type that may be used twice, or inside itself. `inner` is set once it is known."""

    def __init__(self, title: str) -> None:
        # A placeholder, since the type's own members may call `may_accept` before `inner` is set.
        super().__init__(Scalar("an object", dict))
        self.title = title

    def describe(self, definitions: Definitions) -> Json:
        return definitions.refer(self)


class Converted(Wrapper):
    """Passes the loaded value through a function, which may refuse it."""

    def __init__(self, inner: StrictField, convert: Callable[[Any], object]) -> None:
        super().__init__(inner)
        self._convert = convert

    def load(self, value: Any) -> Any:
        loaded = self.inner.load(value)
        try:
            return self._convert(loaded)
        except (ValueError, OverflowError, AssertionError) as error:
            raise ValidationError(f"{error!s:.500}" or "not a valid value") from None
