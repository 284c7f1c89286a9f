"""The state of a result directory, which follows from its logs, and the writing of new rows."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path

from google_interactions import ConflictError, OutputError, StoreError

from . import version_1
from .answering import EMPTY_ANSWER, RowResult
from .files import (
    FAILED_ATTEMPTS,
    FAILURES,
    MANIFEST,
    MANIFEST_VERSION,
    REQUESTS,
    RESULTS,
    STARTED,
    latest_results,
    read_manifest,
)
from .logs import Record, append, appending, read_log, replace_log, replacing
from .request_log import RequestLog, add_up
from .settings import TOKEN_LIMIT, Settings

_DAMAGE = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)


class ResultDirectory:
    """The state of a result directory.

    The constructor only reads. To add rows, hold the directory's lock and enter `writing()`.
    """

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self._settings = path, settings
        self.answered: dict[str, bytes] = {}
        """The prompt's digest, by id, of each row that has a result."""
        self.incomplete: set[str] = set()
        self.to_redo: set[str] = set()
        """The incomplete rows that were cut under a lower token limit than the present one."""
        self.failed: set[str] = set()
        self.costliest_row = Decimal()
        self.answer_tokens = 0
        """The output tokens of the results."""
        self._needs_compacting = False
        manifest = read_manifest(path)
        self._is_version_1 = manifest is not None and manifest["version"] == 1
        self._read_logs()
        # Settings may change while there is no result, for example to correct a misspelt model.
        if manifest and self.answered:
            self._check_settings(manifest)

    @contextmanager
    def writing(self, max_cost: Decimal | None) -> Iterator[RequestLog]:
        if self._is_version_1:
            version_1.upgrade(self.path, self._settings.token_limit)
        with replacing(self.path / MANIFEST) as temporary:
            manifest = {"version": MANIFEST_VERSION, **self._settings.recorded}
            temporary.write_text(json.dumps(manifest, indent=2) + "\n")
        (self.path / STARTED).unlink(missing_ok=True)
        self._compact_results()
        try:
            with (
                appending(self.path / RESULTS) as self._results,
                appending(self.path / FAILED_ATTEMPTS) as self._failed_attempts,
                appending(self.path / REQUESTS) as requests,
                closing(
                    RequestLog(requests, self.spending, self._last_attempt, max_cost)
                ) as request_log,
            ):
                yield request_log
        finally:
            self._compact_results()
            self._list_failures()

    def add(self, record: Record) -> None:
        """Save how a row ended."""
        if record["status"] in ("failed", "stopped"):
            append(self._failed_attempts, record)
        else:
            record = {**record, TOKEN_LIMIT: self._settings.token_limit}
            append(self._results, record)
        self._count(record)

    def _read_logs(self) -> None:
        for name in (FAILED_ATTEMPTS, RESULTS):
            for number, record in enumerate(read_log(self.path / name), 1):
                try:
                    self._count(record)
                except _DAMAGE:
                    raise StoreError(f"Row {number} of {self.path / name} is damaged") from None
        entries = (
            version_1.request_entries(self.path)
            if self._is_version_1
            else read_log(self.path / REQUESTS)
        )
        try:
            self.spending, self._last_attempt = add_up(entries)
        except _DAMAGE:
            raise StoreError(f"The record of the costs in {self.path} is damaged") from None

    def _count(self, record: Record) -> None:
        id, status = record["id"], record["status"]
        self.costliest_row = max(self.costliest_row, Decimal(record["cost"] or 0))
        if version_1.is_empty_answer(record):
            status, self._needs_compacting = "failed", True
        if status == "failed" and id not in self.answered:
            self.failed.add(id)
        if status in ("failed", "stopped"):
            return
        self._needs_compacting |= id in self.answered
        self.answered[id] = bytes.fromhex(record["prompt_digest"])
        self.answer_tokens += _output_tokens(record)
        for ids in (self.failed, self.incomplete, self.to_redo):
            ids.discard(id)
        if status == "incomplete":
            self.incomplete.add(id)
            if not self._is_version_1 and _had_less_room(record, self._settings.token_limit):
                self.to_redo.add(id)

    def _check_settings(self, manifest: Record) -> None:
        if differences := self._settings.differences(manifest, bool(self.to_redo)):
            raise ConflictError(
                f"{self.path} was made with other settings: {'; '.join(differences)}. Only the "
                "service tier may change and the token limit rise. Restore the others, or use a "
                "new directory"
            )
        if self._is_version_1 and not self._settings.has_version_1_hash(
            manifest["definition_hash"]
        ):
            raise ConflictError(
                f"{self.path} was made with other settings, by a release that recorded only their "
                "hash. Run it once with the options that made it (limit=1 is enough). After that "
                "the token limit may rise, and other changes are named"
            )

    def _compact_results(self) -> None:
        """Leave one line for each row, and move empty answers to the failures."""
        if not self._needs_compacting:
            return
        failure = RowResult.failed(OutputError(EMPTY_ANSWER)).record
        with appending(self.path / FAILED_ATTEMPTS) as log:
            for record in filter(version_1.is_empty_answer, latest_results(self.path)):
                append(log, record | failure)
        kept = (x for x in latest_results(self.path) if not version_1.is_empty_answer(x))
        replace_log(self.path / RESULTS, kept)
        self._needs_compacting = False

    def _list_failures(self) -> None:
        log = self.path / FAILED_ATTEMPTS
        last = {
            record["id"]: number
            for number, record in enumerate(read_log(log))
            if record["status"] == "failed" and record["id"] in self.failed
        }
        numbered = enumerate(read_log(log))
        replace_log(self.path / FAILURES, (x for n, x in numbered if last.get(x["id"]) == n))


def _output_tokens(record: Record) -> int:
    return int(record["usage"]["output_tokens"]) if record["usage"] else 0


def _had_less_room(record: Record, token_limit: int | None) -> bool:
    before = record[TOKEN_LIMIT]
    if token_limit is None:
        return before is not None
    # If the run set no limit, the model's own limit cut the answer, and equals its length.
    return bool(token_limit > (_output_tokens(record) if before is None else before))
