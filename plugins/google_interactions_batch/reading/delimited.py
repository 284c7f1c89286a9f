"""Reads CSV and TSV as spreadsheets save them. The needed columns reveal the delimiter."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from types import ModuleType

from google_interactions import RequestError

from .rows import InputRow, NeededColumns
from .tables import HEADER_LINES, Header, choose_header, column_names, data_row

_DELIMITERS = ",;\t|"
# This delimiter reads a file as one column, in which commas and semicolons are text.
_NO_DELIMITER = "\x1f"
_MAX_CELL = 100_000_000  # The size of the largest request.
_NO_QUOTES = "If quotation marks in this file are plain text, give InputFile(path, quotes=False)"


def read_delimited(
    lines: Iterator[str], start: int, name: str, needed: NeededColumns, quotes: bool | None
) -> Iterator[InputRow]:
    """Yield the rows below the header. `start` is the number of the first of `lines`."""
    top = list(islice(lines, HEADER_LINES))
    header = choose_header(list(_candidates(top, start, quotes)), needed, f"{name}, line")
    # In a table typed by hand, a space follows each delimiter.
    spaces = top[header.first_line - start].count(header.delimiter + " ")
    record: list[str] = []  # The lines that the reader took for the row at hand.
    reader = _csv().reader(
        _copied_to(record, islice(chain(top, lines), header.last_line + 1 - start, None)),
        delimiter=header.delimiter,
        skipinitialspace=spaces >= len(header.names) - 1 > 0,
        quoting=_quoting(quotes),
        strict=True,
    )
    # TSV is written both with and without quoting, whereas CSV always has it.
    may_be_unquoted = quotes is None and (
        header.delimiter in "\t|" or name.lower().endswith((".tsv", ".tab"))
    )
    while True:
        number = header.last_line + 1 + reader.line_num
        place = f"{name}, line {number}"
        record.clear()
        try:
            cells = next(reader, None)
        except _csv().Error as error:
            problem = f"The quotes are unbalanced ({error}). {_NO_QUOTES}"
            if len(record) > 1:  # There is no telling how many rows these lines hold.
                raise RequestError(f"{place}: {problem}") from None
            cells = record[0].rstrip("\r\n").split(header.delimiter)
            yield replace(data_row(place, header.names, cells), problem=problem)
            continue
        if cells is None:
            return
        if may_be_unquoted and _could_be_several_rows(record, header):
            raise RequestError(
                f"{place}: A quotation mark opens a cell here and closes it on line "
                f"{number + len(record) - 1}, but these lines could also be separate rows. "
                f"{_NO_QUOTES}. If the lines are one row, give InputFile(path, quotes=True)"
            )
        if any(map(str.strip, cells)):
            yield _row(place, header.names, cells)


@cache
def _csv() -> ModuleType:
    """Return a private copy of the parser behind `csv`.

    The limit on a cell's size belongs to the module, so raising it in `csv` would change it for
    the whole program.
    """
    spec = find_spec("_csv")
    assert isinstance(spec, ModuleSpec) and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_MAX_CELL)
    return module


def _quoting(quotes: bool | None) -> object:
    return _csv().QUOTE_NONE if quotes is False else _csv().QUOTE_MINIMAL


def _copied_to(record: list[str], lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        record.append(line)
        yield line


def _candidates(top: list[str], start: int, quotes: bool | None) -> Iterator[Header]:
    """Yield each line as a header with each delimiter, the one that gives most columns first."""
    for index in range(len(top)):
        readings = []
        for delimiter in _NO_DELIMITER + _DELIMITERS:
            reader = _csv().reader(
                top[index:], delimiter=delimiter, skipinitialspace=True, quoting=_quoting(quotes)
            )
            names = column_names(next(reader))
            last = start + index + reader.line_num - 1
            readings.append(
                Header(first_line=start + index, last_line=last, names=names, delimiter=delimiter)
            )
        yield from sorted(readings, key=lambda header: -len(header.names))


def _could_be_several_rows(record: list[str], header: Header) -> bool:
    widths = [line.count(header.delimiter) + 1 for line in record if line.strip()]
    width = len(header.names)
    # Rows that were joined by mistake leave their delimiters inside the quoted cell.
    holds_delimiter = width == 1 or sum(widths) - len(widths) >= width
    look_like_rows = all(min(width, 2) <= each <= width for each in widths)
    return len(widths) > 1 and holds_delimiter and look_like_rows


def _row(place: str, names: list[str], cells: list[str]) -> InputRow:
    row = data_row(place, names, cells)
    if row.problem is None and any(map(str.strip, cells[len(names) :])):
        return replace(
            row,
            problem=f"The row has {len(cells)} cells and the header has {len(names)}. A value "
            "that holds the delimiter must be in double quotes",
        )
    return row
