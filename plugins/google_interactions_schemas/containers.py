"""Fields for arrays and objects."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

from marshmallow import ValidationError

from .definitions import Definitions
from .fields import ANYTHING, Choice, Json, StrictField, bare


class Array(StrictField):
    expected = "an array"

    def __init__(self, item: StrictField) -> None:
        self._item = item

    def describe(self, definitions: Definitions) -> Json:
        return {"type": "array", "items": self._item.describe(definitions)}

    def may_accept(self, value: Any) -> bool:
        return type(value) is list

    def load(self, value: Any) -> Any:
        if type(value) is not list:
            raise self.type_error(value)
        return _load_items(repeat(self._item), value)


class FixedArray(StrictField):
    """An array with a type for each position."""

    def __init__(self, items: Sequence[StrictField]) -> None:
        self._items, self.expected = items, f"an array of {len(items)}"

    def describe(self, definitions: Definitions) -> Json:
        items = [item.describe(definitions) for item in self._items]
        size = {"minItems": len(items), "maxItems": len(items)}
        return {"type": "array", **({"prefixItems": items} if items else {}), **size}

    def may_accept(self, value: Any) -> bool:
        return type(value) is list and len(value) == len(self._items)

    def load(self, value: Any) -> Any:
        if not self.may_accept(value):
            raise self.type_error(value)
        return _load_items(self._items, value)


def _load_items(fields: Iterable[StrictField], items: list[object]) -> list[object]:
    loaded: list[object] = []
    try:
        for field, item in zip(fields, items, strict=False):
            loaded.append(field.load(item))
    except ValidationError as error:
        raise ValidationError({len(loaded): error.messages}) from None
    return loaded


class Object(StrictField):
    """An object. `others` loads the keys that are not members, and None refuses them."""

    expected = "an object"

    def __init__(
        self,
        members: Mapping[str, StrictField],
        needed: Iterable[str],
        others: StrictField | None = None,
    ) -> None:
        self._members, self._needed, self._others = members, dict.fromkeys(needed).keys(), others

    def describe(self, definitions: Definitions) -> Json:
        schema: Json = {"type": "object"}
        if self._members or not self._others:
            schema["properties"] = {k: v.describe(definitions) for k, v in self._members.items()}
        if self._needed:
            schema["required"] = list(self._needed)
        if self._others is not ANYTHING:
            others = self._others.describe(definitions) if self._others else False
            schema["additionalProperties"] = others
        return schema

    def may_accept(self, value: Any) -> bool:
        if type(value) is not dict:
            return False
        return all(name not in value or tag.may_accept(value[name]) for name, tag in self._tags)

    @cached_property
    def _tags(self) -> list[tuple[str, StrictField]]:
        return [item for item in self._members.items() if isinstance(bare(item[1]), Choice)]

    def load(self, value: Any) -> Any:
        if type(value) is not dict:
            raise self.type_error(value)
        loaded = {}
        problems: Json = {}
        for name, item in value.items():
            field = self._members.get(name, self._others)
            if field is None:
                problems[name] = f"unknown (the names are: {', '.join(self._members) or 'none'})"
                continue
            try:
                loaded[name] = field.load(item)
            except ValidationError as error:
                problems[name] = error.messages
        if problems or not value.keys() >= self._needed:
            missing = {name: "required, but missing" for name in self._needed if name not in value}
            raise ValidationError(missing | problems)
        return loaded
