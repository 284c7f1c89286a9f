"""Collects the input's rows, and writes each with its result, in the input's order."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from google_interactions import RequestError, StoreError, import_extra

from ..cells import fold
from ..checking import CheckedRow
from ..files import OWN_FILES, RecordIndex
from ..logs import Record, replacing
from ..media_json import load_media
from ..spool import Spool
from .side_files import save_media, side_folder
from .text_files import write_csv, write_json_lines
from .values import plain
from .workbook import MAX_COLUMNS, MAX_ROWS, write_workbook

_FORMATS = (".xlsx", ".csv", ".jsonl")


class Export:
    """One export file. The constructor checks the path, so a mistake shows before any spending."""

    def __init__(self, path: Path, input_path: Path | None, directory: Path) -> None:
        self._path, self._format, self._directory = path, path.suffix.lower(), directory
        _check_path(path, input_path, directory)
        if self._format == ".xlsx":
            import_extra("xlsxwriter", "batch")
        self._rows: Spool[CheckedRow] = Spool()
        self._input_columns: dict[str, None] = {}

    @property
    def paths(self) -> list[Path]:
        """The file and the folder that this export writes."""
        return [self._path, side_folder(self._path)]

    def add_row(self, row: CheckedRow) -> None:
        if self._format == ".xlsx" and len(self._rows) + 1 >= MAX_ROWS:
            raise RequestError(f"A sheet holds {MAX_ROWS:,} rows. Export to .csv or .jsonl instead")
        try:
            values = plain(row.cells)
        except RecursionError:
            values = dict.fromkeys(map(str, row.cells), "(nested too deeply)")
        self._input_columns.update(dict.fromkeys(values))
        self._rows.append(replace(row, cells=values))

    def write(self) -> None:
        """Replace the file in one step, so that a failure leaves an earlier export as it was."""
        with RecordIndex(self._directory) as records:
            fields, extras = self._survey(records)
            ours = ["answer", *fields, *extras, "status", "error"]
            header = [*self._input_columns, *self._free_names(ours, len(fields))]
            if self._format == ".xlsx" and len(header) > MAX_COLUMNS:
                raise RequestError(f"A sheet holds {MAX_COLUMNS:,} columns. Export to .jsonl")
            rows = self._joined_rows(records, fields, extras)
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(self._path) as temporary:
                    if self._format == ".xlsx":
                        write_workbook(temporary, header, rows, self._path)
                    elif self._format == ".csv":
                        write_csv(temporary, header, rows, self._path)
                    else:
                        write_json_lines(temporary, header, rows)
            except OSError as error:
                raise StoreError(
                    f"Cannot write {self._path}: {error.strerror}. The results are safe in "
                    f"{self._directory}, so export them again"
                ) from None

    def close(self) -> None:
        self._rows.close()

    def _survey(self, records: RecordIndex) -> tuple[list[str], list[str]]:
        """Return the fields of the typed output, and which optional columns are needed."""
        fields: dict[str, None] = {}
        has_sources = has_files = False
        models = set()
        for row in self._rows:
            record = _record_of(row, records)
            fields.update(dict.fromkeys(_fields(record)))
            has_sources = has_sources or bool(record.get("citations"))
            has_files = has_files or bool(record.get("media"))
            models.add(record.get("model"))
        needed = {"sources": has_sources, "files": has_files, "model": len(models - {None}) > 1}
        return list(fields), [name for name, is_needed in needed.items() if is_needed]

    def _free_names(self, names: list[str], field_count: int) -> list[str]:
        """Prefix `output_` to each name that is taken. The typed output's fields are named last."""
        taken = set(map(fold, self._input_columns))
        free = [plain(name) for name in names]
        for index in [0, *range(1 + field_count, len(names)), *range(1, 1 + field_count)]:
            while fold(free[index]) in taken:
                free[index] = f"output_{free[index]}"
            taken.add(fold(free[index]))
        return free

    def _joined_rows(
        self, records: RecordIndex, fields: list[str], extras: list[str]
    ) -> Iterator[list[Any]]:
        for position, row in enumerate(self._rows, 1):
            record = _record_of(row, records)
            status = "failed" if row.bad else record.get("status", "pending")
            output = _fields(record)
            extra = {
                "model": record.get("model"),
                "sources": _lines(x["url"] or x["title"] for x in record.get("citations", ())),
                "files": _lines(
                    save_media(self._path, f"{position}-{row.id[:60]}-{number}", load_media(media))
                    for number, media in enumerate(record.get("media", ()), 1)
                ),
            }
            ours = [
                record["text"] if status in ("completed", "incomplete") else None,
                *(output.get(name) for name in fields),
                *(extra[name] for name in extras),
                status,
                str(row.bad) if row.bad else _error(record),
            ]
            yield [*(row.cells.get(name) for name in self._input_columns), *plain(ours)]


def _check_path(path: Path, input_path: Path | None, directory: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise RequestError(f"Cannot export to {path}: its name must end in {', '.join(_FORMATS)}")
    if input_path and path.exists() and input_path.exists() and path.samefile(input_path):
        raise RequestError(f"Exporting to {path} would overwrite the input. Choose another name")
    if path.resolve().parent == directory.resolve() and path.name.lower() in OWN_FILES:
        raise RequestError(f"{path} is a file of the result directory. Choose another name")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RequestError(f"Cannot export to {path}: it is a folder, or cannot be written")


def _record_of(row: CheckedRow, records: RecordIndex) -> Record:
    """Return the row's result or failure. A failure is ignored if the row has since changed."""
    record = records.get(row.id) or {}
    return record if record.get("prompt_digest") in row.digests else {}


def _fields(record: Record) -> Mapping[str, Any]:
    return parsed if isinstance(parsed := record.get("parsed"), dict) else {}


def _lines(items: Iterable[str | None]) -> str | None:
    return "\n".join(dict.fromkeys(filter(None, items))) or None


def _error(record: Record) -> str | None:
    if record.get("status") == "incomplete":
        return "The answer was cut short"
    return f"{record['error']}: {record['reason']}" if "error" in record else None
