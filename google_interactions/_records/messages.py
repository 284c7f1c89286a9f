"""Messages, and the forms that a call's input can take."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, TypeAlias

from .._errors import RequestError
from .calls import ToolCall, ToolResult
from .citations import Citation
from .media import Media
from .media_sources import quoted
from .text import Text, as_content
from .tools import HostedUse

Role = Literal["system", "user", "assistant", "tool"]
Part: TypeAlias = str | Text | Media | ToolCall | ToolResult

_PARTS_BY_ROLE: dict[str, tuple[type, ...]] = {
    "system": (Text,),
    "user": (Text, Media, ToolResult),
    "assistant": (Text, Media, ToolCall),
    "tool": (ToolResult,),
}


@dataclass(frozen=True)
class Message:
    """One message in a conversation: a role, and its text, files, calls or results."""

    role: Role
    content: Part | Sequence[Part]
    _: KW_ONLY
    citations: tuple[Citation, ...] = field(default=(), repr=False)
    """In `chat.messages`, the sources of `text`. Never sent."""
    hosted: tuple[HostedUse, ...] = field(default=(), repr=False)
    """In `chat.messages`, the hosted tools behind this answer. Never sent."""
    parts: tuple[Text | Media | ToolCall | ToolResult, ...] = field(
        init=False, repr=False, compare=False
    )
    """`content` as a tuple, with strings, and text files that are not a model's, as `Text`."""

    def __post_init__(self) -> None:
        allowed = _PARTS_BY_ROLE.get(self.role) if isinstance(self.role, str) else None
        if allowed is None:
            raise RequestError(f"Unknown role {quoted(self.role)}: use {', '.join(_PARTS_BY_ROLE)}")
        given = self.content if isinstance(self.content, (list, tuple)) else (self.content,)
        parts = tuple([self._as_part(part) for part in given])
        for part in parts:
            if not isinstance(part, allowed):
                raise RequestError(f"A {self.role} message cannot hold {type(part).__name__}")
        object.__setattr__(self, "parts", parts)

    def _as_part(self, part: object) -> Text | Media | ToolCall | ToolResult:
        if isinstance(part, (ToolCall, ToolResult)):
            return part
        # A model's own output is kept as it is, without the checks on input.
        if self.role == "assistant":
            if isinstance(part, Media):
                return part
            if isinstance(part, str):
                part = part.encode(errors="replace").decode()
        return as_content(part)

    @property
    def text(self) -> str:
        """The text parts, joined."""
        return "".join(part.text for part in self.parts if isinstance(part, Text))


@dataclass(frozen=True)
class ChatInput:
    """Several messages as one call's input."""

    messages: Sequence[Message]


Input: TypeAlias = Part | Message | Sequence[Part | Message] | ChatInput
