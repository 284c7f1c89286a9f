"""An encoded request, and the hash of its settings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .._json import Encoded
from .lazy import LazyField
from .vertex import VERTEX_TIER_HEADER

IDENTITY_SCHEMA_VERSION = 5


def _as_bytes(value: bytes | Encoded) -> bytes:
    return value.data if isinstance(value, Encoded) else value


def _as_encoded(value: bytes | Encoded) -> Encoded:
    return value if isinstance(value, Encoded) else Encoded(value)


@dataclass(frozen=True, eq=False, repr=False)
class WireRequest:
    """The final bytes and their address. It never holds the credential.

    A dialect may give `Encoded.of(value)` as the `body` and for each of the `steps`. They read as
    bytes all the same, but a large file is then not copied unless someone reads them.
    """

    dialect: str
    url: str
    body: LazyField[bytes | Encoded, bytes] = LazyField(_as_bytes)
    """The bytes that are sent."""
    steps: LazyField[Sequence[bytes | Encoded], tuple[bytes, ...]] = LazyField(
        lambda steps: tuple(map(_as_bytes, steps)), default=()
    )
    """The new input's native steps, which the reply's continuation will replay."""
    content_fields: tuple[str, ...] = ()
    """The body's fields that hold the model and the input, which `definition_hash` leaves out."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Further HTTP headers that the dialect needs."""

    def __repr__(self) -> str:
        return f"WireRequest(dialect={self.dialect!r}, url={self.url!r})"

    @property
    def encoded(self) -> Encoded:
        """The body in the pieces that are sent. `len` and `skim_json` read it without a copy."""
        return _as_encoded(vars(self)["body"])

    @property
    def encoded_steps(self) -> tuple[Encoded, ...]:
        """The `steps`, without a copy."""
        return tuple(map(_as_encoded, vars(self)["steps"]))

    @property
    def is_interaction(self) -> bool:
        """Whether this goes to the Interactions API, whichever dialect encoded it."""
        return self.url.partition("?")[0].rstrip("/").endswith("/interactions")

    @cached_property
    def definition_hash(self) -> str:
        """SHA-256, in hex, of the settings, tools, output schema and whether it streams."""
        import hashlib

        body = json.loads(self.body)
        left_out = ("stream", *self.content_fields)
        identity = {
            "version": IDENTITY_SCHEMA_VERSION,
            "dialect": self.dialect,
            "stream": self._streams(body),
            "definition": {key: value for key, value in body.items() if key not in left_out},
        }
        if tier := self.headers.get(VERTEX_TIER_HEADER):
            identity["service_tier"] = tier
        text = json.dumps(_canonical(identity), separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def _streams(self, body: dict[str, Any]) -> bool:
        if self.is_interaction:
            return body.get("stream") is True
        # This is how any of Google's other APIs is asked for server-sent events.
        return "sse" in parse_qs(urlsplit(self.url).query).get("alt", [])


def _canonical(value: Any, keep_order: bool = False) -> Any:
    """Sort keys, but not a schema's properties, whose order steers the model."""
    if isinstance(value, dict):
        return {
            key: _canonical(value[key], key == "properties" and not keep_order)
            for key in (value if keep_order else sorted(value))
        }
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
