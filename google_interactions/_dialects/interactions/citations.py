"""A block's annotations as citations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._records.citations import Citation, locate_citations
from ..shapes import optional

_READ_FIELDS = {
    *("type", "start_index", "end_index", "url", "document_uri", "title", "file_name", "name"),
    *("page_number", "source", "custom_metadata"),
}


def text_citations(block: dict[str, Any], position: int) -> list[Citation]:
    """Return the sources of a text block that starts at `position` in the answer."""
    end_of_block = 4 * len(block["text"])  # In bytes, the end is no later than this.
    cited = []
    for note in _citing_notes(block):
        start, end = optional(note, "start_index", int), optional(note, "end_index", int)
        if end is None:
            start = end = end_of_block
        cited.append(_citation(note, start or 0, end))  # A zero start may be left out.
    return locate_citations(block["text"], cited, position)


def media_citations(block: dict[str, Any], position: int, media_index: int) -> list[Citation]:
    """Return the sources of a file that stands at `position` in the answer."""
    return [
        replace(_citation(note, position, position), media_index=media_index)
        for note in _citing_notes(block)
    ]


def _citing_notes(block: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for note in block["annotations"]:
        if (note.get("type") or "url_citation").endswith("_citation"):
            yield note


def _citation(note: dict[str, Any], start: int, end: int) -> Citation:
    return Citation(
        url=_first_string(note, "url", "document_uri"),
        title=_first_string(note, "title", "file_name", "name"),
        start=start,
        end=end,
        page=optional(note, "page_number", int),
        passage=optional(note, "source", str),
        metadata=optional(note, "custom_metadata", dict) or {},
        details={key: value for key, value in note.items() if key not in _READ_FIELDS},
    )


def _first_string(owner: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        if key in owner:
            return optional(owner, key, str)
    return None
