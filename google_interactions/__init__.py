"""A stateless, synchronous client for Gemini's Interactions API."""

import importlib as _importlib
import typing as _typing

from ._calls.client import Client
from ._calls.model import Model
from ._calls.saving import RESULT_SCHEMA_VERSION, dumps, loads
from ._connection.credential import Credential
from ._connection.deadline import Deadline
from ._dialects.base import Dialect
from ._errors import (
    APIError,
    AuditError,
    AuthenticationError,
    BlockedError,
    BudgetError,
    BusyError,
    CapabilityError,
    ClosedError,
    ConflictError,
    ContextLengthError,
    DeadlineError,
    InteractionsError,
    MissingFileError,
    OutputError,
    PendingCallsError,
    PluginError,
    ProtocolError,
    QuotaError,
    RateLimitError,
    RequestError,
    ServerError,
    SignatureError,
    StoreError,
    ToolChoiceError,
    ToolError,
    ToolLoopError,
    TransportError,
)
from ._plugins.extras import import_extra
from ._plugins.hooks import hookimpl
from ._prepare.options import Options
from ._records.calls import ToolCall, ToolResult
from ._records.charge import Charge, estimate_tokens
from ._records.citations import Citation
from ._records.context_key import ContextKey
from ._records.continuation import Continuation
from ._records.handlers import hide_parameters
from ._records.json_values import is_lazy_text
from ._records.media import Media, MediaOptions
from ._records.messages import ChatInput, Input, Message
from ._records.profile import Profile
from ._records.reply import AudioDelta, Delta, Event, Reask, Reply, TextDelta, ThoughtDelta
from ._records.request import Request
from ._records.text import Text
from ._records.tool_sets import ToolSet
from ._records.tools import Function, HostedTool, HostedUse, Tool, TypeSchema, needs_approval
from ._records.usage import Usage
from ._records.wire import IDENTITY_SCHEMA_VERSION, WireRequest
from ._stores.store import History, MemoryStore, Store
from ._streams.stream import Stream
from ._turn.current import current_deadline
from ._turn.options import RunOptions
from ._version import __version__

# A plain call needs none of these names, so each is imported when it is first asked for.
_LAZY_MODULES = {
    "Answer": "._exchange.send",
    "CallRecord": "._turn.state",
    "Chat": "._chat.chat",
    "Conversation": "._chat.listing",
    "HTTPResponse": "._exchange.plain_request",
    "InlineFile": "._records.links",
    "Link": "._records.links",
    "Metered": "._exchange.plain_request",
    "PartialOutput": "._streams.partial_output",
    "PastTurns": "._chat.history",
    "Resume": "._turn.state",
    "Selection": "._chat.head",
    "Send": "._exchange.send",
    "Turn": "._chat.turn",
    "TurnStream": "._chat.turn_stream",
}

if _typing.TYPE_CHECKING:
    from ._chat.chat import Chat
    from ._chat.head import Selection
    from ._chat.history import PastTurns
    from ._chat.listing import Conversation
    from ._chat.turn import Turn
    from ._chat.turn_stream import TurnStream
    from ._exchange.plain_request import HTTPResponse, Metered
    from ._exchange.send import Answer, Send
    from ._records.links import InlineFile, Link
    from ._streams.partial_output import PartialOutput
    from ._turn.state import CallRecord, Resume
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _importlib.import_module(_LAZY_MODULES[name], __name__)
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY_MODULES})


__all__ = [
    "IDENTITY_SCHEMA_VERSION",
    "RESULT_SCHEMA_VERSION",
    "APIError",
    "Answer",
    "AudioDelta",
    "AuditError",
    "AuthenticationError",
    "BlockedError",
    "BudgetError",
    "BusyError",
    "CallRecord",
    "CapabilityError",
    "Charge",
    "Chat",
    "ChatInput",
    "Citation",
    "Client",
    "ClosedError",
    "ConflictError",
    "ContextKey",
    "ContextLengthError",
    "Continuation",
    "Conversation",
    "Credential",
    "Deadline",
    "DeadlineError",
    "Delta",
    "Dialect",
    "Event",
    "Function",
    "HTTPResponse",
    "History",
    "HostedTool",
    "HostedUse",
    "InlineFile",
    "Input",
    "InteractionsError",
    "Link",
    "Media",
    "MediaOptions",
    "MemoryStore",
    "Message",
    "Metered",
    "MissingFileError",
    "Model",
    "Options",
    "OutputError",
    "PartialOutput",
    "PastTurns",
    "PendingCallsError",
    "PluginError",
    "Profile",
    "ProtocolError",
    "QuotaError",
    "RateLimitError",
    "Reask",
    "Reply",
    "Request",
    "RequestError",
    "Resume",
    "RunOptions",
    "Selection",
    "Send",
    "ServerError",
    "SignatureError",
    "Store",
    "StoreError",
    "Stream",
    "Text",
    "TextDelta",
    "ThoughtDelta",
    "Tool",
    "ToolCall",
    "ToolChoiceError",
    "ToolError",
    "ToolLoopError",
    "ToolResult",
    "ToolSet",
    "TransportError",
    "Turn",
    "TurnStream",
    "TypeSchema",
    "Usage",
    "WireRequest",
    "__version__",
    "current_deadline",
    "dumps",
    "estimate_tokens",
    "hide_parameters",
    "hookimpl",
    "import_extra",
    "is_lazy_text",
    "loads",
    "needs_approval",
]
