"""The files of a result directory, and the ways to read them without opening it for a run."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

from google_interactions import ConflictError, StoreError

from .logs import Record, read_with_offsets

MANIFEST_VERSION = 2

MANIFEST = "manifest.json"
RESULTS = "results.jsonl"
FAILED_ATTEMPTS = "failed-attempts.jsonl"
FAILURES = "failures.jsonl"
REQUESTS = "requests.jsonl"
STARTED = "started.jsonl"  # Only in version 1.
OWN_FILES = (MANIFEST, RESULTS, FAILED_ATTEMPTS, FAILURES, REQUESTS, STARTED)


def read_results(directory: str | os.PathLike[str]) -> Iterator[Record]:
    """Read the finished rows of a result directory. A run may be going on.

    Args:
        directory: The `out` of `Batch.run`.

    Returns:
        One dict for each row, in the order in which the rows ended.

    Raises:
        StoreError: This is not a result directory, or it is damaged.
    """
    require_manifest(Path(directory))
    return latest_results(Path(directory))


def latest_results(directory: Path) -> Iterator[Record]:
    """Yield each row's last result. A row that was redone has two until the run ends."""
    if not (directory / RESULTS).exists():
        return
    with (directory / RESULTS).open("rb") as file:
        latest = {record["id"]: offset for offset, record in read_with_offsets(file)}
        for offset, record in read_with_offsets(file):
            if latest.get(record["id"]) == offset:
                yield record


class RecordIndex:
    """Finds a row's result, or else its last failure. Only the positions are held in memory."""

    def __init__(self, directory: Path) -> None:
        self._positions: dict[str, tuple[BinaryIO, int]] = {}
        with ExitStack() as files:
            for path in (directory / FAILED_ATTEMPTS, directory / RESULTS):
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


def require_manifest(directory: Path) -> None:
    if read_manifest(directory) is None:
        raise StoreError(f"{directory} is not a result directory: it has no {MANIFEST}")


def read_manifest(directory: Path) -> Record | None:
    """Return the manifest, or None if the directory is free for a new batch."""
    path = directory / MANIFEST
    try:
        manifest: Record = json.loads(path.read_bytes())
        version = manifest["version"]
    except FileNotFoundError:
        for name in OWN_FILES:
            if (directory / name).exists():
                raise ConflictError(f"{directory} has a {name}, but no {MANIFEST}") from None
        return None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise StoreError(f"Cannot read {path} as a batch's manifest: {error}") from None
    if version not in (1, MANIFEST_VERSION) or "definition_hash" not in manifest:
        raise StoreError(
            f"{path} is not a batch's manifest of version 1 or {MANIFEST_VERSION}, which this "
            "release reads"
        )
    return manifest
