"""Prompts, answers and arguments as the conventions' JSON, for those who ask for them."""

import json
from typing import Any

from google_interactions import Media, Reply, Request, Text, ToolCall, ToolResult

from .attributes import FINISH_REASONS, Attributes


def of_request(request: Request) -> Attributes:
    """Return the attributes for the new input. Earlier turns are on the spans that sent them."""
    messages = [
        {"role": message.role, "parts": [_part(part) for part in message.parts]}
        for message in request.messages
    ]
    attributes = {"gen_ai.input.messages": _json(messages)}
    if request.system_instruction is not None:
        attributes["gen_ai.system_instructions"] = _json([_text(request.system_instruction)])
    return attributes


def of_reply(reply: Reply[Any]) -> Attributes:
    parts = [
        *({"type": "reasoning", "content": thought} for thought in reply.thoughts),
        *([_text(reply.text)] if reply.text else []),
        *map(_part, reply.media),
        *map(_part, reply.tool_calls),
    ]
    message = {"role": "assistant", "parts": parts, "finish_reason": FINISH_REASONS[reply.status]}
    return {"gen_ai.output.messages": _json([message])}


def of_tool(call: ToolCall) -> Attributes:
    return {"gen_ai.tool.call.arguments": _json(call.arguments)}


def _part(part: Text | Media | ToolCall | ToolResult) -> dict[str, Any]:
    if isinstance(part, Text):
        return _text(part.text)
    if isinstance(part, ToolCall):
        return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments}
    if isinstance(part, ToolResult):
        value = part.value if isinstance(part.value, dict) else [*map(_part, part.value)]
        return {"type": "tool_call_response", "id": part.call_id, "response": value}
    # A file's bytes would be too large for a span, and its address may be signed, so neither is
    # recorded.
    return {"type": "media", "modality": part.kind, "mime_type": part.mime_type}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "content": text}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
