"""What one checked part shows to a person."""

from typing import Any

from google_interactions import Media
from google_interactions.dialect_kit import expect, expect_base64, optional


def answer_text(part: dict[str, Any]) -> str:
    return "" if part.get("thought") else part.get("text") or ""


def answer_media(part: dict[str, Any]) -> Media | None:
    inline, linked = part.get("inlineData"), part.get("fileData")
    if part.get("thought") or (inline is None and linked is None):  # A thought's image is a draft.
        return None
    mime_type = optional(inline or linked or {}, "mimeType", str)
    # The one file that goes without a type is a YouTube video.
    major = (mime_type or ("video" if inline is None else "")).partition("/")[0].lower()
    kind: Any = major if major in ("image", "audio", "video") else "document"
    if inline is None:
        return Media(kind, mime_type, uri=expect(part["fileData"].get("fileUri"), str, "A fileUri"))
    return Media(kind, mime_type, expect_base64(inline.get("data"), "Media data"))
