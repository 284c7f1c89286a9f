"""Gives the text that a cell shows, and corrects what openpyxl reads wrongly."""

import re
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from ..cells import SheetValue, UnusableCell
from .number_formats import shown_string, shown_text

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
# How a workbook stores a UTF-16 code unit that XML cannot hold, or an underscore that looks so.
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
# The built-in formats for dates and times in East Asian and Thai editions. openpyxl lacks them.
_ASIAN_TIMES = frozenset({32, 33, 75, 76, 78, 79, 80})
_ASIAN_DATES = frozenset({*range(27, 37), *range(50, 59), *range(71, 82)})


def read_shared_strings(xml: IO[bytes]) -> list[str]:
    """Return a workbook's texts, still escaped. openpyxl's own reader deletes every `x005F_`."""
    strings = []
    for _, node in iterparse(xml):
        if node.tag == f"{_MAIN}si":
            runs = [node, *node.findall(f"{_MAIN}r")]
            strings.append("".join(run.findtext(f"{_MAIN}t", "") for run in runs))
            node.clear()
    return strings


def shown_cell(cell: Any) -> str:
    """Return the text of an openpyxl cell. A `SheetValue` also holds the number or the date."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return unusable(value, f"holds the error {value}")
    # openpyxl's copies of two built-in formats lack their semicolons and their colon.
    number_format = cell.number_format.replace(")_(", ");_(").replace("mmss.0", "mm:ss.0")
    if isinstance(value, str):
        return shown_string(_unescaped(value), number_format)
    if cell.data_type == "n" and (built_in := cell.style_array.numFmtId) in _ASIAN_DATES:
        from openpyxl.utils.datetime import from_excel

        is_time = built_in in _ASIAN_TIMES or value < 1
        number_format = "hh:mm:ss" if is_time else "yyyy-mm-dd"
        try:
            value = from_excel(value, cell.parent.parent.epoch)
        except (OverflowError, ValueError):
            return unusable(str(value), "is too large for a date")
    shown = SheetValue(shown_text(value, number_format))
    shown.value, shown.number_format = value, number_format
    return shown


def unusable(text: str, reason: str) -> UnusableCell:
    cell = UnusableCell(text)
    cell.reason = reason
    return cell


def _unescaped(text: str) -> str:
    units, count = _ESCAPE.subn(lambda escape: chr(int(escape[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if count else text
