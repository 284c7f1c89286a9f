"""Reads one sheet of an .xlsx workbook with openpyxl, row by row, as the text that it shows."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

from google_interactions import RequestError, import_extra

from ..cells import fold
from .rows import InputRow, NeededColumns
from .sheet_cells import read_shared_strings, shown_cell, unusable
from .sheet_scan import SheetScan
from .tables import HEADER_LINES, Header, choose_header, column_names, data_row

_MAX_UNPACKED_BYTES = 2_000_000_000
_DAMAGE = (BadZipFile, zlib.error, ExpatError, SyntaxError, LookupError, TypeError, ValueError)


def read_workbook(path: Path, sheet: str | None, needed: NeededColumns) -> Iterator[InputRow]:
    """Yield the rows below the header of `sheet`, or of the one sheet with the needed columns."""
    excel = import_extra("openpyxl.reader.excel", "batch")
    try:
        reader = excel.ExcelReader(path, read_only=True, data_only=True, keep_links=False)
        reader.read_strings = lambda: _read_strings(reader, excel.SHARED_STRINGS)
        with closing(reader.archive):
            _check_size(reader.archive, path)
            # openpyxl warns about what saving the workbook would lose, and it is never saved.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")
                reader.read()
            chosen = _choose_sheet(reader.wb.worksheets, sheet, needed, path)
            parts = {entry.name: link.target for entry, link in reader.parser.find_sheets()}
            with reader.archive.open(parts[chosen.title]) as xml:
                scan = SheetScan(xml)
            yield from _read_sheet(chosen, scan, needed, f"{path}, sheet {chosen.title!r}, row")
    except RequestError:
        raise
    except _DAMAGE as error:
        raise RequestError(
            f"{path} is not a readable .xlsx workbook ({error}). If it has a password, save a "
            "copy without one"
        ) from None


def _read_strings(reader: Any, content_type: str) -> None:
    if (part := reader.package.find(content_type)) is not None:
        with reader.archive.open(part.PartName[1:]) as xml:
            reader.shared_strings = read_shared_strings(xml)


def _check_size(archive: ZipFile, path: Path) -> None:
    if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
        raise RequestError(f"{path} unpacks to more than 2 GB. Split it, or save it as CSV")


def _choose_sheet(sheets: list[Any], name: str | None, needed: NeededColumns, path: Path) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would hide rows.
    if name is not None:
        named = [sheet for sheet in sheets if sheet.title == name]
        named = named or [sheet for sheet in sheets if fold(sheet.title) == fold(str(name))]
        if len(named) != 1:
            raise RequestError(f"{path} has no sheet {name!r}. It has {_titles(sheets)}")
        return named[0]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return visible[0]
    fitting = [
        sheet
        for sheet in visible
        if any(not needed.missing_from(header.names) for header in _candidates(sheet))
    ]
    if len(fitting) == 1:
        return fitting[0]
    raise RequestError(
        f"{path} has {'several sheets' if fitting else 'no sheet'} with the columns "
        f"{list(needed.names)}. Choose one of {_titles(fitting or sheets)} with "
        "InputFile(path, sheet=...)"
    )


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _candidates(sheet: Any) -> list[Header]:
    rows = ((number, column_names(cells)) for number, cells in _shown_rows(sheet))
    filled = islice(((number, names) for number, names in rows if names), HEADER_LINES)
    return [Header(first_line=number, last_line=number, names=names) for number, names in filled]


def _read_sheet(
    sheet: Any, scan: SheetScan, needed: NeededColumns, where: str
) -> Iterator[InputRow]:
    if not (candidates := _candidates(sheet)):
        return
    header = choose_header(candidates, needed, where)
    merged: dict[int, tuple[int, str]] = {}  # By column: a merged cell's last row, and its text.
    for number, cells in _shown_rows(sheet):
        uncalculated = scan.uncalculated.get(number, ())
        if number <= header.last_line or not (uncalculated or any(map(str.strip, cells))):
            continue
        cells += [""] * (len(header.names) - len(cells))
        for column in range(len(cells)):
            if column in uncalculated:
                cells[column] = unusable(
                    "", "is a formula with no saved result. Open the workbook and save it again"
                )
            if last_row := scan.merged_down.get((number, column)):
                merged[column] = last_row, cells[column]
            elif column in merged and number <= merged[column][0]:
                cells[column] = merged[column][1]
        yield data_row(f"{where} {number}", header.names, cells)


def _shown_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [shown_cell(cell) for cell in cells]
