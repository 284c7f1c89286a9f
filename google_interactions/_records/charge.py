"""What one HTTP attempt used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .tools import HostedUse
from .usage import Usage

BYTES_PER_TOKEN = 4

_BYTES_PER_BLOB = 4000  # The size of a file or a signature says little about its tokens.
_BLOB = re.compile(rb'"[A-Za-z0-9+/=_-]{%d,}+"' % _BYTES_PER_BLOB)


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
    excess = sum(blob.end() - blob.start() - _BYTES_PER_BLOB for blob in _BLOB.finditer(body))
    return (len(body) - excess) // BYTES_PER_TOKEN
