"""Sources of an answer, and where in its text they apply."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class Citation:
    """A source for `reply.text[start:end]`, or for one of `reply.media`."""

    url: str | None
    title: str | None
    start: int
    end: int
    _: KW_ONLY
    page: int | None = None
    """The page of the file that is cited."""
    passage: str | None = None
    """The words of the source on which the answer rests."""
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    """The metadata that you stored with the file."""
    details: dict[str, Any] = field(default_factory=dict, hash=False)
    """Whatever else the service said of the source, such as `place_id` or `image_url`."""
    media_index: int | None = None
    """For the source of an image, that image's index in `reply.media`. The span is then empty."""

    def as_dict(self) -> dict[str, Any]:
        """Return JSON values: `url`, `title`, `start`, `end` and the other fields that are set."""
        always = ("url", "title", "start", "end")
        return {k: v for k, v in asdict(self).items() if k in always or v not in (None, {})}


def locate_citations(text: str, cited: Iterable[Citation], shift: int = 0) -> list[Citation]:
    """Convert citations from UTF-8 byte offsets to string indices.

    An offset outside the text moves to its edge, and one inside a character to the end of that
    character.

    Args:
        text: The text that the offsets refer to.
        cited: The citations, with byte offsets.
        shift: A number to add to each index, such as the position of `text` in the answer.
    """
    cited = list(cited)
    data = text.encode("utf-8", "surrogatepass")
    index_at: dict[int, int] = {}
    position, index = 0, shift
    for offset in sorted({offset for each in cited for offset in (each.start, each.end)}):
        stop = min(max(offset, position), len(data))
        while stop < len(data) and data[stop] & 0xC0 == 0x80:
            stop += 1
        index += len(data[position:stop].decode("utf-8", "surrogatepass"))
        index_at[offset], position = index, stop
    return [
        replace(each, start=index_at[min(each.start, each.end)], end=index_at[each.end])
        for each in cited
    ]
