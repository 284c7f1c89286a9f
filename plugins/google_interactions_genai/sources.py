"""A grounding chunk or a quotation's source as a `Citation`, named as Interactions names it."""

import re
from typing import Any

from google_interactions import Citation
from google_interactions.dialect_kit import optional

from .grounding import objects

_READ_FIELDS = {
    *("uri", "sourceUri", "title", "text", "pageNumber", "customMetadata"),
    *("startIndex", "endIndex"),
}
_DETAIL_NAMES = {"imageUri": "image_url"}


def read_source(fields: dict[str, Any]) -> Citation:
    """Return the source, with an empty span for the caller to replace."""
    urls = (optional(fields, key, str) for key in ("uri", "sourceUri", "fileSearchStore"))
    rag_chunk = optional(fields, "ragChunk", dict) or {}  # Vertex's form of a passage.
    pages = optional(rag_chunk, "pageSpan", dict) or {}
    details = {
        _DETAIL_NAMES.get(key) or re.sub("([A-Z])", r"_\1", key).lower(): value
        for key, value in fields.items()
        if key not in _READ_FIELDS
    }
    if place_id := optional(fields, "placeId", str):
        details["place_id"] = place_id.removeprefix("places/")
    return Citation(
        url=next(filter(None, urls), None),
        title=optional(fields, "title", str),
        start=0,
        end=0,
        page=optional(fields, "pageNumber", int) or optional(pages, "firstPage", int),
        passage=optional(fields, "text", str) or optional(rag_chunk, "text", str),
        metadata=dict(map(_metadata_item, objects(fields, "customMetadata"))),
        details=details,
    )


def _metadata_item(row: dict[str, Any]) -> tuple[str, Any]:
    key = optional(row, "key", str) or ""
    if (strings := optional(row, "stringListValue", dict)) is not None:
        return key, optional(strings, "values", list) or []
    return key, row.get("stringValue", row.get("numericValue"))
