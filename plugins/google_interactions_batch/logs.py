"""Reads and writes JSON Lines files so that they stay readable if the process is killed."""

import json
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from google_interactions import StoreError
from google_interactions.dialect_kit import encode_json

Record = dict[str, Any]


def append(log: BinaryIO, record: Record) -> None:
    log.write(encode_json(record) + b"\n")
    log.flush()


def read_log(path: Path) -> Iterator[Record]:
    if path.exists():
        with path.open("rb") as file:
            yield from (record for _, record in read_with_offsets(file))


def read_with_offsets(file: BinaryIO) -> Iterator[tuple[int, Record]]:
    """Yield each record of an open log, from its start, with the position of its line."""
    offset = file.seek(0)
    for number, line in enumerate(file, 1):
        if line.strip() and not _is_torn(line):
            try:
                record = json.loads(line)
            except ValueError:
                raise StoreError(
                    f"Line {number} of {file.name} is damaged. Delete it to have its row sent again"
                ) from None
            yield offset, record
        offset += len(line)


def _is_torn(line: bytes) -> bool:
    """Whether a killed process left this line unfinished. A missing line break does not count."""
    if line.endswith(b"\n"):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


@contextmanager
def appending(path: Path) -> Iterator[BinaryIO]:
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. If that succeeds, it replaces `path` in one step."""
    temporary = path.with_name(f".{path.name}.new")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def replace_log(path: Path, records: Iterable[Record]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines(encode_json(record) + b"\n" for record in records)
