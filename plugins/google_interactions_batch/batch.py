"""A model and its options, applied to many rows."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Unpack

from google_interactions import Model, Options, RequestError, StoreError
from google_interactions_cost import is_priced

from .answering import Outcome, answer
from .backlog import Backlog
from .directory import Directory
from .json_schema import json_schema_output
from .layout import Layout, Source
from .lock import exclusive
from .prompts import Prompt
from .runner import Runner
from .summary import Summary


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
        self._model, self._layout = model, Layout(template, attach, attach_from)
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
    ) -> Plan:
        """Make every check that `run` makes, but send nothing and leave `out` as it is."""
        with self._checked(rows, Path(out), limit, _dollars(max_cost)) as (directory, backlog):
            first = next((draft.load() for draft, _ in backlog), None)
            return Plan(backlog.total, len(directory.finished), backlog.size, first)

    def run(
        self,
        rows: Source,
        out: str | os.PathLike[str],
        *,
        concurrency: int = 8,
        limit: int | None = None,
        max_cost: Decimal | float | str | None = None,
        wait_for_quota: bool = False,
        on_progress: Callable[[Summary], object] = lambda summary: None,
    ) -> Summary:
        """Check all of `rows`, a file or dicts, then send those that have no result in `out`.

        `limit` keeps to the first rows of the input. `max_cost` is US dollars for all runs in
        `out` together. `on_progress` is called on this thread, several times a second and at the
        end. After Ctrl-C the rows in flight are saved, and then `KeyboardInterrupt` is raised.
        """
        _check_count("concurrency", concurrency)
        path, cap = Path(out), _dollars(max_cost)
        with (
            exclusive(path),
            self._checked(rows, path, limit, cap) as (directory, backlog),
            directory.writing(),
        ):
            runner = Runner(self.send, backlog, directory, cap, wait_for_quota, on_progress)
            return runner.run(concurrency)

    def send(self, prompt: Prompt) -> Outcome:
        """Answer one prompt. `run` calls it from many threads. Override it to answer elsewhere."""
        return answer(self._model, self._options, prompt)

    @contextmanager
    def _checked(
        self, rows: Source, path: Path, limit: int | None, cap: Decimal | None
    ) -> Iterator[tuple[Directory, Backlog]]:
        if limit is not None:
            _check_count("limit", limit)
        if cap is not None and not self._priced:
            name = self._model.name + (f" on the {self._tier} tier" if self._tier else "")
            raise RequestError(f"The price of {name} is unknown, so a spending cap cannot be kept")
        directory = Directory(path, self.settings)
        if cap is not None and directory.spending.cost is None:
            raise StoreError(
                f"The price of a reply in {path} is unknown, so a spending cap cannot be kept"
            )
        with closing(Backlog()) as backlog:
            backlog.fill(self._layout.drafts(rows), directory, limit, self._check)
            yield directory, backlog

    def _check(self, prompt: Prompt) -> None:
        self._model.prepare(prompt.parts, **self._options)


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
