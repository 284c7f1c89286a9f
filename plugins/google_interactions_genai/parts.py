"""What one checked part shows to a person."""

from copy import deepcopy
from typing import Any

from google_interactions import Media, ProtocolError, ToolCall
from google_interactions.dialect_kit import expect, expect_base64, optional, with_wire_options

from .call_ids import new_local_id

_PREFIX = "default_api:"


def answer_text(part: dict[str, Any]) -> str:
    return "" if part.get("thought") else part.get("text") or ""


def has_media(part: dict[str, Any]) -> bool:
    is_file = part.get("inlineData") is not None or part.get("fileData") is not None
    return is_file and not part.get("thought")  # A thought's image is a draft.


def answer_media(part: dict[str, Any]) -> Media | None:
    if not has_media(part):
        return None
    inline, linked = part.get("inlineData"), part.get("fileData")
    mime_type = optional(inline or linked or {}, "mimeType", str)
    # The one file that goes without a type is a YouTube video.
    major = (mime_type or ("video" if inline is None else "")).partition("/")[0].lower()
    kind: Any = major if major in ("image", "audio", "video") else "document"
    if inline is None:
        media = Media(
            kind, mime_type, uri=expect(part["fileData"].get("fileUri"), str, "A fileUri")
        )
    else:
        media = Media(
            kind=kind, mime_type=mime_type, data=expect_base64(inline.get("data"), "Media data")
        )
    clip = optional(part, f"{kind}Metadata", dict) or {}
    level = (optional(part, "mediaResolution", dict) or {}).get("level")
    return with_wire_options(
        media,
        resolution=level and str(level).lower().removeprefix("media_resolution_"),
        start_offset=clip.get("startOffset"),
        end_offset=clip.get("endOffset"),
        fps=clip.get("fps"),
    )


def read_call(call: dict[str, Any]) -> ToolCall:
    if call.get("partialArgs") or call.get("willContinue"):
        raise ProtocolError("A call's arguments came in pieces, which this dialect cannot join")
    name = expect(call.get("name"), str, "A call's name")
    if not name:
        raise ProtocolError("A call's name is empty")
    return ToolCall(
        id=optional(call, "id", str) or new_local_id(),
        name=name.removeprefix(_PREFIX),
        arguments=deepcopy(optional(call, "args", dict) or {}),
        prefix=_PREFIX if name.startswith(_PREFIX) else "",
    )
