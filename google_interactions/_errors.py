"""Everything that the client raises.

InteractionsError
├─ RequestError              refused before HTTP
│  ├─ CapabilityError
│  ├─ PendingCallsError
│  └─ AuditError
├─ TransportError            the connection failed or the stream was cut
│  ├─ DeadlineError
│  └─ ClosedError
├─ APIError                  the service reported an error
│  ├─ AuthenticationError, BlockedError, ServerError
│  ├─ ContextLengthError, MissingFileError, SignatureError
│  └─ RateLimitError
│     └─ QuotaError
├─ ProtocolError             the reply breaks the protocol
│  └─ ToolChoiceError
├─ BudgetError
├─ OutputError
├─ ToolError
├─ ToolLoopError
├─ PluginError
└─ StoreError
   └─ ConflictError
      └─ BusyError
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._records.reply import Reply
    from ._records.usage import Usage
    from ._turn.state import Resume


class InteractionsError(Exception):
    """The base class of every error that this library raises. Each one can be pickled."""

    partial_text: str = ""
    """The answer text received before the failure."""
    reply: Reply[Any] | None = None
    """The reply, if a whole one arrived and was paid for before the failure."""
    resume: Resume | None = None
    """Set when a run fails midway: pass it as the input to go on without repeating a tool."""
    retryable: bool = False
    """Whether sending the same request again may succeed."""
    may_have_acted: bool = False
    """Whether an MCP server that Google calls may have acted, so that a repeat could act twice."""
    affects_all_requests: bool = False
    """Whether every other request from this account would fail too, as with a revoked key."""
    affects_model: bool = False
    """Whether every request to this model would fail too, though another model may answer."""


class RequestError(InteractionsError, ValueError):
    """The request was refused before anything was sent."""


class CapabilityError(RequestError):
    """The model or the dialect is known not to support what the request asks for."""


class PendingCallsError(RequestError):
    """Calls still await a result or an approval, which must come before any other input."""


class AuditError(RequestError):
    """The encoded bytes do not match the request, so nothing was sent."""


class TransportError(InteractionsError):
    """The connection failed, or the reply was cut off.

    Args:
        message: What went wrong.
        retryable: Whether sending the same request again may succeed.
    """

    unsent: bool = False
    """Whether the request is known not to have reached the service, and so cost nothing."""

    def __init__(self, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


class DeadlineError(TransportError):
    """A time limit passed."""


class ClosedError(TransportError):
    """The caller closed or cancelled the call before it ended."""


class APIError(InteractionsError):
    """The service reported an error. Each argument is also an attribute.

    Args:
        message: The service's explanation.
        status_code: The HTTP status, which is 200 if the error came inside a reply.
        code: The service's own code for the error, if it gave one.
        retry_after: The seconds that the service asked the caller to wait.
        retryable: Whether sending the same request again may succeed.
    """

    _advice = ""

    def __init__(
        self,
        message: str,
        *,
        status_code: int = 200,
        code: str | int | None = None,
        retry_after: float | None = None,
        retryable: bool = False,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status_code = status_code
        self.code = code
        self.retry_after = retry_after
        self.retryable = retryable

    def __str__(self) -> str:
        code = "" if self.code in (None, self.status_code) else f", {self.code}"
        return f"{self.message} (HTTP {self.status_code}{code}){self._advice}"


class AuthenticationError(APIError):
    """The credential is wrong, or lacks the permission."""


class BlockedError(APIError):
    """A content filter stopped the prompt or the answer."""


class ServerError(APIError):
    """The service, or a gateway before it, failed."""


class ContextLengthError(APIError):
    """The request holds more tokens than the model can take."""


class MissingFileError(APIError):
    """The request names an uploaded file that has expired, was deleted or is another project's."""

    _advice = (
        ". An upload lasts 48 hours and belongs to one project: upload the file again. If it is in"
        " a chat's history, chat.repair(error) replaces the link with a note and keeps the text."
    )


class SignatureError(APIError):
    """The service cannot read a signature in the history."""

    _advice = (
        ". The history has a signature that is missing, damaged or from another service. In a"
        " chat, chat.repair(error) replaces the signatures with placeholders and keeps the text."
    )


class RateLimitError(APIError):
    """Too many requests or tokens in a short window."""


class QuotaError(RateLimitError):
    """A daily or zero quota, a spending cap or spent credit: a short wait will not help."""


class ProtocolError(InteractionsError):
    """The reply breaks the protocol, or a limit on its size."""


class ToolChoiceError(ProtocolError):
    """The reply calls a function that the request did not allow."""


class BudgetError(InteractionsError):
    """A spending limit does not leave room for the request, which was not sent."""


class OutputError(InteractionsError):
    """Structured output is absent, is cut short or does not fit its schema."""

    @property
    def text(self) -> str:
        """What the model wrote."""
        return self.reply.text if self.reply else ""

    @property
    def usage(self) -> Usage | None:
        """The tokens that the rejected reply used."""
        return self.reply.usage if self.reply else None


class ToolError(InteractionsError):
    """Raise this in a tool to tell the model that it failed. The model reads the message."""


class ToolLoopError(InteractionsError):
    """The model still called functions after `max_rounds` requests."""


class PluginError(InteractionsError):
    """A plugin is missing, fails to load or misuses a hook."""


class StoreError(InteractionsError):
    """Saved data is unreachable, unreadable or of an unknown version."""


class ConflictError(StoreError):
    """Another writer saved this conversation first."""


class BusyError(ConflictError):
    """Another request is running a turn in this conversation. Nothing was sent or changed."""
