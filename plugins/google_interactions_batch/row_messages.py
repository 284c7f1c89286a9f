"""Reads the messages of a multi-turn row."""

import json
from collections.abc import Mapping
from typing import Any

from google_interactions import ChatInput, Media, Message, RequestError, Text

from .cells import from_numpy

_ROLES: dict[str, Any] = {
    **{role: role for role in ("system", "user", "assistant")},
    "developer": "system",
    "model": "assistant",
}
_FORM = '[{"role": "user", "content": "Hello"}]'


def holds_input_objects(value: object) -> bool:
    """Whether a value is, or lists, the library's own kinds of input, such as `Media`."""
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, ChatInput | Message | Media | Text) for item in items)


def looks_like_messages(value: object) -> bool:
    """Whether a cell holds a conversation, and not, say, a count of messages."""
    if isinstance(value, str):
        return value.lstrip().startswith("[") and "role" in value
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        return any(isinstance(item, Mapping) and "role" in item for item in value)
    return holds_input_objects(value)


def read_messages(value: Any, column: str) -> tuple[Message, ...]:
    """Accept anything that a model takes as input, dicts with `role` and `content`, or their JSON.

    Raises:
        RequestError: The value is none of these, or holds a tool call or a tool result.
    """
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError as error:
            raise RequestError(f"{column!r} is not JSON like {_FORM}: {error}") from None
    if isinstance(value, ChatInput):
        value = value.messages
    items = value if isinstance(value, list | tuple) else [value]
    if holds_input_objects(items) and all(isinstance(x, str | Text | Media) for x in items):
        items = [Message("user", items)]
    messages = tuple(x if isinstance(x, Message) else _from_dict(x, column) for x in items)
    if not all(isinstance(part, Text | Media) for each in messages for part in each.parts):
        raise RequestError(f"{column!r} has a tool call or result, which a row cannot hold")
    return messages


def _from_dict(item: object, column: str) -> Message:
    if not isinstance(item, Mapping) or not {"role", "content"} <= item.keys():
        raise RequestError(f"{column!r} must be a list like {_FORM}, but it holds {item!r:.80}")
    if item.get("tool_calls"):
        raise RequestError(f"{column!r} has a tool call or result, which a row cannot hold")
    if (role := _ROLES.get(str(item["role"]).lower())) is None:
        raise RequestError(
            f"{column!r} has the role {item['role']!r:.40}. Use system, user or assistant"
        )
    content = from_numpy(item["content"])
    parts = content if isinstance(content, list | tuple) else [content]
    return Message(role, [_part(part, column) for part in parts])


def _part(part: object, column: str) -> str | Text | Media:
    if isinstance(part, Mapping) and part.get("type", "text") == "text":
        part = part.get("text")
    if not isinstance(part, str | Text | Media):
        raise RequestError(f"A message's content in {column!r} must be text, not {part!r:.80}")
    return part
