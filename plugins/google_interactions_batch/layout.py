"""From rows to the drafts of their prompts."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from google_interactions import Media, RequestError

from .cells import Row, cell, cell_text, find_column, is_missing
from .input_file import InputFile
from .prompts import Draft
from .template import Template

Source: TypeAlias = str | os.PathLike[str] | InputFile | Iterable[Row]


class Layout:
    """Which columns make the prompt."""

    def __init__(
        self, template: str | None, attach: Sequence[str], folder: str | os.PathLike[str] | None
    ) -> None:
        self._template = Template("{prompt}" if template is None else template)
        self._attach = [attach] if isinstance(attach, str) else list(attach)
        self._folder = folder
        self._columns = [*self._template.columns, *self._attach]
        if not self._columns:
            raise RequestError("The template has no {column}, so every row would ask the same")

    def drafts(self, source: Source) -> Iterator[tuple[str, Draft]]:
        """Yield each row's place in the input, for messages, and its draft."""
        if isinstance(source, str | os.PathLike):
            source = InputFile(source)
        if isinstance(source, InputFile):
            rows, unit = source.rows(self._columns), f"{source.path}, line"
            folder = Path(self._folder or Path(source.path).parent).resolve()
        else:
            rows, unit, folder = enumerate(source, 1), "Row", Path(self._folder or ".").resolve()
        named = None
        for position, (number, row) in enumerate(rows, 1):
            place = f"{unit} {number}"
            try:
                if not isinstance(row, Mapping):
                    raise RequestError(f"A row must be a dict, not {type(row).__name__}")
                has_id = find_column(row, "id") is not None
                if has_id != (named := has_id if named is None else named):
                    raise RequestError("Either every row has an 'id', or none has")
                draft = self._draft(row, cell_text(row, "id") if named else str(position), folder)
            except RequestError as error:
                raise RequestError(f"{place}: {error}") from None
            except RecursionError:
                raise RequestError(f"{place}: A value is nested too deeply") from None
            yield place, draft

    def _draft(self, row: Row, id: str, folder: Path) -> Draft:
        if not id.strip():
            raise RequestError("The id is empty")
        if not self._attach and (column := find_column(row, "attachments")) and row[column]:
            raise RequestError(
                f"The files in {column!r} would not be sent. Name the column with "
                "--attach-column or attach=, or else rename it"
            )
        text = self._template.render(row)
        files = tuple(
            _attachment(item, folder) for name in self._attach for item in _items(cell(row, name))
        )
        if not files and not any(cell_text(row, name).strip() for name in self._template.columns):
            raise RequestError(f"There is nothing to ask: {self._columns} are all empty")
        return Draft(id, text, files)


def _items(value: object) -> Iterable[object]:
    if isinstance(value, str):
        return filter(None, map(str.strip, value.splitlines()))
    if isinstance(value, list | tuple):
        return value
    return () if is_missing(value) else (value,)


def _attachment(item: object, folder: Path) -> Media | Path:
    if isinstance(item, Media):
        return item
    if isinstance(item, Path):
        return folder / item
    if not isinstance(item, str) or "\0" in item:
        raise RequestError(f"An attachment is a path, a URL or Media, not {item!r:.80}")
    if re.match(r"\w{2,}://", item):
        return Media.from_uri(item)
    # The text of a cell may come from anyone, and must not upload just any file.
    if not Path(os.path.realpath(folder / item)).is_relative_to(folder):
        raise RequestError(
            f"The attachment {item!r} is outside {folder}. To allow it, name a folder that holds "
            "it with --attach-from or attach_from="
        )
    return folder / item
