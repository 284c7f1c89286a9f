"""A request and a response, in a form that belongs to no framework."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .events import EventStream

_ENCODER = json.JSONEncoder(separators=(",", ":"))


@dataclass(frozen=True, kw_only=True)
class WebRequest:
    """What `answer_request` needs from a framework. The body is read only if it is small enough."""

    method: str
    path: str
    """As the browser must write it in a URL, with any prefix and without the query."""
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """With lower-case names."""
    read_body: Callable[[], bytes]
    read_form: Callable[[], tuple[Mapping[str, Sequence[str]], Sequence[Any]]]
    """Returns each field's values, and the uploads of the field `files`."""
    limit_body: Callable[[int], object] = field(default=lambda _: None)
    """Gets the most bytes that may be read, for a framework that has no limit of its own."""


@dataclass(frozen=True, kw_only=True)
class WebResponse:
    """What a framework should send."""

    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | EventStream = b""


def json_response(data: object, status: int = 200, **headers: str) -> WebResponse:
    return WebResponse(
        status=status,
        headers={"Content-Type": "application/json", "Cache-Control": "no-store", **headers},
        body=json_line(data).encode(),
    )


def json_line(data: object) -> str:
    """Return JSON in ASCII, which has no line break, so no text can end or begin an event."""
    return _ENCODER.encode(data)
