"""The reply to a call, and the events of a stream."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar

from .._errors import OutputError
from .calls import ToolCall, ToolResult
from .charge import Charge
from .citations import Citation
from .continuation import Continuation
from .media import Media
from .tools import HostedUse
from .usage import Usage

if TYPE_CHECKING:
    import typing_extensions

    T = typing_extensions.TypeVar("T", default=Any)
else:
    T = TypeVar("T")

Status = Literal["completed", "requires_action", "incomplete", "stopped"]

_NO_OUTPUT = {
    "completed": "no output= was asked for",
    "requires_action": "it is requires_action. Answer its tool_calls, or use run",
    "incomplete": "it is incomplete",
    "stopped": "it was stopped",
}


@dataclass(frozen=True)
class Reply(Generic[T]):
    """A model's answer, the same whether or not it was streamed."""

    status: Status
    """`completed`, `requires_action` (calls await results), `incomplete` (cut short) or `stopped`.
    """
    text: str
    """The answer's text."""
    thoughts: list[str]
    """Summaries of the model's thinking."""
    tool_calls: list[ToolCall]
    """The function calls that await a result."""
    hosted: list[HostedUse] = field(repr=False)
    """The uses of tools that Google ran."""
    citations: list[Citation]
    """The sources of the answer."""
    media: list[Media]
    """The images, audio and other files that the model made."""
    model: str
    """The name of the model that answered."""
    usage: Usage | None
    """The tokens used, or None if the service reported none."""
    steps: list[dict[str, Any]] = field(repr=False)
    """The reply in the dialect's own format."""
    continuation: Continuation
    """The history up to and including this reply. Pass it to the next call."""
    service_tier: str | None = field(default=None, repr=False)
    """The tier that served the request, if the service named it."""
    output_json: str | None = field(default=None, repr=False)
    """The JSON text of the structured output, if there is any."""
    _parsed: Any = field(default=None, repr=False, compare=False)
    _charges: tuple[Charge, ...] = field(default=(), repr=False, compare=False)

    @property
    def charges(self) -> tuple[Charge, ...]:
        """What the reply is billed as. The rounds of a run can each have another model or tier.

        Attempts that gave no reply are left out: `exchange_finished` reports those too.
        """
        if self._charges:
            return self._charges
        tier = self.service_tier
        return (Charge(model=self.model, usage=self.usage, service_tier=tier, hosted=self.hosted),)

    @property
    def parsed(self) -> T:
        """The structured output. Raises `OutputError` while there is none."""
        if self.output_json is None:
            error = OutputError(f"The reply has no structured output: {_NO_OUTPUT[self.status]}")
            error.reply = self
            raise error
        parsed: T = self._parsed
        return parsed

    @classmethod
    def from_text(cls, text: str) -> "Reply[Any]":
        """Return a reply that holds `text`, so that `wrap_request` can answer without a model."""
        return cls(
            status="completed",
            text=text,
            thoughts=[],
            tool_calls=[],
            hosted=[],
            citations=[],
            media=[],
            model="",
            usage=None,
            steps=[],
            continuation=Continuation(dialect="", system_instruction=None, outlines=()),
        )

    def with_text(self, text: str) -> "Reply[T]":
        """Return a copy with another `text`, for `wrap_request` to return.

        If the text differs, the thoughts and citations are dropped, since they belong to the old
        text. The core then rewrites the steps, the continuation and `parsed` to match.
        """
        if text == self.text:
            return self
        return replace(self, text=text, thoughts=[], citations=[], output_json=None, _parsed=None)

    def footnoted(self, format: Literal["text", "markdown", "html"] = "text") -> str:
        """Return the text with numbered footnotes and a list of sources.

        Args:
            format: `"text"`, `"markdown"` or `"html"`. Only `"html"` escapes the text.

        Raises:
            RequestError: The format is none of these.
        """
        from .footnotes import footnoted

        return footnoted(self.text, self.citations, format)

    def _repr_html_(self) -> str:
        from .notebook import reply_html

        return reply_html(self.footnoted("html"), self.media)


def join_replies(replies: Sequence[Reply[Any]]) -> Reply[Any]:
    """Return the last reply, with the usage, steps and hosted uses of them all."""
    if len(replies) == 1:
        return replies[0]
    return replace(
        replies[-1],
        usage=Usage.sum(reply.usage for reply in replies),
        steps=[step for reply in replies for step in reply.steps],
        hosted=[use for reply in replies for use in reply.hosted],
        _charges=tuple(charge for reply in replies for charge in reply.charges),
    )


@dataclass(slots=True)
class TextDelta:
    """The next piece of the answer."""

    text: str


@dataclass(slots=True)
class ThoughtDelta:
    """The next summary of the model's thinking."""

    text: str


@dataclass(slots=True)
class AudioDelta:
    """The next piece of generated sound. Streamed speech is raw 16-bit little-endian PCM."""

    data: bytes = field(repr=False)
    mime_type: str | None = None
    sample_rate: int | None = None
    channels: int | None = None

    @classmethod
    def from_media(cls, media: Iterable[Media | None]) -> "list[AudioDelta]":
        """Return a delta for each file in `media` that is inline audio."""
        return [
            cls(
                data=each.data,
                mime_type=each.mime_type,
                sample_rate=each.sample_rate,
                channels=each.channels or (1 if each.is_pcm else None),
            )
            for each in media
            if each and each.kind == "audio" and each.data
        ]


@dataclass(slots=True)
class Reask:
    """The output so far was rejected, and the model answers again. Discard that output."""

    reason: str


Delta: TypeAlias = TextDelta | ThoughtDelta | AudioDelta
Event: TypeAlias = Delta | ToolCall | ToolResult | Reask

# Every call runs as a flow: a generator that yields events and returns the reply. `generate` runs
# one and discards the events. A yielded None, which callers never see, marks that the service has
# accepted the request or that its reply has ended.
Flow: TypeAlias = Generator[Event | None, None, Reply[Any]]
