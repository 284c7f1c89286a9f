"""A call before it is encoded."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from .._json import Encoded, with_commas
from .attachments import fill_in_pieces
from .calls import ToolCall, ToolResult
from .continuation import Continuation
from .json_values import map_json
from .media import Media
from .messages import Message, Part
from .text import Text
from .tools import Function, HostedTool, TypeSchema

if TYPE_CHECKING:
    from .links import Link


@dataclass(frozen=True)
class Request:
    """What the caller asked for, with the defaults applied, before a dialect encodes it."""

    model: str
    dialect: str
    messages: tuple[Message, ...] = field(repr=False)
    """The new input. System messages are in `system_instruction`, and results have role `tool`."""
    system_instruction: str | None = field(default=None, repr=False)
    continuation: Continuation | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The generation options that are set, such as `temperature` and `thinking_level`."""
    tools: tuple[Function | HostedTool, ...] = field(default=(), repr=False)
    tool_choice: str | tuple[str, ...] | None = None
    output: TypeSchema | None = field(default=None, repr=False)
    stream: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False)
    context: Any = field(default=None, repr=False)
    """The caller's own value for hooks. Never sent, hashed or saved."""
    continuation_token: str | None = field(default=None, repr=False)
    """Set on the follow-up to a reply that the service stopped midway."""
    validate: Callable[[Any], object] | None = field(default=None, repr=False)
    """The caller's check on the output."""
    reasks: int = 0
    links: Sequence["Link"] = field(default=(), repr=False)
    """The inline files that go as URIs. The reply's continuation still has their bytes."""

    def replace(self, **changes: Any) -> Self:
        """Return a copy with `changes` applied to its fields."""
        return dataclasses.replace(self, **changes)

    def map_text(self, change: Callable[[str], str]) -> Self:
        """Return a copy with `change` applied to the system instruction and all input but files."""
        instruction = self.system_instruction
        return self.replace(
            system_instruction=None if instruction is None else change(instruction),
            messages=tuple(
                Message(message.role, [_map_part(part, change) for part in message.parts])
                for message in self.messages
            ),
        )

    def media(self) -> Iterator[Media]:
        """Yield the files in the new input, those in tool results included."""
        for message in self.messages:
            for part in message.parts:
                if isinstance(part, Media):
                    yield part
                elif isinstance(part, ToolResult):
                    yield from (item for item in part.value if isinstance(item, Media))

    @cached_property
    def history(self) -> tuple[Encoded, ...]:
        """The continuation's steps as one span, to put before the new ones. Empty without any."""
        if not (self.continuation and self.continuation.outlines):
            return ()
        pieces = with_commas(self.continuation.outlines)
        if attachments := self.continuation.attachments:
            pieces = [each for piece in pieces for each in fill_in_pieces(piece, attachments)]
        return (Encoded(*pieces),)

    @cached_property
    def spans(self) -> tuple[Encoded, ...]:
        """All that is encoded already, for `skim_json`: history, files, then schemas."""
        schemas = [tool.schema for tool in self.tools if isinstance(tool, Function)]
        return (
            *self.history,
            *[media.encoded for media in self.media() if media.data],
            *[schema.encoded for schema in (*schemas, self.output) if schema],
        )


def _map_part(part: Text | Media | ToolCall | ToolResult, change: Callable[[str], str]) -> Part:
    if isinstance(part, ToolCall):
        return dataclasses.replace(part, arguments=map_json(part.arguments, change))
    return part if isinstance(part, Media) else part.map_text(change)
