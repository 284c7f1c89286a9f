"""What every web framework needs: a stream as server-sent events, and models from a setting.

It builds on the `bindings` and `search` plugins.
"""

from .events import HEADERS, EventStream, Private
from .messages import message_data
from .settings import SETTING, ModelCache

__all__ = ["HEADERS", "SETTING", "EventStream", "ModelCache", "Private", "message_data"]
