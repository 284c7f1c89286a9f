"""Builds the expected Interactions body from the request, independently of the encoder."""

import base64
import json
from itertools import groupby
from typing import Any

from google_interactions import Function, Media, Message, Request, Text, ToolCall, ToolResult
from google_interactions.dialect_kit import duration, holds_reference, output_modalities

_UNSIGNED = base64.b64encode(b"skip_thought_signature_validator").decode()
# The settings that do not stand in `generation_config` under their own names.
_ELSEWHERE = ("service_tier", "modalities", "aspect_ratio", "image_size", "voice", "speakers")


def expected_body(request: Request, tier: str | None) -> dict[str, Any]:
    config = {name: value for name, value in request.settings.items() if name not in _ELSEWHERE}
    if voice := request.settings.get("voice"):
        config["speech_config"] = [{"voice": voice}]
    elif speakers := request.settings.get("speakers"):
        config["speech_config"] = [{"speaker": name, "voice": speakers[name]} for name in speakers]
    steps: list[object] = list(request.history)
    for role, messages in groupby(request.messages, lambda message: message.role):
        turn = [step for message in messages for step in _steps(message)]
        has_image = any(b["type"] == "image" for step in turn for b in step.get("content", ()))
        if role == "assistant" and has_image and turn[0]["type"] == "model_output":
            steps.append({"type": "thought", "signature": _UNSIGNED})
        steps += turn
    if isinstance(request.tool_choice, str):
        config["tool_choice"] = {"required": "any"}.get(request.tool_choice, request.tool_choice)
    elif request.tool_choice:
        config["tool_choice"] = {"allowed_tools": {"mode": "any", "tools": request.tool_choice}}
    tools = [
        _function(tool) if isinstance(tool, Function) else tool.declarations[request.dialect]
        for tool in request.tools
    ]
    return _present(
        model=request.model,
        store=False,
        stream=request.stream or None,
        input=steps,
        system_instruction=request.system_instruction,
        continuation_token=request.continuation_token,
        tools=tools or None,
        response_format=_response_format(request),
        service_tier=tier,
        safety_settings=config.pop("safety_settings", None),
        labels=config.pop("labels", None),
        generation_config=config or None,
    )


def _present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _response_format(request: Request) -> object:
    ratio, size = request.settings.get("aspect_ratio"), request.settings.get("image_size")
    schema = request.output and request.output.encoded
    formats = {
        "text": _present(type="text", mime_type=schema and "application/json", schema=schema),
        "image": _present(type="image", aspect_ratio=ratio, image_size=size),
        "audio": _present(type="audio"),
        "video": _present(type="video", aspect_ratio=ratio),
    }
    asked = [formats[name] for name in output_modalities(request.settings)]
    if not asked:
        return formats["text"] if schema else None
    return asked if len(asked) > 1 else asked[0]


def _function(tool: Function) -> dict[str, Any]:
    return _present(
        type="function",
        name=tool.name,
        description=tool.description or None,
        parameters=tool.schema and tool.schema.encoded,
    )


def _steps(message: Message) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    for part in message.parts:
        if isinstance(part, ToolResult):
            steps.append(_result(part))
        elif isinstance(part, ToolCall):
            named = {"id": part.id, "name": part.prefix + part.name, "signature": _UNSIGNED}
            steps.append({"type": "function_call", "arguments": part.arguments, **named})
        elif not _has_content(part):
            continue
        elif steps and "content" in steps[-1]:
            steps[-1]["content"].append(_block(part))
        else:
            kind = "user_input" if message.role == "user" else "model_output"
            steps.append({"type": kind, "content": [_block(part)]})
    return steps


def _result(result: ToolResult) -> dict[str, Any]:
    value: object
    if isinstance(result.value, tuple):
        value = [_block(part) for part in filter(_has_content, result.value)]
        value = value or [_block(Text("(no output)"))]
    elif holds_reference(result.value):
        value = [_block(Text(json.dumps(result.value, ensure_ascii=False)))]
    else:
        value = result.value
    return _present(
        type="function_result",
        call_id=result.call_id,
        name=result.name,
        is_error=result.is_error or None,
        result=value,
    )


def _has_content(part: Text | Media) -> bool:
    """Whether a part must be sent. The service refuses an empty text block."""
    return isinstance(part, Media) or bool(part.text)


def _block(part: Text | Media) -> dict[str, Any]:
    if isinstance(part, Text):
        return _present(type="text", text=part.text, annotations=part.annotations or None)
    clip = _present(
        start_offset=None if part.start_offset is None else duration(part.start_offset),
        end_offset=None if part.end_offset is None else duration(part.end_offset),
        fps=part.fps,
    )
    return _present(
        type=part.kind,
        mime_type="audio/l16" if part.is_pcm else part.mime_type,
        uri=part.uri,
        data=part.encoded if part.uri is None else None,
        resolution=part.resolution,
        sample_rate=part.sample_rate,
        channels=part.channels,
        processing={"type": "static", **clip} if clip else None,
    )
