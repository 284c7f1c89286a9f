"""Finds a row's values by column name, and turns them into text."""

import json
import re
import sys
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Number
from typing import Any

from google_interactions import Media, RequestError

Row = Mapping[str, Any]


class Numeral(str):
    """A JSON number as it was written: 1.10 is not 1.1 in a prompt or an id."""


class SheetValue(str):
    """The text that a sheet shows for a number, a date or a truth value.

    An export to a workbook writes `value` with `number_format`, so that the cell keeps its type.
    """

    value: Any
    number_format: str


class UnusableCell(str):
    """A cell such as `#N/A`, which can be exported but must not go into a prompt."""

    reason: str


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """Normalize a column's name, so that `Product Name` and `product_name` compare equal."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(row: Row, name: str) -> str | None:
    """Return the row's own spelling of a column's name, or None if it has no such column."""
    if name in row:
        return name
    alike = [key for key in row if isinstance(key, str) and fold(key) == fold(name)]
    if len(alike) > 1:
        raise RequestError(f"Both {alike[0]!r} and {alike[1]!r} could be the column {name!r}")
    return alike[0] if alike else None


def cell(row: Row, name: str) -> Any:
    """Return the value in a column, or raise `RequestError` if there is no usable one."""
    column = find_column(row, name)
    if column is None:
        raise RequestError(f"There is no {name!r}. The row has {list(row)!r:.200}")
    value = row[column]
    if isinstance(value, UnusableCell):
        raise RequestError(f"{name!r} {value.reason}")
    return from_numpy(value)


def from_numpy(value: Any) -> Any:
    """Turn the arrays and truth values that data frames hold into Python's own."""
    numpy = sys.modules.get("numpy")
    return value.tolist() if numpy and isinstance(value, numpy.ndarray | numpy.bool_) else value


def is_missing(value: Any) -> bool:
    """Whether a value is None, or one of a data frame's markers: NaN, NaT or NA."""
    if isinstance(value, str):
        return False
    if value is None or ((pandas := sys.modules.get("pandas")) and value is pandas.NA):
        return True
    if isinstance(value, Decimal):
        return value.is_nan()
    return from_numpy(value != value) is True


def is_blank(value: object) -> bool:
    """Whether a value is missing, or is text with nothing but white space."""
    return not value.strip() if isinstance(value, str) else is_missing(value)


def cell_text(row: Row, name: str) -> str:
    """Return a column's value as it goes into a prompt. Lists and objects become JSON."""
    value = cell(row, name)
    if is_missing(value):
        raise RequestError(f"{name!r} has no value")
    if isinstance(value, bool | Mapping | list | tuple):
        return _as_json(value, name)
    _check_has_text(value, name)
    return str(value)


def _check_has_text(value: object, name: str) -> None:
    if isinstance(value, bytes | bytearray | memoryview | Media):
        raise RequestError(f"{name!r} is not text. A file belongs in an attachment column")
    # Without a __str__ of its own, an object would be sent as its repr.
    if not isinstance(value, str | Number) and type(value).__str__ is object.__str__:
        raise RequestError(f"{name!r} holds a {type(value).__name__}, which is not text")


def _as_json(value: object, name: str) -> str:
    value = from_numpy(value)
    if isinstance(value, Numeral):
        return value
    if isinstance(value, Mapping):
        members = (f"{_as_json(str(k), name)}: {_as_json(v, name)}" for k, v in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_as_json(item, name) for item in value) + "]"
    if not isinstance(value, float) and is_missing(value):
        return "null"
    _check_has_text(value, name)
    return json.dumps(value, ensure_ascii=False, default=str)
