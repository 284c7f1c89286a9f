"""The result directory. Two logs only ever grow, and all else follows from them."""

import json
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

from google_interactions import RESULT_SCHEMA_VERSION, ConflictError, StoreError
from google_interactions.dialect_kit import encode_json

Record = dict[str, Any]

_MANIFEST = "manifest.json"
_RESULTS = "results.jsonl"
_FAILED_ATTEMPTS = "failed-attempts.jsonl"
_FAILURES = "failures.jsonl"


def read_results(directory: str | os.PathLike[str]) -> Iterator[Record]:
    """Yield the finished rows, in the order in which they ended. A run may be going on."""
    if _read_manifest(Path(directory)) is None:
        raise StoreError(f"{directory} is not a result directory: it has no {_MANIFEST}")
    return _read_log(Path(directory, _RESULTS))


class Spending:
    def __init__(self) -> None:
        self.input_tokens = self.output_tokens = 0
        self.cost: Decimal | None = Decimal()
        self.dearest = Decimal()

    def add(self, record: Record) -> None:
        if usage := record["usage"]:
            self.input_tokens += usage["input_tokens"]
            self.output_tokens += usage["output_tokens"]
        if self.cost is None or record["cost"] is None:
            self.cost = None
        else:
            cost = Decimal(record["cost"])
            self.cost, self.dearest = self.cost + cost, max(self.dearest, cost)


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
        for name in (_FAILED_ATTEMPTS, _RESULTS):
            for number, record in enumerate(_read_log(path / name), 1):
                try:
                    self._count(record)
                    if name == _RESULTS:
                        self.finished[record["id"]] = bytes.fromhex(record["prompt_digest"])
                except (LookupError, TypeError, ValueError, ArithmeticError):
                    raise StoreError(f"Row {number} of {path / name} is damaged") from None
        # Without a result there is nothing to mix up, so a misspelt model may be corrected.
        if manifest and self.finished:
            self._check_settings(manifest)

    @contextmanager
    def writing(self) -> Iterator[None]:
        manifest = {"version": RESULT_SCHEMA_VERSION, **self._settings}
        _replace(self.path / _MANIFEST, [json.dumps(manifest, indent=2).encode()])
        with (
            _appending(self.path / _RESULTS) as self._results,
            _appending(self.path / _FAILED_ATTEMPTS) as self._attempts,
        ):
            try:
                yield
            finally:
                self._list_failures()

    def add(self, record: Record) -> None:
        log = self._attempts if record["status"] == "failed" else self._results
        log.write(encode_json(record) + b"\n")
        log.flush()
        self._count(record)

    def _count(self, record: Record) -> None:
        self.spending.add(record)
        if record["status"] == "failed":
            self.failed.add(record["id"])
        else:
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
        last = {record["id"]: number for number, record in enumerate(_read_log(log))}
        lines = (
            encode_json(record)
            for number, record in enumerate(_read_log(log))
            if record["id"] in self.failed and last[record["id"]] == number
        )
        _replace(self.path / _FAILURES, lines)


def _read_manifest(directory: Path) -> Record | None:
    path = directory / _MANIFEST
    try:
        manifest: Record = json.loads(path.read_bytes())
        version = manifest["version"]
    except FileNotFoundError:
        for name in (_RESULTS, _FAILED_ATTEMPTS, _FAILURES):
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


def _read_log(path: Path) -> Iterator[Record]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip() or _is_torn(line):
                continue
            try:
                yield json.loads(line)
            except ValueError:
                raise StoreError(
                    f"Line {number} of {path} is damaged. Delete it to have its row sent again"
                ) from None


def _is_torn(line: bytes) -> bool:
    """Whether a kill cut this line short. One that lacks only its end is whole."""
    if line.endswith(b"\n"):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


@contextmanager
def _appending(path: Path) -> Iterator[BinaryIO]:
    with path.open("a+b") as file:
        file.seek(0)
        last = next(iter(deque(file, maxlen=1)), b"\n")
        if _is_torn(last):
            file.truncate(file.tell() - len(last))
        elif not last.endswith(b"\n"):
            file.write(b"\n")
        yield file
        file.flush()
        os.fsync(file.fileno())


def _replace(path: Path, lines: Iterable[bytes]) -> None:
    draft = path.with_name(f".{path.name}.new")
    with draft.open("wb") as file:
        file.writelines(line + b"\n" for line in lines)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
