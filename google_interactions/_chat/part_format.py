"""Messages and results as JSON values. docs/store-internals.rst has the format."""

import base64
import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .._records.attachments import LARGE, Attachment
from .._records.calls import ToolCall, ToolResult
from .._records.media import Media
from .._records.messages import Message
from .._records.stand_ins import restore_media, restore_text
from .._records.text import Text
from .._records.usage import Usage

Attachments: TypeAlias = Mapping[str, Attachment]
Attach: TypeAlias = Callable[[Media], str]
"""Takes a large file, and returns the stand-in for its data."""


def fields_of(record: Any, *left_out: str) -> dict[str, Any]:
    return {
        field.name: getattr(record, field.name)
        for field in dataclasses.fields(record)
        if field.name not in left_out
    }


def dump_usage(usage: Usage | None) -> list[dict[str, Any]]:
    """Return each request's own counters, since prices depend on a request's size."""
    return [fields_of(each, "parts") for each in (usage.parts or [usage])] if usage else []


def dump_message(message: Message, attach: Attach) -> dict[str, Any]:
    return {"role": message.role, "parts": [dump_part(part, attach) for part in message.parts]}


def load_message(data: dict[str, Any], attachments: Attachments) -> Message:
    parts = [load_part(part, attachments) for part in data["parts"]]
    return Message(data["role"], parts[0] if len(parts) == 1 else parts)


def dump_part(part: Text | Media | ToolCall | ToolResult, attach: Attach) -> object:
    if isinstance(part, Text):
        return {"text": fields_of(part)} if part.annotations else part.text
    if isinstance(part, ToolCall):
        return {"call": fields_of(part)}
    if isinstance(part, ToolResult):
        value = part.value if part.native else [dump_part(each, attach) for each in part.value]  # type: ignore[arg-type]
        flags = {"is_error": part.is_error, "native": part.native, "is_json": part._is_json}
        return {"result": {"call_id": part.call_id, "name": part.name, "value": value, **flags}}
    described = {k: v for k, v in fields_of(part, "data").items() if v is not None}
    if part.uri is None:
        is_large = hasattr(part, "attachment") or part.size >= LARGE
        described["data"] = (
            attach(part) if is_large else base64.b64encode(part.data or b"").decode()
        )
    return {"media": {"mime_type": None, **described}}


def load_part(data: Any, attachments: Attachments) -> Any:
    if isinstance(data, str):
        return restore_text(data, attachments)
    ((kind, fields),) = data.items()
    if kind == "media":
        content = {"data": base64.b64decode(fields["data"])} if "data" in fields else {}
        return restore_media(Media(**fields | content), attachments)
    if kind == "result":
        return _load_result(fields, attachments)
    return (Text if kind == "text" else ToolCall)(**restore_text(fields, attachments))


def _load_result(fields: dict[str, Any], attachments: Attachments) -> ToolResult:
    if fields["native"]:
        content = restore_text(fields["value"], attachments)
    else:
        parts = [load_part(part, attachments) for part in fields["value"]]
        is_plain = len(parts) == 1 and isinstance(parts[0], str)
        content = parts[0] if is_plain else [Text(x) if isinstance(x, str) else x for x in parts]
    result = ToolResult(
        fields["call_id"],
        content,
        name=fields["name"],
        is_error=fields["is_error"],
        native=fields["native"],
    )
    if fields["is_json"] and not result.native:  # The text stays exactly as it was sent.
        vars(result).update(content=json.loads(content), _is_json=True)
    return result
