"""Parses a request's JSON without reading the large parts that are known already."""

import json
from collections.abc import Iterable
from typing import Any, TypeAlias

from ._json import Encoded, JSONPiece, join_pieces, refuse_number

_Position: TypeAlias = tuple[int, int]  # Which piece, and how far into it.
_Range: TypeAlias = tuple[_Position, _Position]


def skim_json(data: bytes | Encoded, known: Iterable[Encoded] = ()) -> Any:
    """Parse JSON, skipping over the parts that are already known.

    Args:
        data: The JSON to parse.
        known: Encoded values to look for, in the order in which they occur.

    Returns:
        The parsed value. A known part that is found byte for byte appears in it as that `Encoded`.

    Raises:
        ValueError: The JSON is malformed, or an object repeats a key.
    """
    pieces = data.pieces if isinstance(data, Encoded) else (data,)
    between, found, position = [], [], (0, 0)
    for span in known:
        if place := _find_pieces(span, pieces, position) or _find_bytes(span, pieces, position):
            between.append(_slice(pieces, position, place[0]))
            found.append(span)
            position = place[1]
    if not found:
        return _STRICT_DECODER.decode(join_pieces(pieces).decode())
    between.append(_slice(pieces, position, (len(pieces) - 1, len(pieces[-1]))))
    found.reverse()
    # NaN is not JSON, and the parser reports each one, so it can mark where a span stood.
    value = json.JSONDecoder(
        object_pairs_hook=_without_repeats,
        parse_constant=lambda name: found.pop() if found else refuse_number(name),
    ).decode(b"NaN".join(between).decode())
    return skim_json(data) if found else value  # A span lay inside a string.


def _find_pieces(span: Encoded, pieces: tuple[JSONPiece, ...], after: _Position) -> _Range | None:
    """Find a span as a run of whole pieces, which is instant if they are the same objects."""
    for first in range(after[0] + bool(after[1]), len(pieces)):
        last = first + len(span.pieces) - 1
        if pieces[first : last + 1] == span.pieces:
            return (first, 0), (last, len(pieces[last]))
    return None


def _find_bytes(span: Encoded, pieces: tuple[JSONPiece, ...], after: _Position) -> _Range | None:
    """Find a span inside one piece, into which it was copied."""
    parts, head = [bytes(part) for part in span.pieces], b""
    for part in parts:
        head += part[: 256 - len(head)]
    first, offset = after
    for index, piece in enumerate(pieces[first:], first):
        if isinstance(piece, bytes) and (start := piece.find(head, offset)) >= 0:
            end = start
            for part in parts:
                if not piece.startswith(part, end):
                    break
                end += len(part)
            else:
                return (index, start), (index, end)
        offset = 0
    return None


def _slice(pieces: tuple[JSONPiece, ...], start: _Position, end: _Position) -> bytes:
    (first, low), (last, high) = start, end
    if first == last:
        return bytes(pieces[first])[low:high]
    middle = pieces[first + 1 : last]
    return join_pieces([bytes(pieces[first])[low:], *middle, bytes(pieces[last])[:high]])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object repeats a key")
    return members


_STRICT_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=refuse_number)
