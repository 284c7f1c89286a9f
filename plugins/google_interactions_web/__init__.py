"""What every web framework needs: streams as server-sent events, a chat's endpoints, and settings.

It builds on the `bindings` and `search` plugins.
"""

from .endpoint import ChatOptions, answer_error, answer_request, answer_stream
from .errors import VisitorError
from .events import HEADERS, EventStream, StreamOptions
from .http import WebRequest, WebResponse
from .messages import conversation_data, message_data
from .presenter import Private
from .settings import SETTING, ModelCache

__all__ = [
    "HEADERS",
    "SETTING",
    "ChatOptions",
    "EventStream",
    "ModelCache",
    "Private",
    "StreamOptions",
    "VisitorError",
    "WebRequest",
    "WebResponse",
    "answer_error",
    "answer_request",
    "answer_stream",
    "conversation_data",
    "message_data",
]
