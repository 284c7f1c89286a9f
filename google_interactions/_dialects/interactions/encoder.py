"""A `Request` as the body of `POST /interactions`."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from ..._errors import RequestError
from ..._json import Encoded, merge_json
from ..._records.calls import ToolCall, ToolResult
from ..._records.media import Media
from ..._records.media_settings import MEDIA_OUTPUT_SETTINGS, duration, output_modalities
from ..._records.messages import Message
from ..._records.request import Request
from ..._records.text import Text
from ..._records.tools import Function, HostedTool
from ..._records.vertex import is_vertex, vertex_tier_headers
from ..._records.wire import WireRequest
from .mending import PLACEHOLDER_SIGNATURE, mend

_CONTENT_FIELDS = ("model", "input", "system_instruction", "continuation_token")
_BODY_SETTINGS = ("service_tier", "safety_settings", "labels")
_OUR_FIELDS = (*_CONTENT_FIELDS, *_BODY_SETTINGS, "stream", "tools")
_OUR_CONFIG = (
    *("thinking_level", "thinking_summaries", "max_output_tokens", "stop_sequences"),
    *("seed", "temperature", "top_p", "tool_choice"),
)
_FORMAT_SETTINGS = {"image": ("aspect_ratio", "image_size"), "video": ("aspect_ratio",)}


def encode(request: Request, base_url: str) -> WireRequest:
    new_steps = mend([step for message in request.messages for step in _steps(message)])
    steps = tuple(map(Encoded.of, new_steps))
    body: dict[str, Any] = {
        "model": request.model,
        "input": [*request.history, *steps],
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
    if formats := _response_formats(request):
        body["response_format"] = formats[0] if len(formats) == 1 else formats
    if voices := _speech_config(request.settings):
        body["generation_config"] = {"speech_config": voices}
    for name, value in request.settings.items():
        if name not in MEDIA_OUTPUT_SETTINGS:
            owner = body if name in _BODY_SETTINGS else body.setdefault("generation_config", {})
            owner[name] = value
    headers = {}
    if "service_tier" in body and is_vertex(base_url):
        headers = vertex_tier_headers(body.pop("service_tier"))
    if request.tool_choice is not None:
        body.setdefault("generation_config", {})["tool_choice"] = _choice(request.tool_choice)
    if request.extra:
        _refuse_collisions(request.extra, body)
        body = merge_json(body, request.extra)
    return WireRequest(
        dialect=request.dialect,
        url=f"{base_url}/interactions",
        body=Encoded.of(body),
        steps=steps,
        content_fields=_CONTENT_FIELDS,
        headers=headers,
    )


def _response_formats(request: Request) -> list[dict[str, Any]]:
    formats = []
    for modality in output_modalities(request.settings) or (["text"] if request.output else []):
        entry: dict[str, Any] = {"type": modality}
        if modality == "text" and request.output:
            entry |= {"mime_type": "application/json", "schema": request.output.encoded}
        for name in _FORMAT_SETTINGS.get(modality, ()):
            if name in request.settings:
                entry[name] = request.settings[name]
        formats.append(entry)
    return formats


def _speech_config(settings: Mapping[str, Any]) -> list[dict[str, str]]:
    if "voice" in settings:
        return [{"voice": settings["voice"]}]
    speakers = settings.get("speakers", {})
    return [{"speaker": speaker, "voice": voice} for speaker, voice in speakers.items()]


def _refuse_collisions(extra: Mapping[str, Any], body: dict[str, Any]) -> None:
    config = extra.get("generation_config", {})
    if not isinstance(config, dict):
        raise RequestError("extra['generation_config'] must be a dict")
    # `extra` may set `response_format` and `speech_config`, unless an option has set them.
    our_fields = {*_OUR_FIELDS, *body} - {"generation_config", "store"}
    our_config = {*_OUR_CONFIG, *body.get("generation_config", ())}
    taken = [key for key in extra if key in our_fields]
    taken += [f"generation_config.{key}" for key in config if key in our_config]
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
        return _media_block(part)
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


def _media_block(media: Media) -> dict[str, Any]:
    block: dict[str, Any] = {"type": media.kind}
    if media.mime_type:  # Raw audio has its format in fields here, not in its type.
        block["mime_type"] = "audio/l16" if media.is_pcm else media.mime_type
    block |= {"data": media.encoded} if media.uri is None else {"uri": media.uri}
    for name, value in media.options.items():
        if name in ("start_offset", "end_offset", "fps"):
            processing = block.setdefault("processing", {"type": "static"})
            processing[name] = value if name == "fps" else duration(value)
        else:
            block[name] = value
    return block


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
