"""Keeps a character whole when a stream splits its surrogate pair over two events."""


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
            pair = (self.flush() + piece[0]).encode("utf-16-le", "surrogatepass")
            piece = pair.decode("utf-16-le", "surrogatepass") + piece[1:]
        if piece and "\ud800" <= piece[-1] <= "\udbff":
            piece, self.held = piece[:-1], piece[-1]
        return piece

    def flush(self) -> str:
        """Return the held half, or an empty string. Call this when the text has ended."""
        held, self.held = self.held, ""
        return held
