"""Writes an export as an .xlsx workbook with XlsxWriter, one row at a time."""

import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from google_interactions import import_extra

from ..cells import Numeral, SheetValue
from .side_files import save_text
from .values import as_text

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
_MAX_CELL = 32_767  # In UTF-16 code units.
_MAX_DIGITS = 15
_COLUMN_WIDTH = 24
# openpyxl's names for the built-in formats that follow the reader's region, and their numbers.
_REGIONAL = {"mm-dd-yy": 14, "m/d/yy h:mm": 22}


def write_workbook(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], export: Path
) -> None:
    """Write to `path`. Text that is too long for a cell is saved beside `export`."""
    xlsxwriter = import_extra("xlsxwriter", "batch")
    with tempfile.TemporaryDirectory() as scratch, path.open("wb") as file:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        with xlsxwriter.Workbook(file, options) as book:
            sheet = _Sheet(book, export)
            sheet.write_header(header)
            for number, row in enumerate(rows, 1):
                for column, value in enumerate(row):
                    sheet.write(number, column, value)


class _Sheet:
    def __init__(self, book: Any, export: Path) -> None:
        self._sheet, self._export = book.add_worksheet("Results"), export
        self._bold = book.add_format({"bold": True})
        self._format = cache(
            lambda code: book.add_format({"num_format": _REGIONAL.get(code, code)})
        )

    def write_header(self, header: Sequence[str]) -> None:
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, len(header) - 1, _COLUMN_WIDTH)
        for column, name in enumerate(header):
            self._write_text(0, column, name, self._bold)

    def write(self, row: int, column: int, value: Any) -> None:
        number_format = None
        if isinstance(value, SheetValue):
            value, number_format = value.value, value.number_format
        if isinstance(value, bool):
            self._sheet.write_boolean(row, column, value)
        elif isinstance(value, float) or (isinstance(value, int | Numeral) and _fits(str(value))):
            style = self._format(number_format or _format_that_shows(str(value)))
            self._sheet.write_number(row, column, float(value), style)
        elif isinstance(value, timedelta) or (isinstance(value, date | time) and _is_local(value)):
            style = self._format(number_format or _date_format(value))
            self._sheet.write_datetime(row, column, value, style)
        elif text := as_text(value):
            self._write_text(row, column, text)

    def _write_text(self, row: int, column: int, text: str, style: object = None) -> None:
        if len(text) > _MAX_CELL // 2 and len(units := text.encode("utf-16-le")) > 2 * _MAX_CELL:
            saved = save_text(self._export, f"row-{row + 1}-column-{column + 1}", text)
            note = f"[Too long for a cell. The whole text is in {saved}]\n"
            text = note + units[: 2 * (_MAX_CELL - 2 * len(note))].decode("utf-16-le", "ignore")
        self._sheet.write_string(row, column, text, style)


def _fits(numeral: str) -> bool:
    """Whether a sheet can hold this number exactly. A longer one, such as an id, stays text."""
    number = Decimal(numeral)
    is_short = len(number.as_tuple().digits) <= _MAX_DIGITS and abs(number.adjusted()) < 300
    return is_short or numeral == repr(float(numeral))


def _format_that_shows(numeral: str) -> str:
    """Return a format under which 1.10 keeps its zero, and 123456789012 all its digits."""
    units, point, decimals = numeral.partition(".")
    if decimals.isdigit() and decimals.endswith("0"):
        return "0." + "0" * len(decimals)
    return "0" if not point and units.lstrip("-").isdigit() and len(units) > 11 else "General"


def _is_local(moment: date | time) -> bool:
    """Whether a sheet can hold this value, given that it has no time zones or dates before 1900."""
    return getattr(moment, "tzinfo", None) is None and getattr(moment, "year", 1900) >= 1900


def _date_format(moment: date | time | timedelta) -> str:
    if isinstance(moment, datetime):
        return "yyyy-mm-dd hh:mm:ss"
    return "yyyy-mm-dd" if isinstance(moment, date) else "hh:mm:ss"
