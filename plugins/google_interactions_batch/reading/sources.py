"""Opens any kind of input: a file, a folder, a data frame or an iterable of dicts."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from google_interactions import RequestError

from ..cells import Row
from .input_file import InputFile, read_file
from .rows import InputRow, NeededColumns

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


class DataFrame(Protocol):
    """A pandas data frame, described so that pandas need not be installed."""

    def reset_index(self) -> Any: ...


BatchInput: TypeAlias = str | os.PathLike[str] | InputFile | DataFrame | Iterable[Row]


@dataclass(frozen=True)
class OpenSource:
    """An input whose rows can be read once."""

    kind: Literal["file", "folder", "frame", "iterable"]
    rows: Iterator[InputRow]
    folder: Path
    """The default folder of the attachments."""


def source_path(source: BatchInput) -> Path | None:
    """Return the file or folder that an input names, if it names one."""
    if isinstance(source, InputFile):
        return Path(source.path)
    return Path(source) if isinstance(source, str | os.PathLike) else None


def open_source(source: BatchInput, needed: NeededColumns, outputs: Collection[Path]) -> OpenSource:
    """Choose the reader. `outputs` are the batch's own files, which a folder may contain."""
    if path := source_path(source):
        if path.is_dir():
            rows = _read_folder(path, path, {output.resolve() for output in outputs})
            return OpenSource(kind="folder", rows=rows, folder=path)
        file = source if isinstance(source, InputFile) else InputFile(path)
        return OpenSource(kind="file", rows=read_file(file, needed), folder=path.parent)
    if (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame):
        return OpenSource(kind="frame", rows=_read_frame(source, needed), folder=Path())
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise RequestError(
            "The input must be a path, a pandas DataFrame or an iterable of dicts, not "
            + type(source).__name__
        )
    return OpenSource(kind="iterable", rows=_read_iterable(source), folder=Path())


def _read_iterable(rows: Iterable[object]) -> Iterator[InputRow]:
    for number, row in enumerate(rows, 1):
        if isinstance(row, Mapping):
            yield InputRow(place=f"Row {number}", cells=row)
        else:
            problem = f"A row must be a dict, not {type(row).__name__}"
            yield InputRow(place=f"Row {number}", cells={}, problem=problem)


def _read_frame(frame: Any, needed: NeededColumns) -> Iterator[InputRow]:
    if levels := [x for x in frame.index.names if x is not None and x not in frame.columns]:
        frame = frame.reset_index(levels)  # An index with a name is a column.
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise RequestError("The data frame names a column twice")
    if missing := needed.missing_from(names):
        raise RequestError(f"The data frame has no column {missing[0]!r}. It has {names!r:.300}")
    rows = frame.itertuples(index=False, name=None)
    return _read_iterable(dict(zip(names, values, strict=True)) for values in rows)


def _read_folder(root: Path, folder: Path, outputs: Collection[Path]) -> Iterator[InputRow]:
    """Yield a row for each file, in the order of their paths. Hidden files are left out."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise RequestError(f"Cannot read {folder}: {error.strerror}") from None
    for path in paths:
        hidden = path.name.startswith((".", "~$")) or path.name.lower() in _SYSTEM_FILES
        if hidden or path.resolve() in outputs:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _read_folder(root, path, outputs)
            continue
        name = path.relative_to(root).as_posix()
        problem = None if path.is_file() else "This is not a regular file"
        yield InputRow(place=str(path), cells={"file": name}, problem=problem)
