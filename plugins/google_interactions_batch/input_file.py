"""A file of rows, as JSON Lines or CSV."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any

from google_interactions import RequestError

from .cells import Numeral, Row
from .tables import read_table

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class InputFile:
    """A batch's input. A bare path stands for one in UTF-8."""

    path: str | os.PathLike[str]
    encoding: str = "utf-8"

    def rows(self, columns: Sequence[str]) -> Iterator[tuple[int, Row]]:
        """Yield each row that is not blank, with its line. A CSV header must have `columns`."""
        path = Path(self.path)
        if path.suffix.lower() in _WORKBOOKS:
            raise RequestError(f"{path} is a workbook. Save its sheet as CSV UTF-8")
        try:
            with path.open(encoding=self.encoding, newline="") as file:
                lines = chain([file.readline().removeprefix("\ufeff")], file)
                yield from _parse(lines, path.suffix.lower(), columns)
        except RequestError as error:
            raise RequestError(f"{path}, {error}") from None
        except OSError as error:
            raise RequestError(f"Cannot read {path}: {error.strerror}") from None
        except UnicodeError:
            raise RequestError(
                f"{path} is not {self.encoding} text. Save it as UTF-8, or name its encoding, such "
                "as cp1252 or utf-16, with --encoding or InputFile(path, encoding)"
            ) from None
        except LookupError:
            raise RequestError(f"{self.encoding!r} is not the name of a text encoding") from None


def _parse(lines: Iterable[str], suffix: str, columns: Sequence[str]) -> Iterator[tuple[int, Row]]:
    numbered = dropwhile(lambda item: not item[1].strip(), enumerate(lines, 1))
    if (first := next(numbered, None)) is None:
        return iter(())
    start, text = first
    lines = chain([text], (line for _, line in numbered))
    if suffix in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{"):
        return _read_json_lines(lines, start)
    return read_table(lines, start, columns)


def _read_json_lines(lines: Iterable[str], start: int) -> Iterator[tuple[int, Row]]:
    decoder = json.JSONDecoder(
        parse_int=Numeral, parse_float=Numeral, object_pairs_hook=_without_repeats
    )
    for number, line in enumerate(lines, start):
        if not line.strip():
            continue
        try:
            row = decoder.decode(line)
            if not isinstance(row, dict):
                raise ValueError("It is not an object")
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise RequestError(
                f"line {number}: {cause}, in {line.strip()!r:.60}. JSON Lines has one whole JSON "
                "object on each line"
            ) from None
        yield number, row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("An object has the same key twice")
    return members
