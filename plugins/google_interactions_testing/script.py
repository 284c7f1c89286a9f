"""What the emulator can be told to do."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlsplit

from google_interactions import Media


@dataclass(frozen=True)
class Call:
    """A function call. Without an `id`, it gets a new one."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True)
class Cite:
    """A source for the first place where `span` stands in the text."""

    span: str
    url: str
    title: str = ""

    def byte_range(self, text: str) -> tuple[int, int]:
        """Return the start and the end of `span` in `text`, in UTF-8 bytes."""
        start = text.encode().index(self.span.encode())
        return start, start + len(self.span.encode())


@dataclass(frozen=True)
class Fail:
    """An error, as the service words it. The default `code` suits the status."""

    status: int
    message: str = "The emulator was told to fail."
    _: KW_ONLY
    code: str | None = None
    retry_after: float | None = None


@dataclass(frozen=True)
class HangUp:
    """Close the connection without another byte."""


@dataclass(frozen=True)
class Say:
    """A reply, streamed or not as the request asks."""

    text: str | Sequence[str] = ""
    """A list gives the pieces of a stream. A string is streamed word by word."""
    _: KW_ONLY
    thoughts: Sequence[str] = ()
    """Summaries of the model's thinking."""
    calls: Sequence[Call] = ()
    """The functions that the model calls."""
    citations: Sequence[Cite] = ()
    """The sources of the text."""
    searches: Sequence[str] = ()
    """Queries that Google Search ran."""
    media: Sequence[Media] = ()
    """Generated files, put before the text. A stream sends each as a piece of its own."""
    steps: Sequence[Mapping[str, Any]] = ()
    """Native steps, put before the text."""
    status: str | None = None
    """Such as `incomplete` or `requires_continuation`. The default depends on `calls`."""
    usage: Mapping[str, Any] | None = None
    """Native counters. The default counts four bytes as a token."""
    delay: float = 0
    """Seconds before the response starts."""
    pace: float | Callable[[], object] = 0
    """After each piece of streamed text: seconds to wait, or a function to call."""
    then: Fail | HangUp | None = None
    """A fault that takes the place of the reply's end."""
    checkpoint: bool = False
    """Whether a stream sends a token after its text, from which a cut reply can go on."""

    @property
    def whole_text(self) -> str:
        """The answer's text, with its pieces joined."""
        return "".join(self.text)

    @property
    def pieces(self) -> list[str]:
        """The pieces in which the text is streamed."""
        if not isinstance(self.text, str):
            return list(self.text)
        first, *rest = self.text.split(" ")
        return [piece for piece in (first, *(f" {word}" for word in rest)) if piece]


@dataclass(frozen=True)
class Raw:
    """Exact bytes. Each item of an iterable `body` is one HTTP chunk, sent as it is produced."""

    body: bytes | Iterable[bytes]
    _: KW_ONLY
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    cut: bool = False
    """Drop the connection instead of ending the body."""


@dataclass(frozen=True)
class Received:
    """A request that reached the emulator."""

    path: str
    headers: Mapping[str, str] = field(repr=False)
    """With lower-case names."""
    body: bytes = field(repr=False)
    connection: int
    """Numbers the connections from 1, in the order in which they were opened."""
    method: str = "POST"

    @property
    def query(self) -> dict[str, str]:
        """The parameters after the `?` in `path`."""
        return dict(parse_qsl(urlsplit(self.path).query))

    @cached_property
    def json(self) -> Any:
        """The body, parsed as JSON."""
        return json.loads(self.body)


Step: TypeAlias = str | Say | Call | Fail | HangUp | Raw
Action: TypeAlias = Step | Callable[[Received], Step]


def tier_field(name: str, request: Received) -> dict[str, str]:
    """Return the field that echoes the request's tier. Vertex takes a header, and echoes none."""
    if "x-vertex-ai-llm-shared-request-type" in request.headers:
        return {}
    return {name: request.json.get(name, "standard")}


def sse(*events: Mapping[str, Any]) -> bytes:
    """Return `events` as the bytes of a server-sent-events stream, for `Raw`."""
    frames = []
    for event in events:
        name = f"event: {event['event_type']}\n" if "event_type" in event else ""
        frames.append(
            f"{name}data: {json.dumps(event, ensure_ascii=False, separators=(',', ':'))}\n\n"
        )
    return "".join(frames).encode()
