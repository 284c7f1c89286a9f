"""Checks the whole input against the result directory before anything is sent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from google_interactions import ConflictError, RequestError

from . import version_1
from .cells import Row, is_blank
from .directory import ResultDirectory
from .layout import Layout
from .prompts import Prompt, UnloadedPrompt
from .reading.rows import InputRow
from .reading.sources import OpenSource
from .spool import Spool


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row of the input that cannot be sent."""

    id: str
    """The row's id. A row without a usable id of its own is called `(row 7)`, by its position."""
    place: str
    """Where the row is, such as `reviews.csv, line 8`."""
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


@dataclass(frozen=True, slots=True)
class CheckedRow:
    """A row of the input, with what the check found."""

    id: str
    cells: Row
    digests: tuple[str, ...]
    """A record belongs to this row if its `prompt_digest` is one of these."""
    bad: BadRow | None


@dataclass
class CheckedInput:
    total: int = 0
    to_send: Spool[tuple[UnloadedPrompt, str]] = field(default_factory=Spool)
    """Each prompt that has no result yet, with the digest that it had when it was checked."""
    bad_rows: list[BadRow] = field(default_factory=list)

    def close(self) -> None:
        self.to_send.close()


@dataclass
class InputChecker:
    """Checks every row of an input, in one pass."""

    layout: Layout
    directory: ResultDirectory
    limit: int | None
    skip_bad_rows: bool
    check_prompt: Callable[[Prompt, bool], object]
    """Gets each prompt without a result, and whether this run will send it."""
    on_row: Callable[[CheckedRow], object] | None
    """Gets every row, in order."""

    def __post_init__(self) -> None:
        self._ids: set[str] = set()
        self._rows_have_ids: bool | None = None
        self._needed = self.layout.needed_columns
        self._never_present = self._never_filled = list(self._needed.names)
        self._conflict: str | None = None
        self._first_error_type = RequestError

    def fill(self, checked: CheckedInput, source: OpenSource) -> None:
        """Read `source` to its end.

        Raises:
            RequestError: The input has faults. The message lists all of them.
            ConflictError: The directory has a result that does not belong to this input.
        """
        try:
            for row in source.rows:
                checked.total += 1
                self._check_row(row, checked)
        except RequestError as error:  # The rest of the file cannot be read.
            raise RequestError(_lines([*checked.bad_rows, error])) from None
        if not checked.total:
            raise RequestError("The input has no rows")
        self._check_columns(checked, source)
        if checked.bad_rows and not self.skip_bad_rows:
            raise self._first_error_type(
                f"{_lines(checked.bad_rows)}\n{len(checked.bad_rows):,} of {checked.total:,} rows "
                "cannot be sent. Correct them, or record them as failures with skip_bad_rows=True"
            )
        if self._conflict:
            raise ConflictError(self._conflict)
        if stray := next((id for id in self.directory.answered if id not in self._ids), None):
            raise ConflictError(
                f"{self.directory.path} has a result for the id {stray!r}, which is not in this "
                "input. Restore the row, or use a new directory"
            )
        self.directory.failed &= self._ids  # A failed row that left the input no longer counts.

    def _check_row(self, row: InputRow, checked: CheckedInput) -> None:
        id, bad = f"(row {checked.total})", None
        digests: tuple[str, ...] = ()
        try:
            self._note_columns(row.cells)
            id = self._new_id(row, checked.total)
            if row.problem:
                raise RequestError(row.problem)
            try:
                digests = self._check_prompt(self.layout.prompt(id, row.cells), row.place, checked)
            except RecursionError:
                raise RequestError("A value is nested too deeply") from None
        except RequestError as error:
            bad = BadRow(id=id, place=row.place, reason=row.problem or str(error))
            if not checked.bad_rows:
                self._first_error_type = type(error)
            checked.bad_rows.append(bad)
            if id in self.directory.answered:
                self._note_conflict(id, row.place)
        self._ids.add(id)
        if self.on_row:
            self.on_row(CheckedRow(id=id, cells=row.cells, digests=digests, bad=bad))

    def _new_id(self, row: InputRow, position: int) -> str:
        id = self.layout.given_id(row.cells)
        if self._rows_have_ids is None and row.cells:
            self._rows_have_ids = id is not None
        if row.cells and self._rows_have_ids != (id is not None):
            raise RequestError("Either every row has an 'id', or none has")
        if id in self._ids:
            raise RequestError(f"The id {id!r} is an earlier row's id too")
        return id or (f"(row {position})" if self._rows_have_ids else str(position))

    def _check_prompt(
        self, unloaded: UnloadedPrompt, place: str, checked: CheckedInput
    ) -> tuple[str, ...]:
        """Return the prompt's digest, and that of its result, which version 1 may have made."""
        prompt = unloaded.load()
        digest = saved = prompt.digest
        if (answered := self.directory.answered.get(prompt.id)) is not None:
            saved = answered.hex()
            if saved != digest and saved != version_1.prompt_digest(unloaded, prompt):
                self._note_conflict(prompt.id, place)
            if prompt.id not in self.directory.to_redo:
                return digest, saved
        will_send = self.limit is None or checked.total <= self.limit
        self.check_prompt(prompt, will_send)
        if will_send:
            checked.to_send.append((unloaded, digest))
        return digest, saved

    def _note_conflict(self, id: str, place: str) -> None:
        self._conflict = self._conflict or (
            f"{place}: {self.directory.path} has a result for the id {id!r} that answers another "
            "prompt. Restore the row and the template, or use a new directory. Without an id "
            "column, a row's id is its position"
        )

    def _note_columns(self, cells: Row) -> None:
        if not self._never_filled:
            return
        present = [name for name in cells if isinstance(name, str)]
        filled = [name for name in present if not is_blank(cells[name])]
        absent, blank = self._needed.missing_from(present), self._needed.missing_from(filled)
        self._never_present = [name for name in self._never_present if name in absent]
        self._never_filled = [name for name in self._never_filled if name in blank]

    def _check_columns(self, checked: CheckedInput, source: OpenSource) -> None:
        """Report a column that is wrong in every row as one error, instead of one for each row."""
        if checked.total == 1:
            return
        if self._never_present:
            raise RequestError(
                f"No row has the column {self._never_present[0]!r}. {checked.bad_rows[0]}"
            )
        for name in self._never_filled:
            # A program may pass rows that happen to have no files. In a table, an empty column
            # more likely means that the wrong one was named.
            is_optional = name in self.layout.attach and source.kind == "iterable"
            is_unused = self.layout.template is None and self.layout.attach and name == "prompt"
            if not (is_optional or is_unused):
                raise RequestError(f"The column {name!r} is empty in all {checked.total:,} rows")


def _lines(problems: Iterable[object]) -> str:
    return "\n".join(map(str, problems))
