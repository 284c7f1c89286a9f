"""Finds merged cells and uncalculated formulas, which openpyxl's row-by-row mode hides."""

from typing import IO
from xml.parsers import expat


class SheetScan:
    """One pass over a sheet's XML. Rows count from 1, and columns from 0."""

    def __init__(self, xml: IO[bytes]) -> None:
        self.merged_down: dict[tuple[int, int], int] = {}
        """The last row of each merged cell, by the row and column of its top left corner."""
        self.uncalculated: dict[int, set[int]] = {}
        """By row, the columns whose formulas have no saved result and so look empty."""
        self._cell: dict[str, str] = {}
        self._awaits_result = self._in_value = False
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        parser.ParseFile(xml)
        self._end_cell()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(" ")[2]
        self._in_value = tag == "v"
        if tag == "c":
            self._end_cell()
            self._cell = attributes
        elif tag == "f" and "/spreadsheetml/2006/main" in name:
            # A formula of type "str" may have an empty result, which is not a missing one.
            self._awaits_result = self._cell.get("t") != "str"
        elif tag == "mergeCell":
            first, _, last = attributes["ref"].partition(":")
            self.merged_down[_position(first)] = _position(last or first)[0]

    def _text(self, text: str) -> None:
        if self._in_value and text.strip():
            self._awaits_result = False

    def _end_cell(self) -> None:
        if self._awaits_result and "r" in self._cell:
            row, column = _position(self._cell["r"])
            self.uncalculated.setdefault(row, set()).add(column)
        self._awaits_result = False


def _position(reference: str) -> tuple[int, int]:
    from openpyxl.utils import coordinate_to_tuple

    row, column = coordinate_to_tuple(reference)
    return row, column - 1
