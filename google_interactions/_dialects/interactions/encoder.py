"""A `Request` as the body of `POST /interactions`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..._errors import RequestError
from ..._json import Encoded, encode_json, merge_json
from ..._records.calls import ToolCall, ToolResult
from ..._records.media import Media
from ..._records.messages import Message
from ..._records.request import Request
from ..._records.text import Text
from ..._records.tools import Function, HostedTool
from ..._records.wire import WireRequest
from .mending import PLACEHOLDER_SIGNATURE, mend

_CONTENT_FIELDS = ("model", "input", "system_instruction", "continuation_token")
_BODY_SETTINGS = ("service_tier", "safety_settings", "labels")
_OUR_FIELDS = (*_CONTENT_FIELDS, *_BODY_SETTINGS, "stream", "tools")
_OUR_CONFIG = (
    *("thinking_level", "thinking_summaries", "max_output_tokens", "stop_sequences"),
    *("seed", "temperature", "top_p", "tool_choice"),
)


def encode(request: Request, base_url: str) -> WireRequest:
    new_steps = mend([step for message in request.messages for step in _steps(message)])
    steps = tuple(map(encode_json, new_steps))
    body: dict[str, Any] = {
        "model": request.model,
        "input": [*request.history, *map(Encoded, steps)],
        "store": False,
    }
    if request.stream:
        body["stream"] = True
    if request.system_instruction is not None:
        body["system_instruction"] = request.system_instruction
    if request.continuation_token is not None:
        body["continuation_token"] = request.continuation_token
    if request.tools:
        body["tools"] = [_declaration(tool, request.dialect) for tool in request.tools]
    if request.output:
        schema = request.output.encoded
        body["response_format"] = {
            "type": "text",
            "mime_type": "application/json",
            "schema": schema,
        }
    for name, value in request.settings.items():
        owner = body if name in _BODY_SETTINGS else body.setdefault("generation_config", {})
        owner[name] = value
    if request.tool_choice is not None:
        body.setdefault("generation_config", {})["tool_choice"] = _choice(request.tool_choice)
    if request.extra:
        _refuse_collisions(request)
        body = merge_json(body, request.extra)
    url = f"{base_url}/interactions"
    return WireRequest(request.dialect, url, encode_json(body), steps, _CONTENT_FIELDS)


def _refuse_collisions(request: Request) -> None:
    config = request.extra.get("generation_config", {})
    if not isinstance(config, dict):
        raise RequestError("extra['generation_config'] must be a dict")
    ours = (*_OUR_FIELDS, "response_format") if request.output else _OUR_FIELDS
    taken = [key for key in request.extra if key in ours]
    taken += [f"generation_config.{key}" for key in config if key in _OUR_CONFIG]
    if taken:
        raise RequestError(f"extra collides with {taken[0]}, which the client sets from an option")


def _steps(message: Message) -> Iterator[dict[str, Any]]:
    kind = "model_output" if message.role == "assistant" else "user_input"
    for is_content, parts in groupby(message.parts, lambda part: isinstance(part, (Text, Media))):
        encoded = map(_part, parts)
        yield from [{"type": kind, "content": list(encoded)}] if is_content else encoded


def _part(part: Text | Media | ToolCall | ToolResult) -> dict[str, Any]:
    if isinstance(part, Text):
        notes = {"annotations": part.annotations} if part.annotations else {}
        return {"type": "text", "text": part.text, **notes}
    if isinstance(part, Media):
        typed = {"mime_type": part.mime_type} if part.mime_type else {}
        source = {"data": part.encoded} if part.uri is None else {"uri": part.uri}
        return {"type": part.kind, **typed, **source}
    if isinstance(part, ToolCall):
        return {
            "type": "function_call",
            "id": part.id,
            "name": part.prefix + part.name,
            "arguments": part.arguments,
            "signature": PLACEHOLDER_SIGNATURE,  # Gemini did not make this call.
        }
    return {
        "type": "function_result",
        "call_id": part.call_id,
        "name": part.name,
        "result": part.value if isinstance(part.value, dict) else list(map(_part, part.value)),
        **({"is_error": True} if part.is_error else {}),
    }


def _declaration(tool: Function | HostedTool, dialect: str) -> object:
    if isinstance(tool, HostedTool):
        return tool.declarations[dialect]
    declaration: dict[str, object] = {"type": "function", "name": tool.name}
    if tool.description:
        declaration["description"] = tool.description
    if tool.schema:
        declaration["parameters"] = tool.schema.encoded
    return declaration


def _choice(choice: str | tuple[str, ...]) -> object:
    if isinstance(choice, str):
        return "any" if choice == "required" else choice
    return {"allowed_tools": {"mode": "any", "tools": choice}}
