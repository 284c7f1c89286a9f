"""Writes an export as CSV or as JSON Lines."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from .values import as_json, as_text

logger = logging.getLogger("google_interactions.export")

# A spreadsheet evaluates a CSV cell that starts with one of these signs, unless it is a number.
# East Asian editions take the full-width signs for formulas too.
_NUMBER = r"[-+]?[$€£¥]?[\d.,]+([eE][-+]?\d+)?( ?[%$€£¥])?"
_FORMULA = re.compile(rf"(?!{_NUMBER}\Z)(\s*[-+=@\uff0d\uff0b\uff1d\uff20]|[\t\r])")
# A spreadsheet reads these as numbers, and so drops a zero, a plus sign or the last digits.
_CODE = re.compile(r"0\d+|\+\d+|\d{16,}|\d+[eE]\d+")
# Some spreadsheets split at semicolons and tabs too, which would let a formula start within a cell.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], export: Path
) -> None:
    """Write to `path`, and log a warning if `export` will not show some cells as they are.

    A code such as 007 is written as it is. The only way to make a spreadsheet keep it is the
    formula ="007", which every other reader of CSV would take for the value.
    """
    codes = formulas = 0
    # Without the byte-order mark, Excel would read the file in a legacy encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for row in chain([header], rows):
            cells = []
            for text in map(as_text, row):
                codes += bool(_CODE.fullmatch(text))
                if _FORMULA.match(text):
                    text, formulas = f"'{text}", formulas + 1
                cells.append(_quoted(text) if _NEEDS_QUOTES.search(text) else text)
            file.write(",".join(cells) + "\r\n")
    for count, what in (
        (codes, "hold a code such as 007, which a spreadsheet will show as a number"),
        (formulas, "got an apostrophe, so that a spreadsheet does not run them as formulas"),
    ):
        if count:
            logger.warning(
                "In %s, %d of the cells %s. An .xlsx export keeps text as it is",
                export,
                count,
                what,
            )


def write_json_lines(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(as_json(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
