"""Grounding supports and quoted sources, as citations into the whole answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from google_interactions import Citation
from google_interactions.dialect_kit import expect, locate_citations, optional

from .grounding import objects
from .parts import answer_text, has_media
from .sources import read_source

# Each search for a misplaced quote reads the whole text, so their number is limited.
_MAX_SEARCHES = 1000


def read_citations(
    text: str, responses: list[list[dict[str, Any]]], metadata: list[dict[str, Any]]
) -> list[Citation]:
    """Return the citations. `responses` has each response's parts, and `metadata` its sources."""
    if not any(metadata):
        return []
    spans, cited = _SpanFinder(text), []
    end = files = 0
    for parts, fields in zip(responses, metadata, strict=True):
        start, part_starts, media_indexes = end, {}, {}
        for index, part in enumerate(parts):
            if size := len(_utf8(answer_text(part))):
                part_starts[index] = end
                end += size
            elif has_media(part):
                media_indexes[index] = files
                files += 1
        for segment, sources in _segments(fields):
            # Google documents offsets as relative to a part, but counts over the joined text when
            # it names no part. If it quotes the span, the quote shows which it meant.
            part_index = optional(segment, "partIndex", int) or 0
            span = spans.find(segment, (part_starts.get(part_index, start), start, 0))
            media_index = media_indexes.get(part_index) if segment and not span else None
            first, last = span or (end, end)
            cited += [replace(s, start=first, end=last, media_index=media_index) for s in sources]
    return locate_citations(text, cited)


class _SpanFinder:
    """Finds segments in the answer's UTF-8 bytes. A segment's quote outranks its offsets."""

    def __init__(self, text: str) -> None:
        self._data = _utf8(text)
        self._searches_left = _MAX_SEARCHES

    def find(self, segment: dict[str, Any], origins: tuple[int, ...]) -> tuple[int, int] | None:
        """Return a segment's span. `origins` are the possible zero points, the likeliest first."""
        start, end = optional(segment, "startIndex", int) or 0, optional(segment, "endIndex", int)
        if quote := _utf8(optional(segment, "text", str) or ""):
            places = [max(origin + start, 0) for origin in origins]
            place = next((each for each in places if self._data.startswith(quote, each)), None)
            if place is not None or (place := self._search(quote, places[0])) is not None:
                return place, place + len(quote)
        return None if end is None else (origins[0] + start, origins[0] + end)

    def _search(self, quote: bytes, near: int) -> int | None:
        if not self._searches_left:
            return None
        self._searches_left -= 1
        found = (self._data.rfind(quote, 0, near + len(quote)), self._data.find(quote, near))
        return min((each for each in found if each >= 0), key=lambda x: abs(x - near), default=None)


def _segments(metadata: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[Citation]]]:
    grounding = metadata.get("groundingMetadata", {})
    chunks = objects(grounding, "groundingChunks")
    sources = [
        # A chunk has one field, named for its kind: a page, an image, a place or a file.
        read_source(next((value for value in chunk.values() if type(value) is dict), {}))
        for chunk in chunks
    ]
    supports, used = objects(grounding, "groundingSupports"), set()
    for support in supports:
        listed = optional(support, "groundingChunkIndices", list) or ()
        indices = [expect(index, int, "The index of a grounding chunk") for index in listed]
        used.update(indices)
        cited = [sources[index] for index in indices if 0 <= index < len(sources)]
        yield optional(support, "segment", dict) or {}, cited
    # An image that the model drew on supports no text, but its source must still be shown.
    spare = [n for n, chunk in enumerate(chunks) if not supports or "image" in chunk]
    yield {}, [sources[index] for index in spare if index not in used]
    for key in ("citationSources", "citations"):  # The Gemini API's name, and Vertex's.
        for quotation in objects(metadata.get("citationMetadata", {}), key):
            yield quotation, [read_source(quotation)]


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
