"""Says which columns make a row's id and prompt, and builds the prompt from them."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from google_interactions import Media, Message, RequestError, Text

from .cells import Row, cell, cell_text, find_column, is_blank, is_missing
from .prompts import UnloadedPrompt
from .reading.rows import NeededColumns
from .reading.sources import OpenSource
from .row_messages import holds_input_objects, looks_like_messages, read_messages
from .template import Template

_FILE_COLUMN = "file"  # The one column of a folder's rows.


@dataclass(frozen=True)
class Layout:
    template: Template | None
    """None means that the `prompt` and `messages` columns are sent."""
    attach: Sequence[str]
    attach_from: Path | None
    id_column: str | None
    """None means the `id` column if there is one, and otherwise the row's position."""
    is_folder: bool = False

    @property
    def text_columns(self) -> list[str]:
        if self.template:
            return self.template.columns
        return [] if self.is_folder else ["prompt"]

    @property
    def needed_columns(self) -> NeededColumns:
        names = [*self.text_columns, *self.attach, *filter(None, [self.id_column])]
        return NeededColumns(names=names, prompt_or_messages=self.template is None)

    def for_source(self, source: OpenSource) -> Self:
        """Return the layout with the defaults that depend on the input filled in."""
        layout = replace(self, attach_from=(self.attach_from or source.folder).resolve())
        if source.kind == "folder":
            if self.attach or self.attach_from:
                raise RequestError("A folder's files are the attachments, so attach= cannot apply")
            return replace(layout, id_column=self.id_column or _FILE_COLUMN, is_folder=True)
        if not (self.text_columns or self.attach):
            raise RequestError("The template has no {column}, so every row would ask the same")
        return layout

    def given_id(self, row: Row) -> str | None:
        """Return the id in the row, or None if it has no id column."""
        if self.id_column is None and find_column(row, "id") is None:
            return None
        if not (id := cell_text(row, self.id_column or "id")).strip():
            raise RequestError("The id is empty")
        return id

    def prompt(self, id: str, row: Row) -> UnloadedPrompt:
        """Build a row's prompt, or raise a `RequestError` that says what is wrong with the row."""
        files = self._attachments(row)
        if self.template or self.is_folder:
            history: tuple[Message, ...] = ()
            text = self.template.render(row) if self.template else ""
            is_empty = not any(cell_text(row, name).strip() for name in self.text_columns)
        else:
            history, text = _conversation(row)
            is_empty = not history and not text.strip()
        if is_empty and not files:
            columns = [*self.text_columns, *self.attach]
            raise RequestError(f"There is nothing to ask: {columns} are all empty")
        if history and not text and history[-1].role == "user":
            # The last message's text is split off, so that the attachments can join it.
            match history[-1].parts:
                case [Text(text=text)]:
                    history = history[:-1]
        return UnloadedPrompt(id=id, text=text, attachments=files, history=history)

    def _attachments(self, row: Row) -> tuple[Media | Path, ...]:
        folder = self.attach_from or Path()
        if self.is_folder:
            return (_file_inside(folder, row[_FILE_COLUMN]),)
        if not self.attach and (column := find_column(row, "attachments")):
            value = cell(row, column)
            if not is_missing(value) and value:
                raise RequestError(
                    f"The files in {column!r} would not be sent. Name the column with attach=, or "
                    "else rename it"
                )
        items = (item for name in self.attach for item in _items(cell(row, name)))
        return tuple(_attachment(item, folder) for item in items)


def _conversation(row: Row) -> tuple[tuple[Message, ...], str]:
    """Return what a row's `messages` and `prompt` columns hold."""
    has_prompt = find_column(row, "prompt") is not None
    history: tuple[Message, ...] = ()
    if find_column(row, "messages") is not None:
        messages = cell(row, "messages")
        if looks_like_messages(messages) or not (has_prompt or is_blank(messages)):
            history = read_messages(messages, "messages")
        elif not has_prompt:
            raise RequestError("'messages' has no value")
        if not has_prompt or (history and is_blank(cell(row, "prompt"))):
            return history, ""
    if holds_input_objects(prompt := cell(row, "prompt")):
        return history + read_messages(prompt, "prompt"), ""
    return history, cell_text(row, "prompt")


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
    if re.match(r"\w{2,}://|data:[^,]*,", item):
        return Media.from_uri(item)
    return _file_inside(
        folder, item, ". To allow it, name a folder that holds it with attach_from="
    )


def _file_inside(folder: Path, name: str, advice: str = "") -> Path:
    # A cell's text is untrusted, so it may name only files inside the folder.
    if not Path(os.path.realpath(folder / name)).is_relative_to(folder):
        raise RequestError(f"The attachment {name!r} is outside {folder}{advice}")
    return folder / name
