"""What one HTTP attempt used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .tools import HostedUse
from .usage import Usage

BYTES_PER_TOKEN = 4

_BYTES_PER_BLOB = 4000  # The size of a file or a signature says little about its tokens.
_BLOB_START = re.compile(rb'"[A-Za-z0-9+/=_-]{%d}' % _BYTES_PER_BLOB)


@dataclass(frozen=True)
class Charge:
    """The model and the tokens to bill for one attempt. `exchange_finished` gets one for each."""

    model: str
    usage: Usage | None = None
    """None if the attempt cost nothing, because it was never sent or the service refused it."""
    estimated: bool = False
    """Whether `usage` is partly or wholly an estimate, because no final counters arrived."""
    service_tier: str | None = None
    hosted: Sequence[HostedUse] = ()
    """The uses of hosted tools, some of which have a fee."""


def estimate_tokens(body: bytes) -> int:
    """Return a rough count of the input tokens in a request's `body`.

    Four bytes count as a token, and each file or long signature as 1,000 tokens.
    """
    excess = position = 0
    while found := _BLOB_START.search(body, position):
        start, end = found.start(), body.find(b'"', found.end())
        if end < 0:
            break
        if _is_unbroken(body, start, end):
            excess += end + 1 - start - _BYTES_PER_BLOB
        position = end + 1
    return (len(body) - excess) // BYTES_PER_TOKEN


def _is_unbroken(body: bytes, start: int, end: int) -> bool:
    """Tell a file from text that only starts like one. A pattern would be many times slower."""
    has_break = any(body.find(mark, start, end) >= 0 for mark in (b" ", b"\\", b",", b"."))
    return not has_break and body[start:end].isascii()
