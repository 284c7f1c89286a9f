"""A server's result, as a function's return value."""

import base64
import json
from typing import Any

from mcp import types

from google_interactions import Media, Text, ToolError

# The service refuses a whole request that holds a file of a type that it cannot read.
_READABLE = (
    *(f"image/{name}" for name in ("png", "jpeg", "jpg", "webp", "gif", "heic", "heif")),
    *(f"audio/{name}" for name in ("wav", "x-wav", "mp3", "mpeg", "aac", "ogg", "flac")),
    "application/pdf",
)


def return_value(result: types.CallToolResult) -> object:
    """Return the parts or the JSON value of a result. Raises `ToolError` if it reports an error."""
    parts = [_part(block) for block in result.content]
    texts = [part.text for part in parts if isinstance(part, Text)]
    structured = result.structured_content
    if structured is not None and not _is_repeated_in(texts, structured):
        if not parts and not result.is_error:
            return structured
        texts.append(json.dumps(structured, ensure_ascii=False))
        parts.append(Text(texts[-1]))
    if result.is_error:
        raise ToolError("\n".join(texts) or "The tool failed, and gave no reason.")
    return parts or None


def _is_repeated_in(texts: list[str], structured: Any) -> bool:
    """Whether the texts repeat the structured content, which the model needs only once."""
    values = [_parse(text) for text in texts]
    if isinstance(structured, dict) and structured.keys() == {"result"} and texts:
        inner = structured["result"]  # Python servers wrap a value that is not an object.
        if inner in (texts, values, texts[0], values[0]):
            return True
    return structured in values


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _part(block: Any) -> Text | Media:
    match block:
        case types.TextContent() | types.TextResourceContents():
            return Text(block.text)
        case types.EmbeddedResource():
            return _part(block.resource)
        case types.ImageContent() | types.AudioContent():
            return _file(block.data, block.mime_type)
        case types.BlobResourceContents():
            return _file(block.blob, block.mime_type or "application/octet-stream")
    return Text(block.model_dump_json(by_alias=True, exclude_none=True))  # Such as a link.


def _file(encoded: str, mime_type: str) -> Text | Media:
    try:
        media = Media.from_bytes(base64.b64decode(encoded), mime_type)
        if (text := media.as_text()) is not None:
            return Text(text)
        if mime_type.lower() in _READABLE:
            return media
    except ValueError:  # The tool has acted, so the model must still get the rest of the result.
        pass
    return Text(f"[The result has a file of type {mime_type:.80}, which cannot be shown.]")
