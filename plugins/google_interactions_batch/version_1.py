"""Reads and upgrades a result directory of version 1, which had no log of requests."""

import hashlib
import json
import mimetypes
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

from .files import FAILED_ATTEMPTS, REQUESTS, RESULTS, STARTED
from .logs import Record, read_log, replace_log
from .metering import Bill
from .prompts import Prompt, UnloadedPrompt, fingerprint
from .settings import TOKEN_LIMIT

_LOST = Bill(usage=None, cost=None, lost=True)
_PLAIN_TEXT_ENDINGS = ".log .ini .toml .yaml .yml .jsonl .rst .ts .rs .go .rb .sh .sql .md .csv"


def request_entries(directory: Path) -> Iterator[Record]:
    """Yield the entries of a log of requests that has the same totals as the rows' records."""
    return ({"attempt": n, "bill": vars(bill)} for n, bill in enumerate(_bills(directory), 1))


def _bills(directory: Path) -> Iterator[Bill]:
    unended = sum(1 for _ in read_log(directory / STARTED))
    for record in chain(read_log(directory / FAILED_ATTEMPTS), read_log(directory / RESULTS)):
        unended -= 1
        yield Bill(usage=record["usage"], cost=record["cost"], lost=False)
        yield from [_LOST] * record["lost_requests"]
    yield from [_LOST] * unended  # They were in flight when a run was killed.


def upgrade(directory: Path, token_limit: int | None) -> None:
    """Add what version 2 needs. Until the manifest changes, the directory is still version 1."""
    replace_log(directory / REQUESTS, request_entries(directory))
    results = read_log(directory / RESULTS)
    replace_log(directory / RESULTS, ({**record, TOKEN_LIMIT: token_limit} for record in results))


def prompt_digest(unloaded: UnloadedPrompt, prompt: Prompt) -> str:
    """Return a prompt's digest in version 1, which took most text types from `mimetypes`."""
    files = list(map(fingerprint, prompt.attachments))
    for file, source in zip(files, unloaded.attachments, strict=True):
        ending = Path(
            source if isinstance(source, Path) else urlsplit(source.uri or "").path
        ).suffix
        if str(file[0]).startswith("text/") and ending.lower() not in _PLAIN_TEXT_ENDINGS.split():
            file[0] = mimetypes.guess_type(f"file{ending}")[0] or file[0]
    history = [None] * len(prompt.history)  # Version 1 had none, so such a prompt never matches.
    return hashlib.sha256(json.dumps([prompt.text, files, *history]).encode()).hexdigest()


def is_empty_answer(record: Record) -> bool:
    """Whether this is an empty answer, which version 1 saved as a result."""
    return record["status"] == "completed" and not (record["text"].strip() or record["media"])
