"""What the core asks of a wire format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .._connection.credential import Credential
from .._errors import APIError
from .._records.calls import ToolCall, ToolResult
from .._records.citations import Citation
from .._records.media import Media
from .._records.messages import Message
from .._records.profile import Profile
from .._records.reply import Delta, Status
from .._records.request import Request
from .._records.tools import HostedUse
from .._records.wire import WireRequest
from .service_errors import read_http_error


@dataclass(slots=True)
class Outcome:
    """One HTTP response, checked but still in the dialect's words. Both modes meet here."""

    status: Status
    steps: list[dict[str, Any]]
    usage: dict[str, Any] | None = None
    model: str | None = None
    service_tier: str | None = None
    continuation_token: str | None = None
    """Set, with the status `incomplete`, if the service wants a follow-up to go on."""
    metadata: Any = None
    """Whatever else this dialect's `read` needs."""


@dataclass(slots=True)
class Content:
    """What the steps of a reply say."""

    steps: list[dict[str, Any]]
    replay: list[dict[str, Any]]
    """The steps for the continuation: all but the calls that can never be answered."""
    text: str = ""
    last_text: str = ""
    """The text since the last tool use, which is where structured output follows a preamble."""
    thoughts: list[str] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    hosted: list[HostedUse] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)


class Assembler(Protocol):
    """Folds the events of one stream into an `Outcome`.

    An assembler may have three more members, which the core uses if they are there:

    - `usage`, the native counters that have come so far, or None.
    - `checkpoint()`, which is called when the stream was cut. It returns the `Outcome` so far
      with a `continuation_token` if the reply can go on from that token with no output
      repeated or lost, and otherwise None.
    - `may_go_on`, which is true beside `finished` if the service is known to send more after
      such a closing event. The core then reads on, and accepts only an orderly end of the stream.
    """

    finished: bool
    """Whether the closing event has come. A stream that ends before it was cut."""

    @property
    def text(self) -> str:
        """The answer text so far."""

    def feed(self, event: Any) -> Sequence[Delta]:
        """Take one event's JSON, and return what the caller should see of it."""

    def outcome(self) -> Outcome:
        """Called once, after the stream has finished and ended."""


class Dialect(ABC):
    """A wire format. It does no I/O, and one instance serves every thread."""

    name: str
    profile = Profile()
    """What this format rules out, whatever the model."""
    uses_google_key = False
    """Whether the key in `GOOGLE_API_KEY` or `GEMINI_API_KEY` is meant for this dialect."""
    encodes_every_option = False
    """Unless this is true, the core encodes a request again without each option in turn, and
    refuses an option that makes no difference to the bytes."""

    def authenticate(self, api_key: str | None) -> Credential | None:
        """Return the header that authenticates a request, or None to send none.

        `api_key` is the client's key if the request goes to the client's own origin, and
        otherwise None. A key from the environment is given only under `uses_google_key`.
        """
        return Credential("x-goog-api-key", api_key) if api_key else None

    @abstractmethod
    def encode(self, request: Request, base_url: str) -> WireRequest:
        """Return the bytes to post. `base_url` includes the version."""

    @abstractmethod
    def decode(self, document: Any) -> Outcome:
        """Check the JSON of an unstreamed reply."""

    @abstractmethod
    def assembler(self) -> Assembler:
        """Return a new assembler for one streamed reply."""

    @abstractmethod
    def read(self, outcomes: Sequence[Outcome]) -> Content:
        """Read a response and its follow-ups as one reply."""

    @abstractmethod
    def transcript(self, steps: Sequence[dict[str, Any]]) -> list[Message]:
        """Return the text and files of a history, with one assistant message for each reply."""

    def declares_function(self, declaration: Mapping[str, Any]) -> bool:
        """Return whether a dict in `tools=` is this format's own way to declare functions.

        The core refuses such a dict, because it could not check or run the calls.
        """
        return False

    def tool_parts(self, step: dict[str, Any]) -> list[ToolCall | ToolResult]:
        """Return the function calls and results in one step of a history, in their order.

        `chat.turns` uses this for turns that were imported, or stored in format version 1.
        """
        return []

    def mend(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return a run of steps in a form that the service accepts as history.

        `steps` holds one reply or whole turns. The argument is left unchanged, steps that need
        no mending are returned as they are, and mending the result again changes nothing.
        """
        return steps

    def unsign(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return a history that any provider accepts: the same text, with no real signature."""
        return steps

    def replace_media(
        self, steps: list[dict[str, Any]], change: Callable[[Media], Media | str]
    ) -> list[dict[str, Any]]:
        """Return a history with each file in its input, output and tool results passed through.

        `change` returns its argument to keep a file, another `Media` to replace it, or a string
        to put text in its place. `steps` is left unchanged.
        """
        return steps

    def read_error(self, status: int, headers: Mapping[str, str], body: bytes) -> APIError:
        """Explain a response that is not a success. The default reads Google's shapes."""
        return read_http_error(status, headers, body)
