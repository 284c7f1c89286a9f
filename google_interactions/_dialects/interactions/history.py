"""Reads and edits the steps of a history, which holds the caller's input as well as replies."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

from ..._records.calls import ToolCall, ToolResult
from ..._records.media import MEDIA_KINDS, Media
from ..._records.messages import Message, Role
from ..._records.text import Text
from .reader import read_call, read_media

Step = dict[str, Any]

_BLOCK_LISTS = {"user_input": "content", "model_output": "content", "function_result": "result"}
_SOURCE_FIELDS = ("type", "mime_type", "data", "uri")


def transcript(steps: Sequence[Step]) -> list[Message]:
    said: list[tuple[Role, list[dict[str, Any]]]] = []
    for step in steps:
        if step["type"] == "model_output" and said and said[-1][0] == "assistant":
            said[-1][1].extend(step.get("content") or ())
        elif step["type"] in ("user_input", "model_output"):
            role: Role = "user" if step["type"] == "user_input" else "assistant"
            said.append((role, list(step.get("content") or ())))
        elif step["type"] == "function_result":
            said.append(("tool", []))  # It only ends the reply before it.
    messages = []
    for role, blocks in said:
        parts = [
            block["text"] if block["type"] == "text" else read_media(block)
            for block in blocks
            if block["type"] in ("text", *MEDIA_KINDS)
        ]
        if any(parts):
            messages.append(Message(role, parts[0] if len(parts) == 1 else parts))
    return messages


def tool_parts(step: Step) -> list[ToolCall | ToolResult]:
    if step["type"] == "function_call":
        return [read_call(step)]
    if step["type"] != "function_result":
        return []
    result = step.get("result")
    return [
        ToolResult(
            call_id=step["call_id"],
            content=_result_content(result) if isinstance(result, list) else result,
            name=step.get("name"),
            is_error=step.get("is_error") is True,
            native=isinstance(result, dict),
        )
    ]


def replace_media(steps: list[Step], change: Callable[[Media], Media | str]) -> list[Step]:
    changed = []
    for step in steps:
        key = _BLOCK_LISTS.get(step["type"])
        if key and isinstance(step.get(key), list):
            blocks = [_replace_block(block, change) for block in step[key]]
            if any(new is not old for new, old in zip(blocks, step[key], strict=True)):
                step = step | {key: blocks}
        changed.append(step)
    return changed


def _result_content(blocks: list[dict[str, Any]]) -> str | list[Text | Media]:
    parts = [
        Text(block["text"], block.get("annotations") or ())
        if block["type"] == "text"
        else read_media(block)
        for block in blocks
        if block["type"] in ("text", *MEDIA_KINDS)
    ] or [Text("")]
    first = parts[0]
    if len(parts) == 1 and isinstance(first, Text) and not first.annotations:
        return first.text
    return parts


def _replace_block(block: dict[str, Any], change: Callable[[Media], Media | str]) -> dict[str, Any]:
    if block.get("type") not in MEDIA_KINDS:
        return block
    old = read_media(block)
    new = change(old)
    if new is old:
        return block
    if isinstance(new, str):
        return {"type": "text", "text": new}
    replacement: dict[str, Any] = {"type": new.kind}
    if new.mime_type:
        replacement["mime_type"] = new.mime_type
    if new.data is None:
        replacement["uri"] = new.uri
    else:
        replacement["data"] = base64.b64encode(new.data).decode()
    if new.kind == old.kind:  # Settings such as `resolution` still apply.
        replacement |= {key: value for key, value in block.items() if key not in _SOURCE_FIELDS}
    return replacement
