"""A model and its options, applied to many rows."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Unpack

from google_interactions import Model, Options, RequestError, StoreError
from google_interactions_cost import is_priced

from .answering import RowResult, answer
from .checking import CheckedInput, InputChecker
from .directory import Directory, read_results
from .exporting.export import Export
from .json_schema import json_schema_output
from .layout import Layout
from .lock import exclusive
from .prompts import Prompt
from .reading.sources import Source, open_source, source_path
from .runner import Runner
from .summary import Summary
from .template import Template


@dataclass(frozen=True)
class Plan:
    """What a run would do."""

    total: int
    finished: int
    to_send: int
    first: Prompt | None
    """The first prompt that it would send."""


class Batch:
    """Sends each row's `prompt`, or else `template` with each `{column}` filled in.

    `attach` names the columns that hold files or URLs. The files lie in `attach_from`, which by
    default is the input file's folder, or else the current one. `options` are each call's.
    """

    def __init__(
        self,
        model: Model,
        *,
        template: str | None = None,
        attach: Sequence[str] = (),
        attach_from: str | os.PathLike[str] | None = None,
        id_column: str | None = None,
        **options: Unpack[Options[Any]],
    ) -> None:
        given: dict[str, Any] = {
            name: value for name, value in options.items() if value is not None
        }
        effective = {**model.defaults, **given}
        if "continuation" in effective:
            raise RequestError("A batch takes no continuation: each row is a new conversation")
        if isinstance(schema := effective.get("output"), Mapping):
            given["output"] = json_schema_output(schema)
        self._model = model
        self._layout = Layout(
            template=None if template is None else Template(template),
            attach=[attach] if isinstance(attach, str) else list(attach),
            attach_from=None if attach_from is None else Path(attach_from),
            id_column=id_column,
        )
        self._options = given
        self._tier = effective.get("service_tier")
        # Asked with or without a cap: a missing extra must show before a reply is paid for.
        self._priced = is_priced(model.name, self._tier)
        definition_hash = model.prepare("?", **self._options).definition_hash
        instruction = effective.get("system_instruction")
        self.settings: Mapping[str, str | None] = {
            "model": model.name,
            "dialect": model.dialect,
            "system_instruction_digest": (
                None if instruction is None else hashlib.sha256(instruction.encode()).hexdigest()
            ),
            "definition_hash": definition_hash,
        }
        """What the manifest records, and a later run must match."""

    def plan(
        self,
        rows: Source,
        out: str | os.PathLike[str],
        *,
        limit: int | None = None,
        max_cost: Decimal | float | str | None = None,
        skip_bad_rows: bool = False,
        export: str | os.PathLike[str] | None = None,
    ) -> Plan:
        """Make every check that `run` makes, but send nothing and leave `out` as it is."""
        directory = self._open(Path(out), _dollars(max_cost))
        with self._checked(rows, directory, limit, skip_bad_rows, export) as (checked, _):
            first = next((unloaded.load() for unloaded, _ in checked.to_send), None)
            return Plan(checked.total, len(directory.finished), len(checked.to_send), first)

    def run(
        self,
        rows: Source,
        out: str | os.PathLike[str],
        *,
        concurrency: int = 8,
        limit: int | None = None,
        max_cost: Decimal | float | str | None = None,
        skip_bad_rows: bool = False,
        export: str | os.PathLike[str] | None = None,
        wait_for_quota: bool = False,
        on_progress: Callable[[Summary], object] = lambda summary: None,
    ) -> Summary:
        """Check all of `rows`, a file or dicts, then send those that have no result in `out`."""
        _check_count("concurrency", concurrency)
        path, cap = Path(out), _dollars(max_cost)
        with exclusive(path):
            directory = self._open(path, cap)
            with self._checked(rows, directory, limit, skip_bad_rows, export) as (checked, table):
                with directory.writing():
                    for bad in checked.bad_rows:
                        failure = RowResult.failed(RequestError(str(bad))).record
                        directory.start(bad.id)
                        directory.end({"id": bad.id, **failure, "prompt_digest": None})
                    runner = Runner(self.send, checked, directory, cap, wait_for_quota, on_progress)
                    summary = runner.run(concurrency)
                if table:
                    table.write()
        return summary

    def export(
        self, rows: Source, out: str | os.PathLike[str], path: str | os.PathLike[str]
    ) -> None:
        """Write every row with its result so far. This sends nothing."""
        read_results(out)  # Raises if `out` is not a result directory.
        with self._checked(rows, self._open(Path(out), None), None, True, path) as (_, table):
            assert table
            table.write()

    def send(self, prompt: Prompt) -> RowResult:
        """Answer one prompt. `run` calls it from many threads. Override it to answer elsewhere."""
        return answer(self._model, self._options, prompt)

    def _open(self, path: Path, cap: Decimal | None) -> Directory:
        if cap is not None and not self._priced:
            name = self._model.name + (f" on the {self._tier} tier" if self._tier else "")
            raise RequestError(f"The price of {name} is unknown, so a spending cap cannot be kept")
        directory = Directory(path, self.settings)
        if cap is not None and directory.spending.cost is None:
            raise StoreError(
                f"The price of a reply in {path} is unknown, so a spending cap cannot be kept"
            )
        return directory

    @contextmanager
    def _checked(
        self,
        rows: Source,
        directory: Directory,
        limit: int | None,
        skip_bad_rows: bool,
        export: str | os.PathLike[str] | None,
    ) -> Iterator[tuple[CheckedInput, Export | None]]:
        if limit is not None:
            _check_count("limit", limit)
        with ExitStack() as files:
            checked, table = files.enter_context(closing(CheckedInput())), None
            if export is not None:
                table = Export(Path(export), source_path(rows), directory.path)
                files.callback(table.close)
            outputs = [directory.path, *(table.paths if table else ())]
            source = open_source(rows, self._layout.needed_columns, outputs)
            checker = InputChecker(
                layout=self._layout.for_source(source),
                directory=directory,
                limit=limit,
                skip_bad_rows=skip_bad_rows,
                check_prompt=self._check,
                on_row=table.add_row if table else None,
            )
            checker.fill(checked, source)
            yield checked, table

    def _check(self, prompt: Prompt, will_send: bool) -> None:
        self._model.prepare(prompt.messages, **self._options)


def _check_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise RequestError(f"{name} must be a whole number, at least 1")


def _dollars(amount: Decimal | float | str | None) -> Decimal | None:
    if amount is None:
        return None
    with suppress(InvalidOperation):
        if (dollars := Decimal(str(amount))).is_finite() and dollars >= 0:
            return dollars
    raise RequestError(f"The spending cap must be a number of US dollars, not {amount!r}")
