"""A call after it is encoded, and the hash of how it asks."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .._json import Encoded
from .vertex import VERTEX_TIER_HEADER

IDENTITY_SCHEMA_VERSION = 5


class _Body:
    """A field that takes bytes or an `Encoded`, and is joined into bytes only if it is read."""

    def __get__(self, wire: "WireRequest | None", owner: type) -> bytes:
        if wire is None:
            raise AttributeError("body")  # This tells `dataclass` that it has no default.
        return wire.encoded.data

    def __set__(self, wire: "WireRequest", body: bytes | Encoded) -> None:
        vars(wire)["_encoded"] = body if isinstance(body, Encoded) else Encoded(body)


@dataclass(frozen=True, eq=False, repr=False)
class WireRequest:
    """The final bytes and their address. It never holds the credential."""

    dialect: str
    url: str
    body: _Body = _Body()
    """The bytes. A dialect may give `Encoded.of(value)`, so that a large body is never copied."""
    steps: tuple[bytes, ...] = ()
    """The new input's native steps, which the reply's continuation will replay."""
    content_fields: tuple[str, ...] = ()
    """The body's fields that say what is asked and of whom, which the hash leaves out."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Further HTTP headers that the dialect needs."""

    def __repr__(self) -> str:
        return f"WireRequest(dialect={self.dialect!r}, url={self.url!r})"

    @property
    def encoded(self) -> Encoded:
        """The body in the pieces that are sent. `len` and `skim_json` read it without a copy."""
        encoded: Encoded = vars(self)["_encoded"]
        return encoded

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
        address = urlsplit(self.url)
        alt = parse_qs(address.query).get("alt", [])
        return address.path.endswith(":streamGenerateContent") or "sse" in alt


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
