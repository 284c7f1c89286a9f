"""Keeps a character whole when a stream splits its surrogate pair over two events."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any


def join_pairs(text: str) -> str:
    """Return `text` with each surrogate pair as one character."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


class SurrogateJoiner:
    """Passes the pieces of one text through, and holds back a piece's trailing high surrogate.

    JSON spells a character such as an emoji as two escapes. Python decodes each half alone
    to a lone surrogate, which can be neither printed nor sent back.
    """

    __slots__ = ("held",)

    def __init__(self) -> None:
        self.held = ""

    def join(self, piece: str) -> str:
        """Return the held half, if any, and `piece`, without a half character at the end."""
        if self.held and piece:
            piece = join_pairs(self.flush() + piece[0]) + piece[1:]
        if piece and "\ud800" <= piece[-1] <= "\udbff":
            piece, self.held = piece[:-1], piece[-1]
        return piece

    def flush(self) -> str:
        """Return the held half, or an empty string. Call this when the text has ended."""
        held, self.held = self.held, ""
        return held

    @classmethod
    def join_blocks(cls, blocks: Iterable[dict[str, Any]]) -> None:
        """Move half a character from the end of a block's `text` to its other half in the next.

        The `blocks` hold one text in order, and are changed in place.
        """
        for first, second in pairwise(block for block in blocks if block["text"]):
            if "\udc00" <= second["text"][0] <= "\udfff":
                joiner = cls()
                first["text"] = joiner.join(first["text"])
                second["text"] = joiner.join(second["text"]) + joiner.flush()
