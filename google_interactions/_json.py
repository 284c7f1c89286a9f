"""Strict JSON, in which bytes that are already encoded are never encoded or parsed again."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from ._errors import ProtocolError, RequestError

MAX_DEPTH = 200  # Deeper values would overflow the stack of whoever copies or pickles them.
MAX_SAVED_DEPTH = 2 * MAX_DEPTH + 20  # A saved record wraps values that were each within it.

_HOLE = os.urandom(16).hex()
_QUOTED_HOLE = f'"{_HOLE}"'.encode()


class Encoded:
    """One JSON value, or several with commas between them, as bytes."""

    __slots__ = ("data",)

    def __init__(self, data: bytes) -> None:
        self.data = data


def encode_json(value: object) -> bytes:
    """Return compact UTF-8 JSON on one line, with each `Encoded` spliced in as it is."""
    spans: list[bytes] = []

    def leave_hole(item: object) -> object:
        if isinstance(item, Encoded):
            spans.append(item.data)
            return _HOLE
        if isinstance(item, Mapping):
            return dict(item)
        raise TypeError(f"a value of type {type(item).__name__} is not JSON")

    text = json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=leave_hole
    ).encode(value)
    data = text.encode("utf-8", "backslashreplace")  # A lone surrogate becomes its JSON escape.
    if not spans:
        return data
    pieces = [b""] * (2 * len(spans) + 1)
    pieces[::2] = data.split(_QUOTED_HOLE)
    pieces[1::2] = spans
    return b"".join(pieces)


def _refuse_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:20]} is not a finite number")


def _finite(text: str) -> float:
    number = float(text)
    return number if number - number == 0 else _refuse_number(text)


_DECODER = json.JSONDecoder(parse_constant=_refuse_number, parse_float=_finite)


def decode_json(data: str | bytes, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON that came from outside, or raise `ProtocolError`."""
    try:
        text = data if isinstance(data, str) else data.decode("utf-8-sig")
        text = text.strip(" \t\r\n")
        value, end = _DECODER.raw_decode(text)
    except ValueError as error:
        raise ProtocolError(f"Malformed JSON: {error}") from None
    except RecursionError:
        raise _too_deep(max_depth) from None
    if end != len(text):
        raise ProtocolError(f"Malformed JSON: more text follows the value, at character {end}")
    # Counting brackets spares most values the walk, but costs more than it in a very long string.
    if end > 2 * max_depth and (end > 1 << 16 or text.count("[") + text.count("{") > max_depth):
        _check_depth(value, max_depth)
    return value


def _check_depth(value: object, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth + 1):
        level = [
            child
            for item in level
            if isinstance(item, (dict, list))
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return
    raise _too_deep(max_depth)


def _too_deep(max_depth: int) -> ProtocolError:
    return ProtocolError(f"The JSON is nested more than {max_depth} levels deep")


def copy_json(value: object, what: str) -> Any:
    """Return a plain copy of a caller's value, or raise a `RequestError` that names `what`."""
    try:
        return decode_json(encode_json(value))
    except (TypeError, ValueError, RecursionError, ProtocolError) as error:
        raise RequestError(f"{what} cannot be sent as JSON: {error}") from None


def skim_json(data: bytes, known: Iterable[Encoded] = ()) -> Any:
    """Parse JSON, but only compare the `known` spans, which must come in order.

    A span that is found byte for byte stands in the result as that `Encoded`.
    Raises `ValueError` for malformed JSON or a repeated key.
    """
    pieces, found, position = [], [], 0
    for span in known:
        start = data.find(span.data[:256], position)
        if start >= 0 and data.startswith(span.data, start):
            pieces.append(data[position:start])
            found.append(span)
            position = start + len(span.data)
    pieces.append(data[position:])
    found.reverse()
    # NaN is not JSON, and the parser reports each one, so it can mark where a span stood.
    value = json.JSONDecoder(
        object_pairs_hook=_without_repeats,
        parse_constant=lambda name: found.pop() if found else _refuse_number(name),
    ).decode(b"NaN".join(pieces).decode())
    return skim_json(data) if found else value  # A span lay inside a string.


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object repeats a key")
    return members


def merge_json(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Merge objects deeply into a new one. Elsewhere `extra` wins."""
    merged = dict(base)
    for key, value in extra.items():
        both_objects = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge_json(base[key], value) if both_objects else value
    return merged
