"""Grounding supports and quoted sources, as citations into the whole answer."""

from collections.abc import Iterator
from typing import Any

from google_interactions import Citation
from google_interactions.dialect_kit import expect, locate_citations, optional

from .parts import answer_text

_Source = tuple[str | None, str | None]


def read_citations(
    text: str, responses: list[list[dict[str, Any]]], metadata: list[dict[str, Any]]
) -> list[Citation]:
    """`responses` holds each response's parts, and `metadata` what came with them."""
    if not any(metadata):
        return []
    data, cited, end = _utf8(text), [], 0
    for parts, fields in zip(responses, metadata, strict=True):
        start, part_starts = end, {}
        for index, part in enumerate(parts):
            if size := len(_utf8(answer_text(part))):
                part_starts[index] = end
                end += size
        for segment, sources in _segments(fields):
            # Google documents offsets within a part, yet counts over the joined text when it
            # names none. Where it quotes the span, that settles which it meant.
            origins = (part_starts.get(optional(segment, "partIndex", int) or 0, start), start, 0)
            span = _span(segment, origins, data) or (end, end)
            cited += [Citation(*source, *span) for source in sources]
    return locate_citations(text, cited)


def _span(segment: dict[str, Any], origins: tuple[int, ...], data: bytes) -> tuple[int, int] | None:
    start, end = optional(segment, "startIndex", int) or 0, optional(segment, "endIndex", int)
    if end is None:
        return None
    quoted = _utf8(optional(segment, "text", str) or "")
    origin = next((each for each in origins if data.startswith(quoted, each + start)), origins[0])
    return origin + start, origin + end


def _segments(metadata: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[_Source]]]:
    grounding = metadata.get("groundingMetadata", {})
    chunks = [
        # A chunk has one field, named for its kind: a page, an image, a place or a file.
        _source(next((value for value in chunk.values() if type(value) is dict), {}))
        for chunk in _objects(grounding, "groundingChunks")
    ]
    supports = _objects(grounding, "groundingSupports")
    for support in supports:
        listed = optional(support, "groundingChunkIndices", list) or ()
        indices = [expect(index, int, "The index of a grounding chunk") for index in listed]
        sources = [chunks[index] for index in indices if 0 <= index < len(chunks)]
        yield optional(support, "segment", dict) or {}, sources
    if not supports:
        yield {}, chunks
    for key in ("citationSources", "citations"):  # The Gemini API's name, and Vertex's.
        for quotation in _objects(metadata.get("citationMetadata", {}), key):
            yield quotation, [_source(quotation)]


def _source(fields: dict[str, Any]) -> _Source:
    url = optional(fields, "uri", str) or optional(fields, "sourceUri", str)
    return url, optional(fields, "title", str)


def _objects(owner: dict[str, Any], key: str) -> list[dict[str, Any]]:
    return [expect(item, dict, f"An item of {key}") for item in optional(owner, key, list) or ()]


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
