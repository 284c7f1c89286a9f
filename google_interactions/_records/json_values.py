"""A tool's Python values as JSON values, and the text inside those."""

import dataclasses
import datetime
import enum
import os
from collections.abc import Callable, Mapping
from typing import Any

from .media import Media
from .text import Text

_SCALARS = frozenset({str, int, float, bool, type(None)})


def as_json(value: Any) -> object:
    """Raises `TypeError` for what has no natural form."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):  # Such as a database's row.
        value = value._asdict()
    if isinstance(value, Mapping):
        return {as_json(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, enum.Enum):
        return as_json(value.value)
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Text | Media):
        raise TypeError("Text and Media must be the result itself, or items of its list")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: as_json(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return as_json(sorted(value, key=repr))
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    import decimal
    import uuid

    if isinstance(value, decimal.Decimal | uuid.UUID | datetime.timedelta | os.PathLike):
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def map_json(value: Any, change: Callable[[str], str]) -> Any:
    """Pass each key, string and number through. A number that changes becomes a string."""
    if isinstance(value, dict):
        changed: dict[str, object] = {}
        for key, item in value.items():
            name = change(str(key))
            while name in changed:  # Two keys that are redacted alike must both stay.
                name += f" ({len(changed) + 1})"
            changed[name] = map_json(item, change)
        return changed
    if isinstance(value, list | tuple):
        return [map_json(item, change) for item in value]
    if value is None or isinstance(value, bool):
        return value
    text = change(str(value))
    return value if text == str(value) else text
