"""Strict JSON, in which bytes that are already encoded are never encoded or parsed again."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NoReturn, TypeAlias

from ._base64 import LazyBase64
from ._errors import ProtocolError, RequestError

MAX_DEPTH = 200  # Deeper values would overflow the stack of whoever copies or pickles them.
MAX_SAVED_DEPTH = 2 * MAX_DEPTH + 20  # A saved record wraps values that were each within it.
_LARGE_PIECE = 1 << 16  # Bytes. Anything smaller is cheaper to copy than to keep apart.

_CONTAINERS = frozenset({dict, list})

_HOLE = os.urandom(16).hex()
_QUOTED_HOLE = f'"{_HOLE}"'.encode()

JSONPiece: TypeAlias = bytes | LazyBase64


class Encoded:
    """Already encoded JSON: one value, or several with commas between them.

    Large pieces stay apart all the way to the socket, because copying them into fresh memory would
    take longer than sending them. Iterate the value to get its bytes without such a copy.

    Args:
        data: The JSON's bytes, or their first piece.
        more: The remaining pieces.
    """

    __slots__ = ("_data", "pieces")

    def __init__(self, data: JSONPiece, *more: JSONPiece) -> None:
        self.pieces = (data, *more)
        self._data: bytes | None = None

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    def __iter__(self) -> Iterator[bytes]:
        for piece in self.pieces:
            yield from (piece,) if isinstance(piece, bytes) else piece

    @property
    def data(self) -> bytes:
        """The pieces joined."""
        if self._data is None:
            self._data = join_pieces(self.pieces)
        return self._data

    @staticmethod
    def of(value: object) -> "Encoded":
        """Encode `value` as `encode_json` does, without copying its large `Encoded` values."""
        text, spans = _encode_around_spans(value)
        return _splice(text, spans) if spans else Encoded(text[0])


def join_pieces(pieces: Iterable[JSONPiece]) -> bytes:
    return b"".join(map(bytes, pieces))


def encode_json(value: object) -> bytes:
    """Return `value` as compact UTF-8 JSON on one line, with each `Encoded` inserted as it is.

    Raises:
        TypeError: The value holds a type that JSON lacks.
        ValueError: The value holds NaN or an infinity.
    """
    text, spans = _encode_around_spans(value)
    return _splice(text, spans).data if spans else text[0]


def _encode_around_spans(value: object) -> tuple[list[bytes], list[Encoded]]:
    """Return the JSON text before, between and after the `Encoded` values, and those values."""
    spans: list[Encoded] = []

    def leave_hole(item: object) -> object:
        if isinstance(item, Encoded):
            spans.append(item)
            return _HOLE
        if isinstance(item, Mapping):
            return dict(item)
        raise TypeError(f"a value of type {type(item).__name__} is not JSON")

    text = json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=leave_hole
    ).encode(value)
    data = text.encode("utf-8", "backslashreplace")  # A lone surrogate becomes its JSON escape.
    return data.split(_QUOTED_HOLE) if spans else [data], spans


def _splice(text: list[bytes], spans: list[Encoded]) -> Encoded:
    """Put the spans between the texts. A large span keeps its pieces, and the rest is joined."""
    pieces: list[JSONPiece] = []
    small = [text[0]]
    for span, following in zip(spans, text[1:], strict=True):
        if len(span) < _LARGE_PIECE:
            small += (span.data, following)
        else:
            pieces += (b"".join(small), *span.pieces)
            small = [following]
    return Encoded(*pieces, b"".join(small))


def with_commas(values: Sequence[bytes]) -> list[bytes]:
    """Return the pieces of `b",".join(values)`, among which each large value stays uncopied."""
    if max(map(len, values), default=0) < _LARGE_PIECE:
        return [b",".join(values)]
    pieces: list[bytes] = []
    for large, run in groupby(values, lambda value: len(value) >= _LARGE_PIECE):
        for piece in run if large else [b",".join(run)]:
            pieces += (b",", piece)
    return pieces[1:]


def refuse_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:20]} is not a finite number")


def _finite(text: str) -> float:
    number = float(text)
    return number if number - number == 0 else refuse_number(text)


_DECODER = json.JSONDecoder(parse_constant=refuse_number, parse_float=_finite)


def decode_json(data: str | bytes, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON that came from outside.

    Args:
        data: The JSON, as text or UTF-8.
        max_depth: The deepest nesting to accept.

    Raises:
        ProtocolError: The JSON is malformed or nested too deeply.
    """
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
    # Counting brackets lets most values skip the depth check. In a very long text, the count costs
    # more than the check.
    if end > 2 * max_depth and (end > 1 << 16 or text.count("[") + text.count("{") > max_depth):
        _check_depth(value, max_depth)
    return value


def _check_depth(value: object, max_depth: int) -> None:
    containers: list[Any] = [value] if type(value) in _CONTAINERS else []
    for _ in range(max_depth):
        containers = [
            child
            for item in containers
            for child in (item.values() if type(item) is dict else item)
            if type(child) in _CONTAINERS
        ]
        if not containers:
            return
    if any(containers):  # Their members lie one level deeper.
        raise _too_deep(max_depth)


def _too_deep(max_depth: int) -> ProtocolError:
    return ProtocolError(f"The JSON is nested more than {max_depth} levels deep")


def copy_json(value: object, what: str) -> Any:
    """Return a plain copy of a caller's value, or raise a `RequestError` that names `what`."""
    try:
        return decode_json(encode_json(value))
    except (TypeError, ValueError, RecursionError, ProtocolError) as error:
        raise RequestError(f"{what} cannot be sent as JSON: {error}") from None


def merge_json(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Return a deep merge of `base` and `extra`. Unless both values are objects, `extra` wins."""
    merged = dict(base)
    for key, value in extra.items():
        both_objects = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge_json(base[key], value) if both_objects else value
    return merged
