"""The rules that CSV files and sheets share: which row is the header, and which are data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from google_interactions import RequestError

from .rows import InputRow, NeededColumns

HEADER_LINES = 20
_MARKDOWN = re.compile(r"(```|~~~)\w*|(?=.*---)[-:| ]+")  # A code fence, or a table's rule.
# What spreadsheets call a row of sums, in their commonest languages, and the sums.
_TOTALS = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|gesamt|ergebnis|итого?|合计|合計)"
    r"[\W\d]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    """One way to read one of the first lines as the header."""

    first_line: int
    last_line: int
    """A name may hold a line break, so a header may span several lines."""
    names: list[str]
    delimiter: str = ""

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def column_names(cells: Iterable[str]) -> list[str]:
    """Return a header's names, without the empty ones at its end."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def choose_header(candidates: Sequence[Header], needed: NeededColumns, where: str) -> Header:
    """Return the first candidate that has the needed columns.

    `where` is a place without its number, such as `reviews.csv, line`.
    """
    found = [header for header in candidates if not needed.missing_from(header.names)]
    if not found:
        best = min(candidates, key=lambda x: (len(needed.missing_from(x.names)), -x.width))
        missing = needed.missing_from(best.names)
        shown = (best.delimiter or ", ").join(best.names)
        advice = ". To use other columns, give template=" if missing == ["prompt"] else ""
        raise RequestError(
            f"{where} {best.first_line}: No header with the columns {missing} is in the first "
            f"{HEADER_LINES} rows. This row has {shown!r:.300}{advice}"
        )
    header = found[0]
    # A title, or a row of data, may happen to hold the needed names.
    if header.width == 1:
        rivals = [other for other in found if other.width > 1]
    else:
        rivals = [
            other
            for other in candidates
            if other.first_line < header.first_line
            and other.delimiter == header.delimiter
            and other.width >= header.width
        ]
    if rivals:
        raise RequestError(
            f"{where} {header.first_line}: Either this or {where.split()[-1]} "
            f"{rivals[0].first_line} could be the header, which needs the columns "
            f"{list(needed.names)}. Remove any title above the header"
        )
    if len(set(filter(None, header.names))) < header.width:
        raise RequestError(f"{where} {header.first_line}: The header names a column twice")
    return header


def data_row(place: str, names: Sequence[str], cells: Sequence[str]) -> InputRow:
    """Pair cells with the header's names. A column without a name is kept under its number."""
    row = {
        name or f"column {number}": cell
        for number, (name, cell) in enumerate(zip_longest(names, cells), 1)
        if name or number <= len(names) or cell.strip()
    }
    problem = None
    if len(names) > 1 and [cell.strip() for cell in cells[: len(names)]] == names:
        problem = "The header is repeated"
    elif _MARKDOWN.fullmatch(text := _joined(cells)):
        problem = f"{text!r:.40} is Markdown, not a row. Save the table as plain CSV"
    return InputRow(place=place, cells=row, problem=problem)


def with_totals_marked(rows: Iterator[InputRow]) -> Iterator[InputRow]:
    """Mark the last of several rows as bad if it holds only a word such as "Total" and numbers."""
    yield from islice(rows, 1)
    if (last := next(rows, None)) is None:
        return
    try:
        for row in rows:
            yield last
            last = row
    except RequestError:  # The row that is held back may have a problem to report too.
        yield last
        raise
    if _TOTALS.fullmatch(_joined(last.cells.values())):
        last = replace(
            last,
            problem="The last row looks like a spreadsheet's totals. Remove it, or move it up if "
            "it is to be sent",
        )
    yield last


def _joined(cells: Iterable[str | None]) -> str:
    return " ".join(filter(None, cells)).strip()
