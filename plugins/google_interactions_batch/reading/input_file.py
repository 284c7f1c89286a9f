"""An input file, and the choice of the reader for it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import chain, dropwhile
from pathlib import Path
from typing import TextIO

from google_interactions import RequestError

from .delimited import read_delimited
from .json_rows import read_json_array, read_json_lines
from .rows import InputRow, NeededColumns
from .tables import with_totals_marked
from .workbook import read_workbook

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_JSON = (".jsonl", ".ndjson", ".json")
_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*(\{|$)")


@dataclass(frozen=True)
class InputFile:
    """A batch's input file, and how to read it. A bare path is read with the defaults."""

    path: str | os.PathLike[str]
    """An .xlsx workbook, or a CSV, TSV, JSON or JSON Lines file."""
    encoding: str = "utf-8"
    """The encoding of a text file. It is never guessed."""
    _: KW_ONLY
    sheet: str | None = None
    """The name of a workbook's sheet. The default is the one that has the needed columns."""
    quotes: bool | None = None
    """Whether double quotes enclose cells (True) or are plain text (False). By default they
    enclose cells, and a TSV file that can be read both ways is refused."""


def read_file(file: InputFile, needed: NeededColumns) -> Iterator[InputRow]:
    """Yield each row that is not blank. A fault that spoils the whole file is a `RequestError`."""
    path = Path(file.path)
    suffix = path.suffix.lower()
    if suffix in _OTHER_WORKBOOKS:
        raise RequestError(f"{path} is a workbook of another kind. Save it as .xlsx or CSV UTF-8")
    if file.sheet is not None and suffix not in _WORKBOOKS:
        raise RequestError(f"sheet= applies to an .xlsx workbook, and {path} is not one")
    try:
        if suffix in _WORKBOOKS:
            yield from with_totals_marked(read_workbook(path, file.sheet, needed))
            return
        with _open_text(path, file.encoding) as text:
            lines = chain([text.readline().removeprefix("\ufeff")], text)
            yield from _read_text(lines, path, needed, file.quotes)
    except OSError as error:
        raise RequestError(f"Cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise RequestError(
            f"{path} is not {file.encoding} text. Save it as UTF-8, or name its encoding, such as "
            "cp1252 or utf-16, with InputFile(path, encoding=...)"
        ) from None


def _open_text(path: Path, encoding: str) -> TextIO:
    try:
        return path.open(encoding=encoding, newline="")
    except LookupError:
        raise RequestError(f"{encoding!r} is not the name of a text encoding") from None


def _read_text(
    lines: Iterable[str], path: Path, needed: NeededColumns, quotes: bool | None
) -> Iterator[InputRow]:
    numbered = dropwhile(lambda item: not item[1].strip(), enumerate(lines, 1))
    if (first := next(numbered, None)) is None:
        return iter(())
    start, text = first
    lines = chain([text], (line for _, line in numbered))
    suffix = path.suffix.lower()
    if _ARRAY_OF_OBJECTS.match(text) or (suffix == ".json" and text.lstrip().startswith("[")):
        return read_json_array("".join(lines), start, str(path))
    if suffix in _JSON or text.lstrip().startswith("{"):
        return read_json_lines(lines, start, str(path))
    return with_totals_marked(read_delimited(lines, start, str(path), needed, quotes))
