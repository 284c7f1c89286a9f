"""What one HTTP attempt used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._base64 import LazyBase64
from .._json import Encoded, JSONPiece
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


def estimate_tokens(body: bytes | Encoded) -> int:
    """Return a rough count of the input tokens in a request.

    Four bytes count as a token, and each file or long signature as 1,000 tokens.

    Args:
        body: A `WireRequest`'s `body`, or its `encoded`, which spares a copy of any large file.
    """
    pieces = body.pieces if isinstance(body, Encoded) else (body,)
    return (len(body) - sum(map(_excess_bytes, pieces))) // BYTES_PER_TOKEN


def _excess_bytes(body: JSONPiece) -> int:
    """Return by how many bytes the files and signatures exceed the size that they count as."""
    if isinstance(body, LazyBase64):
        return max(len(body) + len('""') - _BYTES_PER_BLOB, 0)
    excess = position = 0
    while found := _BLOB_START.search(body, position):
        start, end = found.start(), body.find(b'"', found.end())
        if end < 0:
            break
        if _is_unbroken(body[start : end + 1]):
            excess += end + 1 - start - _BYTES_PER_BLOB
        position = end + 1
    return excess


def _is_unbroken(string: bytes) -> bool:
    """Tell a file from text that only starts like one. A pattern would be many times slower."""
    return not any(mark in string for mark in b" \\,.") and string.isascii()
