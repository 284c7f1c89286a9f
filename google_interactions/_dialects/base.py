"""The interface that a wire format implements, and the records that it returns."""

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
    """One HTTP response, streamed or not, that is checked but still in the dialect's format."""

    status: Status
    steps: list[dict[str, Any]]
    usage: dict[str, Any] | None = None
    model: str | None = None
    service_tier: str | None = None
    continuation_token: str | None = None
    """Set, with the status `incomplete`, if the reply needs a follow-up request to finish."""
    metadata: Any = None
    """Any other data that this dialect's `read` needs."""


@dataclass(slots=True)
class Content:
    """The text, calls and files that `Dialect.read` finds in the steps of a reply."""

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

    An assembler may have four more members, which the core uses if they are there:

    - `usage`, the native counters that have come so far, or None.
    - `checkpoint()`, which is called when the stream was cut or `feed` raised a retryable error.
      It returns the `Outcome` so far with a `continuation_token` if the reply can go on from that
      token with no output repeated or lost, and otherwise None.
    - `so_far()`, which returns the `Outcome` of a stream that failed or was closed, so that the
      meter can count its thoughts and its uses of hosted tools.
    - `may_go_on`, which is true beside `finished` if the service is known to send more after
      such a closing event. The core then reads on, and accepts only an orderly end of the stream.
    """

    finished: bool
    """Whether the closing event has arrived. A stream that ends without one was cut off."""

    @property
    def text(self) -> str:
        """The answer text so far."""

    def feed(self, event: Any) -> Sequence[Delta]:
        """Take the parsed JSON of one `event`, and return the deltas that the caller should see.

        Raises:
            ProtocolError: The event is malformed or out of order.
            APIError: The event reports an error.
        """

    def outcome(self) -> Outcome:
        """Return the whole response. The core calls this once, after the stream has ended."""


class Dialect(ABC):
    """A wire format. It does no I/O, and one instance serves every thread."""

    name: str
    profile = Profile()
    """The capabilities that this format lacks with every model."""
    uses_google_key = False
    """Whether the key in `GOOGLE_API_KEY` or `GEMINI_API_KEY` is meant for this dialect."""
    encodes_every_option = False
    """Unless this is true, the core encodes a request again without each option in turn, and
    refuses an option that makes no difference to the bytes."""
    encodes_results_apart = False
    """Whether a result's steps are the same alone as among other results. If so, a chat that saves
    a turn with many calls encodes only the results that have changed."""

    def authenticate(self, api_key: str | None) -> Credential | None:
        """Return the header that authenticates a request, or None to send none.

        `api_key` is the client's key if the request goes to the client's own origin, and
        otherwise None. A key from the environment is given only under `uses_google_key`.
        """
        return Credential("x-goog-api-key", api_key) if api_key else None

    @abstractmethod
    def encode(self, request: Request, base_url: str) -> WireRequest:
        """Encode a request.

        Args:
            request: The call, with its defaults applied.
            base_url: The service's address, including the API version.

        Returns:
            The URL and the bytes to post.

        Raises:
            RequestError: The format cannot express the request.
        """

    @abstractmethod
    def decode(self, document: Any) -> Outcome:
        """Check `document`, the parsed JSON of an unstreamed response, and return its outcome.

        Raises:
            ProtocolError: The document is malformed.
            APIError: The document reports an error.
        """

    @abstractmethod
    def assembler(self) -> Assembler:
        """Return a new assembler for one streamed reply."""

    @abstractmethod
    def read(self, outcomes: Sequence[Outcome]) -> Content:
        """Read `outcomes`, which are a response and its follow-ups, as one reply."""

    @abstractmethod
    def transcript(self, steps: Sequence[dict[str, Any]]) -> list[Message]:
        """Return the text and files in `steps`, with one assistant message per reply."""

    def declares_function(self, declaration: Mapping[str, Any]) -> bool:
        """Return whether `declaration`, a dict in `tools=`, declares functions in this format.

        The core refuses such a dict, because it could not check or run the calls.
        """
        return False

    def declares_action(self, declaration: Mapping[str, Any]) -> bool:
        """Return whether a hosted tool's `declaration` lets it act outside Google, as MCP does.

        The core never repeats a request with such a tool once the service may have begun it.
        """
        return False

    def tool_parts(self, step: dict[str, Any]) -> list[ToolCall | ToolResult]:
        """Return the function calls and results in one `step` of a history, in their order.

        `chat.turns` uses this for turns that were imported, or stored in format version 1.
        """
        return []

    def mend(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return a run of steps in a form that the service accepts as history.

        `steps` holds one reply or whole turns. The argument is left unchanged, steps that need
        no mending are returned as they are, and mending the result again changes nothing.
        """
        return steps

    def attribute_use(self, use: HostedUse, declarations: Sequence[Mapping[str, Any]]) -> HostedUse:
        """Return `use` under the right tool, where only the request's `declarations` can tell."""
        return use

    def unsign(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return `steps` with the same text and no real signature, so any provider accepts them."""
        return steps

    def replace_media(
        self, steps: list[dict[str, Any]], change: Callable[[Media], Media | str]
    ) -> list[dict[str, Any]]:
        """Return a history with `change` applied to each file in its input, output and results.

        Args:
            steps: The history, which is left unchanged.
            change: Returns its argument to keep a file, another `Media` to replace it, or a string
                to put text in its place.
        """
        return steps

    def read_error(self, status: int, headers: Mapping[str, str], body: bytes) -> APIError:
        """Return the error for a failed response. The default reads Google's formats.

        Args:
            status: The HTTP status.
            headers: The response's headers.
            body: As much of the body as arrived.
        """
        return read_http_error(status, headers, body)
