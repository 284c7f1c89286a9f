"""Sources of an answer, and where in its text they apply."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Citation:
    """A source for `reply.text[start:end]`."""

    url: str | None
    title: str | None
    start: int
    end: int


def locate_citations(text: str, cited: Iterable[Citation], shift: int = 0) -> list[Citation]:
    """Turn offsets in the UTF-8 bytes of `text` into string indices, and add `shift`.

    An offset outside the text moves to its edge, and one inside a character to that one's end.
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
        Citation(each.url, each.title, index_at[min(each.start, each.end)], index_at[each.end])
        for each in cited
    ]
