"""A model and its options, applied to many rows."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Unpack

from google_interactions import (
    Model,
    Options,
    RequestError,
    StoreError,
    estimate_tokens,
    import_extra,
)
from google_interactions_cost import is_priced

from .answering import RowResult, answer
from .checking import CheckedInput, InputChecker
from .directory import ResultDirectory
from .exporting.export import Export
from .files import require_manifest
from .json_schema import json_schema_output
from .layout import Layout
from .lock import exclusive
from .metering import BatchMeter
from .plan import Estimator, Plan
from .prompts import Prompt
from .reading.sources import BatchInput, open_source, source_path
from .runner import Runner
from .settings import Settings
from .summary import Summary
from .template import Template
from .uploading import as_sent

_MAX_CAP = 1_000_000


class Batch:
    """Sends a prompt for each row of an input, and saves the results in a directory.

    Args:
        model: The model to ask.
        template: The prompt, with `{column}` where a row's value goes. Without it, each row's
            `prompt` or `messages` is sent.
        attach: The columns that hold files or URLs to send.
        attach_from: The folder of those files. The default is the input file's folder, or else the
            current one.
        id_column: The column of the rows' ids. The default is `id`, or else the position.
        options: The options of each call, except `continuation`.

    Raises:
        RequestError: The template or an option is wrong.
        PluginError: The extra `batch` is not installed.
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
        import_extra("genai_prices", "batch")  # Otherwise the error would name only `cost`.
        given: dict[str, Any] = {name: x for name, x in options.items() if x is not None}
        effective = {**model.defaults, **given}
        if "continuation" in effective:
            raise RequestError("A batch takes no continuation: each row is a new conversation")
        if isinstance(schema := effective.get("output"), Mapping):
            given["output"] = json_schema_output(schema)
        self._layout = Layout(
            template=None if template is None else Template(template),
            attach=[attach] if isinstance(attach, str) else list(attach),
            attach_from=None if attach_from is None else Path(attach_from),
            id_column=id_column,
        )
        self._model, self._options = model.with_plugins([BatchMeter()]), given
        self._settings = Settings(model, given)
        self._tier = self._settings.request.settings.get("service_tier")
        self._is_priced = is_priced(self._settings.request.model, self._tier)

    @property
    def settings(self) -> Mapping[str, Any]:
        """What the manifest records: the model, the dialect, and the options or their digests."""
        return self._settings.recorded

    def plan(
        self,
        rows: BatchInput,
        out: str | os.PathLike[str],
        *,
        limit: int | None = None,
        max_cost: Decimal | float | str | None = None,
        skip_bad_rows: bool = False,
        export: str | os.PathLike[str] | None = None,
    ) -> Plan:
        """Like `run`, but only makes the checks and estimates the cost. Nothing is sent or written.

        Returns:
            What `run` would send, and what that might cost.
        """
        directory = self._open(Path(out), _dollars(max_cost))
        estimator = Estimator(self._settings.request, directory)
        with (
            _exporting(export, rows, directory) as table,
            self._checked(rows, directory, table, limit, skip_bad_rows, estimator) as checked,
        ):
            return Plan(
                total=checked.total,
                finished=len(directory.answered) - len(directory.to_redo),
                to_send=len(checked.to_send),
                first=next((unloaded.load() for unloaded, _ in checked.to_send), None),
                bad_rows=checked.bad_rows,
                estimate=estimator.estimate(),
            )

    def run(
        self,
        rows: BatchInput,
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
        """Check every row, and then send those that have no result yet.

        Args:
            rows: The path of a file or folder, an `InputFile`, a data frame, or dicts.
            out: The result directory. It is created if need be.
            concurrency: How many rows may be in flight at once.
            limit: Send only rows among the first `limit` of the input.
            max_cost: A cap in US dollars, on all runs in `out` together.
            skip_bad_rows: Record bad rows as failures, instead of raising.
            export: An .xlsx, .csv or .jsonl file to write at the end, as `export` does.
            wait_for_quota: Wait when a daily quota runs out, instead of stopping.
            on_progress: Called on this thread, several times a second and at the end.

        Returns:
            The state of the directory. A run that stopped early says why in `stopped`.

        Raises:
            RequestError: An argument is wrong, or the input has faults. It lists them all.
            ConflictError: `out` is in use, or belongs to other rows or other settings.
            StoreError: `out` is damaged, or it or the export cannot be written.
            KeyboardInterrupt: After Ctrl-C, once the rows in flight are saved.
        """
        _check_count("concurrency", concurrency)
        cap = _dollars(max_cost)
        with ExitStack() as stack:
            stack.enter_context(exclusive(Path(out)))
            directory = self._open(Path(out), cap)
            table = stack.enter_context(_exporting(export, rows, directory))
            with (
                self._checked(rows, directory, table, limit, skip_bad_rows) as checked,
                directory.writing(cap) as request_log,
            ):
                summary = Runner(
                    send=self.send,
                    input=checked,
                    directory=directory,
                    request_log=request_log,
                    max_cost=cap,
                    wait_for_quota=wait_for_quota,
                    report=on_progress,
                ).run(concurrency)
            if table:
                table.write()
        return summary

    def export(
        self, rows: BatchInput, out: str | os.PathLike[str], path: str | os.PathLike[str]
    ) -> None:
        """Write every row with its result so far, in the input's order. This sends nothing.

        Args:
            rows: The input, as for `run`.
            out: The result directory. A run may be going on in it.
            path: The .xlsx, .csv or .jsonl file to create or replace.

        Raises:
            RequestError: The input cannot be read, or `path` is unsuitable.
            ConflictError: `out` belongs to other rows or other settings.
            StoreError: `out` is not a result directory, or `path` cannot be written.
        """
        require_manifest(Path(out))
        directory = self._open(Path(out), None)
        with (
            closing(Export(Path(path), source_path(rows), directory.path)) as table,
            self._checked(rows, directory, table, limit=None, skip_bad_rows=True),
        ):
            table.write()

    def send(self, prompt: Prompt) -> RowResult:
        """Answer one prompt. `run` calls this from many threads. Override it to answer elsewhere.

        Args:
            prompt: What to send.

        Returns:
            The answer or the failure. The errors of the call are not raised.
        """
        return answer(self._model, self._options, prompt)

    def _open(self, path: Path, cap: Decimal | None) -> ResultDirectory:
        if cap is not None and not self._is_priced:
            name = self._model.name + (f" on the {self._tier} tier" if self._tier else "")
            raise RequestError(f"The price of {name} is unknown, so a spending cap cannot be kept")
        directory = ResultDirectory(path, self._settings)
        if cap is not None and directory.spending.cost is None:
            raise StoreError(
                f"The price of a reply in {path} is unknown, so a spending cap cannot be kept"
            )
        return directory

    @contextmanager
    def _checked(
        self,
        rows: BatchInput,
        directory: ResultDirectory,
        table: Export | None,
        limit: int | None,
        skip_bad_rows: bool,
        estimator: Estimator | None = None,
    ) -> Iterator[CheckedInput]:
        def check_prompt(prompt: Prompt, will_send: bool) -> None:
            wire = self._model.prepare(as_sent(prompt, self._model).messages, **self._options)
            if estimator and will_send:
                estimator.add_row(estimate_tokens(wire.encoded))

        if limit is not None:
            _check_count("limit", limit)
        outputs = [directory.path, *(table.paths if table else ())]
        source = open_source(rows, self._layout.needed_columns, outputs)
        with closing(CheckedInput()) as checked:
            InputChecker(
                layout=self._layout.for_source(source),
                directory=directory,
                limit=limit,
                skip_bad_rows=skip_bad_rows,
                check_prompt=check_prompt,
                on_row=table.add_row if table else None,
            ).fill(checked, source)
            yield checked


def _exporting(
    path: str | os.PathLike[str] | None, rows: BatchInput, directory: ResultDirectory
) -> AbstractContextManager[Export | None]:
    if path is None:
        return nullcontext()
    return closing(Export(Path(path), source_path(rows), directory.path))


def _check_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise RequestError(f"{name} must be a whole number, at least 1")


def _dollars(amount: Decimal | float | str | None) -> Decimal | None:
    if amount is None:
        return None
    with suppress(InvalidOperation):
        if 0 <= (dollars := Decimal(str(amount))) <= _MAX_CAP:
            return dollars
    raise RequestError(
        f"max_cost must be a number of US dollars from 0 to {_MAX_CAP:,}, not {amount!r}"
    )
