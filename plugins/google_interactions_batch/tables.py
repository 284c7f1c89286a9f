"""CSV as spreadsheets save it. The columns that are needed tell the header and the delimiter."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from google_interactions import RequestError

from .cells import Row, fold

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # Where the delimiter is a semicolon, a lone column has bare commas.
_HEADER_LINES = 20
_MAX_CELL = 100_000_000  # The size of the largest request.


@dataclass(frozen=True)
class _Header:
    index: int
    names: list[str]
    delimiter: str
    spaced: bool
    """Whether a space follows each delimiter, as in a table typed by hand."""


def read_table(
    lines: Iterator[str], start: int, columns: Sequence[str]
) -> Iterator[tuple[int, Row]]:
    """`start` is the number of the first line."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    top = list(islice(lines, _HEADER_LINES))
    header = _find_header(top, start, columns)
    reader = csv.reader(
        chain(top[header.index + 1 :], lines),
        delimiter=header.delimiter,
        skipinitialspace=header.spaced,
        strict=True,
    )
    number = below = start + header.index + 1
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
    header, named = found[0], [name for name in found[0].names if name]
    if len(named) == 1 and (wider := [each for each in found if sum(map(bool, each.names)) > 1]):
        raise RequestError(
            f"line {start + header.index}: Either this or line {start + wider[0].index} could be "
            "the header. Remove the title above the header, or add an 'id' column"
        )
    if len(set(named)) < len(named):
        raise RequestError(f"line {start + header.index}: The header names a column twice")
    return header


def _readings(top: Iterable[str]) -> Iterator[_Header]:
    """Yield each line as a header, with each delimiter: first that which gives most columns."""
    for index, line in enumerate(top):
        readings = []
        for delimiter in _NO_DELIMITER + _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            spaced = line.count(delimiter + " ") >= len(cells) - 1 > 0
            readings.append(_Header(index, [name.strip() for name in cells], delimiter, spaced))
        yield from sorted(readings, key=lambda header: -len(header.names))


def _row(names: list[str], cells: list[str]) -> Row:
    if len(names) > 1 and [cell.strip() for cell in cells] == names:
        raise RequestError("The header is repeated")
    if any(map(str.strip, cells[len(names) :])):
        raise RequestError(
            f"The row has {len(cells)} cells and the header has {len(names)}. A value that holds "
            "the delimiter must be in double quotes"
        )
    return {name: cell for name, cell in zip_longest(names, cells) if name}
