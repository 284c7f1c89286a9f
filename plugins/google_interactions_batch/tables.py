"""CSV as spreadsheets save it. The columns that are needed tell the header and the delimiter."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from google_interactions import RequestError

from .cells import Row, fold

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # Where the delimiter is a semicolon, a lone column has bare commas.
_HEADER_LINES = 20
_MAX_CELL = 100_000_000  # The size of the largest request.
_MARKDOWN = re.compile(r"(```|~~~)\w*|(?=.*---)[-:| ]+")  # A code fence, or a table's rule.
# What spreadsheets call a row of sums, in their commonest languages, and the sums.
_TOTALS = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|gesamt|ergebnis|итого?|合计|合計)"
    r"[\W\d]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Header:
    index: int
    end: int
    """The index of the line below it. A name may hold a line break."""
    names: list[str]
    delimiter: str
    spaced: bool
    """Whether a space follows each delimiter, as in a table typed by hand."""

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def read_table(
    lines: Iterator[str], start: int, columns: Sequence[str]
) -> Iterator[tuple[int, Row]]:
    """`start` is the number of the first line."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    top = list(islice(lines, _HEADER_LINES))
    rows = _read_rows(_find_header(top, start, columns), chain(top, lines), start)
    yield from islice(rows, 1)
    if (last := next(rows, None)) is None:
        return
    for row in rows:
        yield last
        last = row
    if _TOTALS.fullmatch(_joined(last[1].values())):
        raise RequestError(
            f"line {last[0]}: The last row looks like a spreadsheet's totals. Remove it, or move "
            "it up if it is to be sent"
        )
    yield last


def _read_rows(header: _Header, lines: Iterator[str], start: int) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(
        islice(lines, header.end, None),
        delimiter=header.delimiter,
        skipinitialspace=header.spaced,
        strict=True,
    )
    number = below = start + header.end
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, _row(header.names, cells)
            number = below + reader.line_num
    except csv.Error as error:
        raise RequestError(f"line {number}: The quotes are unbalanced ({error})") from None
    except RequestError as error:
        raise RequestError(f"line {number}: {error}") from None


def _find_header(top: list[str], start: int, columns: Sequence[str]) -> _Header:
    wanted = set(map(fold, columns))
    found = [header for header in _readings(top) if wanted <= set(map(fold, header.names))]
    if not found:
        raise RequestError(
            f"line {start}: No header with the columns {list(columns)} is in the first "
            f"{_HEADER_LINES} lines, which start with {top[0].strip()!r:.200}. For other columns "
            "than 'prompt', use a template"
        )
    header = found[0]
    if rival := _rival(header, found, top):
        raise RequestError(
            f"line {start + header.index}: Either this or line {start + rival.index} could be the "
            f"header, which needs the columns {list(columns)}. Remove any title above it"
        )
    if len(set(filter(None, header.names))) < header.width:
        raise RequestError(f"line {start + header.index}: The header names a column twice")
    return header


def _rival(header: _Header, found: list[_Header], top: list[str]) -> _Header | None:
    """A title, or a row of data, may happen to hold the names that are looked for."""
    if header.width == 1:
        return next((other for other in found if other.width > 1), None)
    above = (_reading(top, index, header.delimiter) for index in range(header.index))
    return next((other for other in above if other.width >= header.width), None)


def _readings(top: list[str]) -> Iterator[_Header]:
    """Yield each line as a header, with each delimiter: first that which gives most columns."""
    for index in range(len(top)):
        readings = [_reading(top, index, each) for each in _NO_DELIMITER + _DELIMITERS]
        yield from sorted(readings, key=lambda header: -len(header.names))


def _reading(top: list[str], index: int, delimiter: str) -> _Header:
    reader = csv.reader(top[index:], delimiter=delimiter, skipinitialspace=True)
    names = [name.strip() for name in next(reader)]
    spaced = top[index].count(delimiter + " ") >= len(names) - 1 > 0
    while names and not names[-1]:  # Text under one of these has spilled out of its cell.
        names.pop()
    return _Header(index, index + reader.line_num, names, delimiter, spaced)


def _row(names: list[str], cells: list[str]) -> Row:
    if len(names) > 1 and [cell.strip() for cell in cells[: len(names)]] == names:
        raise RequestError("The header is repeated")
    if _MARKDOWN.fullmatch(text := _joined(cells)):
        raise RequestError(f"{text!r:.40} is Markdown, not a row. Save the table as plain CSV")
    if any(map(str.strip, cells[len(names) :])):
        raise RequestError(
            f"The row has {len(cells)} cells and the header has {len(names)}. A value that holds "
            "the delimiter must be in double quotes"
        )
    return {name: cell for name, cell in zip_longest(names, cells) if name}


def _joined(cells: Iterable[str | None]) -> str:
    return " ".join(filter(None, cells)).strip()
