"""Reduces any cell to the few types that the writers know."""

import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from google_interactions import ChatInput, Media, Message, Text

from ..cells import Numeral, SheetValue, from_numpy, is_missing


def plain(value: Any) -> Any:
    """Return None, text, a number, a truth value, a date, a time, or lists and dicts of those."""
    value = from_numpy(value)
    if isinstance(value, Numeral | SheetValue | bool):
        return value
    if is_missing(value):
        return None
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal) and math.isfinite(value):
        return Numeral(value if isinstance(value, Decimal) else float(value))
    if isinstance(value, date | time):
        return value
    if isinstance(value, ChatInput):
        return plain(value.messages)
    if isinstance(value, Message):
        return {"role": value.role, "content": plain(value.content)}
    if isinstance(value, Media):
        return value.uri or f"({value.mime_type}, {value.size:,} bytes)"
    text = value.text if isinstance(value, Text) else str(value)
    return text.encode(errors="backslashreplace").decode()  # No file can hold a lone surrogate.


def as_json(value: Any) -> str:
    """Return a plain value as JSON. Numbers stay as they were written."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(k)}: {as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(value, SheetValue) and isinstance(value.value, bool):
        value = value.value
    elif isinstance(value, Numeral) or (isinstance(value, SheetValue) and _shows_a_number(value)):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def as_text(value: Any) -> str:
    """Return a plain value as the text of one cell."""
    if isinstance(value, dict | list | bool):
        return as_json(value)
    return "" if value is None else str(value)


def _shows_a_number(cell: SheetValue) -> bool:
    return isinstance(cell.value, int | float) and cell.number_format == "General"
