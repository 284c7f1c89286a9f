"""A tool's Python values as JSON values, and the text inside those.

Other libraries' types are recognised by name, so that none of those libraries is imported.
"""

import dataclasses
import datetime
import enum
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence, Set
from functools import lru_cache
from typing import Any

from .media import Media
from .text import Text

MAX_VALUES = 1_000_000
MAX_CHARACTERS = 10_000_000

_LAZY_TEXT = {
    "django.Promise",
    "flask_babel.LazyString",
    "babel.LazyProxy",
    "speaklater._LazyString",
}
_WRITTEN_AS_TEXT = _LAZY_TEXT | {
    "bson.ObjectId",
    "collections.UserString",
    "datetime.timedelta",
    "datetime.tzinfo",
    "decimal.Decimal",
    "fractions.Fraction",
    "ipaddress._IPAddressBase",
    "uuid.UUID",
}
_QUERIES = {"django.QuerySet", "django.RawQuerySet", "sqlalchemy.Query"}
_MISSING = {"pandas.NAType", "pandas.NaTType"}


class ConversionError(ValueError):
    """A value has no natural JSON form, or is too large."""


class JSONConverter:
    """Converts one value. It counts as it goes, so an endless generator is refused quickly."""

    def __init__(self) -> None:
        self.used_an_iterator = False
        """Whether converting the same value again could give a different result."""
        self._values = self._characters = 0

    def convert(self, value: Any) -> object:
        """Return plain JSON values, or raise `ConversionError`."""
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise ConversionError(
                f"it is over the limit of {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            )
        if isinstance(value, enum.Enum):
            return self.convert(value.value)
        if value is None or issubclass(type(value), str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, Mapping):
            return self._object(value.items())
        if type(value) in (list, tuple):
            return [self.convert(item) for item in value]
        return self._other(value, _class_names(value.__class__))

    def _other(self, value: Any, classes: frozenset[str]) -> object:
        if isinstance(value, Text | Media):
            raise ConversionError("Text and Media must be the result itself, or items of its list")
        if classes & _MISSING:
            return None
        if isinstance(value, datetime.date | datetime.time):
            return self.convert(value.isoformat())
        if classes & _WRITTEN_AS_TEXT or isinstance(value, os.PathLike | str):
            return self.convert(str(value))
        if isinstance(value, Sequence) and hasattr(value, "_fields"):  # A named tuple or a row.
            return self._object(zip(value._fields, value, strict=True))
        if "sqlite3.Row" in classes:
            return self._object(zip(value.keys(), value, strict=True))
        # A mapped class may be a dataclass or a pydantic model too, as SQLModel's are.
        if hasattr(type(value), "__mapper__"):
            raise ConversionError(f"a {type(value).__name__} is a database row. Choose its fields")
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [each.name for each in dataclasses.fields(value)]
            return self._object((name, getattr(value, name)) for name in names)
        if hasattr(type(value), "model_dump"):
            return self.convert(value.model_dump(mode="json"))
        if "pandas.DataFrame" in classes:
            has_labels = any(value.index.names) or value.index.dtype.kind != "i"
            table = value.reset_index(allow_duplicates=True) if has_labels else value
            rows = table.itertuples(index=False, name=None)
            return [self._object(zip(table.columns, row, strict=True)) for row in rows]
        if "pandas.Series" in classes:
            return self._object(value.items())
        if classes & {"numpy.ndarray", "numpy.generic"}:  # `tolist` makes integers of some times.
            return self.convert((value.astype(str) if value.dtype.kind in "mM" else value).tolist())
        if isinstance(value, set | frozenset):  # Its own order changes with each process.
            return self.convert(sorted(value, key=repr))
        # Only real collections are accepted: other iterables may yield their fields, or only keys.
        is_collection = isinstance(value, Sequence | Set | MappingView | Iterator)
        if (is_collection or classes & _QUERIES) and not isinstance(
            value, bytes | bytearray | memoryview
        ):
            self.used_an_iterator |= isinstance(value, Iterator)
            return [self.convert(item) for item in value]
        hint = ". Choose its fields, as with .values(...)" if "django.Model" in classes else ""
        raise ConversionError(f"a value of type {value.__class__.__name__} is not JSON{hint}")

    def _object(self, members: Iterable[tuple[object, object]]) -> dict[str, object]:
        converted: dict[str, object] = {}
        for key, item in members:
            name = self.convert(key)
            name = name if isinstance(name, str) else json.dumps(name, ensure_ascii=False)
            converted[_unused_key(name, converted)] = self.convert(item)
        return converted


def is_lazy_text(value: Any) -> bool:
    """Return whether `value` is a lazy translation, which stands for a string without being one.

    It knows those of Django, Flask-Babel, Babel and speaklater. `str(value)` gives the text.
    """
    return bool(_class_names(value.__class__) & _LAZY_TEXT)


@lru_cache(maxsize=256)
def _class_names(cls: type) -> frozenset[str]:
    """Return `package.Class` for a class and for each of its bases."""
    return frozenset(f"{c.__module__.partition('.')[0]}.{c.__name__}" for c in cls.__mro__)


def _unused_key(name: str, members: Mapping[str, object]) -> str:
    """Return a unique key, so that two columns or redacted keys with one name both stay."""
    while name in members:
        name += f" ({len(members) + 1})"
    return name


def map_json(value: Any, change: Callable[[str], str]) -> Any:
    """Pass each key, string and number through. A number that changes becomes a string."""
    if isinstance(value, dict):
        changed: dict[str, object] = {}
        for key, item in value.items():
            changed[_unused_key(change(str(key)), changed)] = map_json(item, change)
        return changed
    if isinstance(value, list | tuple):
        return [map_json(item, change) for item in value]
    if value is None or isinstance(value, bool):
        return value
    text = change(str(value))
    return value if text == str(value) else text
