"""Writes an export as CSV or as JSON Lines."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .values import as_json, as_text

# A spreadsheet evaluates a CSV cell that starts with one of these signs, unless it is a number.
_FORMULA = re.compile(r"(?![-+]?[\d.,]+([eE][-+]?\d+)?%?\Z)(\s*[-+=@]|[\t\r])")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Without the byte-order mark, Excel would read the file in a legacy encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_csv_cell, header))
        writer.writerows(map(_csv_cell, row) for row in rows)


def write_json_lines(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(as_json(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def _csv_cell(value: Any) -> str:
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) else text
