"""The result directory. Three logs only ever grow, and all else follows from them."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

from google_interactions import RESULT_SCHEMA_VERSION, ConflictError, StoreError
from google_interactions.dialect_kit import encode_json

from .logs import Record, append, appending, read_log, read_with_offsets, replace
from .spending import Spending

_MANIFEST = "manifest.json"
_STARTED = "started.jsonl"
_RESULTS = "results.jsonl"
_FAILED_ATTEMPTS = "failed-attempts.jsonl"
_FAILURES = "failures.jsonl"
OWN_FILES = (_MANIFEST, _STARTED, _RESULTS, _FAILED_ATTEMPTS, _FAILURES)
_NO_RESULT = ("failed", "stopped")


def read_results(directory: str | os.PathLike[str]) -> Iterator[Record]:
    """Yield the finished rows, in the order in which they ended. A run may be going on."""
    if _read_manifest(Path(directory)) is None:
        raise StoreError(f"{directory} is not a result directory: it has no {_MANIFEST}")
    return read_log(Path(directory, _RESULTS))


class RecordIndex:
    """Finds a row's result, or else its last failure. Only the positions are held in memory."""

    def __init__(self, directory: Path) -> None:
        self._positions: dict[str, tuple[BinaryIO, int]] = {}
        with ExitStack() as files:
            for path in (directory / _FAILED_ATTEMPTS, directory / _RESULTS):
                if path.exists():
                    file = files.enter_context(path.open("rb"))
                    for offset, record in read_with_offsets(file):
                        if record["status"] != "stopped":
                            self._positions[record["id"]] = file, offset
            self._files = files.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._files.close()

    def get(self, id: str) -> Record | None:
        if id not in self._positions:
            return None
        file, offset = self._positions[id]
        file.seek(offset)
        record: Record = json.loads(file.readline())
        return record


class Directory:
    """Building one only reads. To add to it, hold the lock and enter `writing()`."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path, self._settings = path, settings
        self.spending = Spending()
        self.statuses: Counter[str] = Counter()
        self.finished: dict[str, bytes] = {}
        """The prompt's digest, by id, of the rows that earlier runs finished."""
        self.failed: set[str] = set()
        manifest = _read_manifest(path)
        unended = sum(1 for _ in read_log(path / _STARTED))
        for name in (_FAILED_ATTEMPTS, _RESULTS):
            for number, record in enumerate(read_log(path / name), 1):
                unended -= 1
                try:
                    self._count(record)
                    if name == _RESULTS:
                        self.finished[record["id"]] = bytes.fromhex(record["prompt_digest"])
                except (LookupError, TypeError, ValueError, ArithmeticError):
                    raise StoreError(f"Row {number} of {path / name} is damaged") from None
        self.spending.lost_requests += max(unended, 0)  # In flight when a run was killed.
        # Without a result there is nothing to mix up, so a misspelt model may be corrected.
        if manifest and self.finished:
            self._check_settings(manifest)

    @contextmanager
    def writing(self) -> Iterator[None]:
        manifest = {"version": RESULT_SCHEMA_VERSION, **self._settings}
        replace(self.path / _MANIFEST, [json.dumps(manifest, indent=2).encode()])
        with (
            appending(self.path / _STARTED) as self._started,
            appending(self.path / _RESULTS) as self._results,
            appending(self.path / _FAILED_ATTEMPTS) as self._attempts,
        ):
            try:
                yield
            finally:
                self._list_failures()

    def start(self, id: str) -> None:
        """Note that a row is about to go, so that a kill cannot hide its cost. `end` follows."""
        append(self._started, {"id": id})

    def end(self, record: Record) -> None:
        append(self._attempts if record["status"] in _NO_RESULT else self._results, record)
        self._count(record)

    def _count(self, record: Record) -> None:
        self.spending.add(record)
        if record["status"] == "failed":
            self.failed.add(record["id"])
        elif record["status"] != "stopped":
            self.failed.discard(record["id"])
            self.statuses[record["status"]] += 1

    def _check_settings(self, manifest: Record) -> None:
        for name, value in self._settings.items():
            if manifest.get(name) != value:
                raise ConflictError(
                    f"{self.path} was made with other settings: its {name} is "
                    f"{manifest.get(name)!r}, not {value!r}. Use the same model, system "
                    "instruction and options, or a new directory"
                )

    def _list_failures(self) -> None:
        log = self.path / _FAILED_ATTEMPTS
        last = {
            record["id"]: number
            for number, record in enumerate(read_log(log))
            if record["status"] == "failed"
        }
        lines = (
            encode_json(record)
            for number, record in enumerate(read_log(log))
            if record["id"] in self.failed and last[record["id"]] == number
        )
        replace(self.path / _FAILURES, lines)


def _read_manifest(directory: Path) -> Record | None:
    path = directory / _MANIFEST
    try:
        manifest: Record = json.loads(path.read_bytes())
        version = manifest["version"]
    except FileNotFoundError:
        for name in (_STARTED, _RESULTS, _FAILED_ATTEMPTS, _FAILURES):
            if (directory / name).exists():
                raise ConflictError(f"{directory} has a {name}, but no {_MANIFEST}") from None
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise StoreError(f"Cannot read {path} as a batch's manifest: {error}") from None
    if version != RESULT_SCHEMA_VERSION or "definition_hash" not in manifest:
        raise StoreError(
            f"{path} is not a batch's manifest of version {RESULT_SCHEMA_VERSION}, the one that "
            "this release reads"
        )
    return manifest
