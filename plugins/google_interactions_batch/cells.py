"""A row's values, found by their column's name and turned into text."""

import json
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from google_interactions import Media, RequestError

Row = Mapping[str, Any]


class Numeral(str):
    """A JSON number as it was written: 1.10 is not 1.1 in a prompt or an id."""


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """Return what `Product Name` and `product_name` have in common."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(row: Row, name: str) -> str | None:
    if name in row:
        return name
    alike = [key for key in row if isinstance(key, str) and fold(key) == fold(name)]
    if len(alike) > 1:
        raise RequestError(f"Both {alike[0]!r} and {alike[1]!r} could be the column {name!r}")
    return alike[0] if alike else None


def cell(row: Row, name: str) -> Any:
    column = find_column(row, name)
    if column is None:
        raise RequestError(f"There is no {name!r}. The row has {list(row)!r:.200}")
    return row[column]


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and value != value)  # A data frame's NaN.


def cell_text(row: Row, name: str) -> str:
    value = cell(row, name)
    if is_missing(value):
        raise RequestError(f"{name!r} has no value")
    if isinstance(value, bytes | Media):
        raise RequestError(f"{name!r} is not text. A file belongs in an attachment column")
    return _as_json(value) if isinstance(value, bool | Mapping | list | tuple) else str(value)


def _as_json(value: object) -> str:
    if isinstance(value, Numeral):
        return value
    if isinstance(value, Mapping):
        members = (f"{_as_json(str(key))}: {_as_json(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
