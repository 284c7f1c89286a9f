"""Reads JSON Lines, and a JSON array of objects. Numbers stay as they were written."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from google_interactions import RequestError

from ..cells import Numeral
from .rows import InputRow

_SPACE = re.compile(r"[ \t\r\n]*")
_LINES = "JSON Lines has one whole JSON object on each line"


class _Parser:
    def __init__(self) -> None:
        self._repeated_key: str | None = None
        self.decoder = json.JSONDecoder(
            parse_int=Numeral, parse_float=Numeral, object_pairs_hook=self._object
        )

    def row(self, place: str, value: object) -> InputRow:
        """Return the row for the value that was decoded last."""
        repeated, self._repeated_key = self._repeated_key, None
        if not isinstance(value, dict):
            return InputRow(place=place, cells={}, problem="The row is not an object")
        problem = None if repeated is None else f"An object has the same key twice: {repeated!r}"
        return InputRow(place=place, cells=value, problem=problem)

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                self._repeated_key = key
            members[key] = value
        return members


def read_json_lines(lines: Iterable[str], start: int, name: str) -> Iterator[InputRow]:
    """Yield a row for each line that is not blank. `start` is the number of the first line."""
    parser = _Parser()
    for number, line in enumerate(lines, start):
        if not line.strip():
            continue
        place = f"{name}, line {number}"
        if number == start and line.strip() == "{":
            raise RequestError(
                f"{place}: The object spans several lines. {_LINES}. Several objects may also be "
                "given as one JSON array"
            )
        try:
            value = parser.decoder.decode(line)
        except (ValueError, RecursionError) as error:
            parser = _Parser()
            problem = f"{getattr(error, 'msg', error)}, in {line.strip()!r:.60}. {_LINES}"
            yield InputRow(place=place, cells={}, problem=problem)
        else:
            yield parser.row(place, value)


def read_json_array(text: str, start: int, name: str) -> Iterator[InputRow]:
    """Yield a row for each item of the array in `text`, with the line on which the item begins."""
    parser, number, counted = _Parser(), start, 0
    position = _skip_space(text, text.index("[") + 1)
    try:
        while not text.startswith("]", position):
            number += text.count("\n", counted, position)
            counted = position
            value, position = parser.decoder.raw_decode(text, position)
            yield parser.row(f"{name}, line {number}", value)
            position = _skip_space(text, position)
            if text.startswith(",", position):
                position = _skip_space(text, position + 1)
            elif not text.startswith("]", position):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
        if (position := _skip_space(text, position + 1)) < len(text):
            raise json.JSONDecodeError("There is text after the array", text, position)
    except json.JSONDecodeError as error:
        raise RequestError(
            f"{name}, line {start + error.lineno - 1}: The file is not valid JSON. {error.msg}, "
            f"at column {error.colno}"
        ) from None
    except RecursionError:
        raise RequestError(f"{name}, line {number}: A value is nested too deeply") from None


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
