"""What an Interactions body must say, worked out from the request a second time."""

import base64
from typing import Any

from google_interactions import Function, Media, Message, Request, Text, ToolCall, ToolResult

_UNSIGNED = base64.b64encode(b"skip_thought_signature_validator").decode()


def expected_body(request: Request) -> dict[str, Any]:
    config = dict(request.settings)
    steps: list[object] = list(request.history)
    for message in request.messages:
        steps += _steps(message)
    if isinstance(request.tool_choice, str):
        config["tool_choice"] = {"required": "any"}.get(request.tool_choice, request.tool_choice)
    elif request.tool_choice:
        config["tool_choice"] = {"allowed_tools": {"mode": "any", "tools": request.tool_choice}}
    tools = [
        _function(tool) if isinstance(tool, Function) else tool.declarations[request.dialect]
        for tool in request.tools
    ]
    output = request.output and _present(
        type="text", mime_type="application/json", schema=request.output.encoded
    )
    return _present(
        model=request.model,
        store=False,
        stream=request.stream or None,
        input=steps,
        system_instruction=request.system_instruction,
        continuation_token=request.continuation_token,
        tools=tools or None,
        response_format=output,
        service_tier=config.pop("service_tier", None),
        safety_settings=config.pop("safety_settings", None),
        labels=config.pop("labels", None),
        generation_config=config or None,
    )


def _present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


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
        elif steps and "content" in steps[-1]:
            steps[-1]["content"].append(_block(part))
        else:
            kind = "user_input" if message.role == "user" else "model_output"
            steps.append({"type": kind, "content": [_block(part)]})
    return steps


def _result(result: ToolResult) -> dict[str, Any]:
    value = result.value
    return _present(
        type="function_result",
        call_id=result.call_id,
        name=result.name,
        is_error=result.is_error or None,
        result=[_block(part) for part in value] if isinstance(value, tuple) else value,
    )


def _block(part: Text | Media) -> dict[str, Any]:
    if isinstance(part, Text):
        return _present(type="text", text=part.text, annotations=part.annotations or None)
    data = None if part.data is None else part.encoded
    return _present(type=part.kind, mime_type=part.mime_type, uri=part.uri, data=data)
