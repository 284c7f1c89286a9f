"""Builds the caller's `Reply` from what the dialect decoded."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from .._dialects.base import Dialect, Outcome
from .._errors import InteractionsError, PluginError, ProtocolError
from .._json import encode_json
from .._plugins.manager import Plugins
from .._prepare.pipeline import Pipeline, encode_steps
from .._records.attachments import Attachment
from .._records.calls import ToolCall
from .._records.continuation import Continuation
from .._records.messages import Message
from .._records.reply import AudioDelta, Event, Reply, TextDelta, ThoughtDelta
from .._records.request import Request
from .._records.tools import HostedTool, HostedUse
from .._records.usage import Usage
from .._records.wire import WireRequest


def build_reply(
    request: Request,
    wire: WireRequest,
    outcomes: Sequence[Outcome],
    usage: Usage | None,
    pipeline: Pipeline,
) -> tuple[Reply[Any], str]:
    """Return the reply, and its text since the last use of a hosted tool."""
    dialect, last = pipeline.dialect, outcomes[-1]
    content = dialect.read(outcomes)
    try:
        if last.status == "requires_action" and not content.tool_calls:
            raise ProtocolError("The reply requires action, but holds no call to answer")
        hosted = tidy_uses(content.hosted, request, pipeline)
    except InteractionsError as error:
        error.partial_text = content.text
        raise
    history = request.continuation
    earlier, attachments = (history.outlines, history.attachments) if history else ((), {})
    asked, huge_files = _input_steps(request, wire, dialect)
    answered = tuple(map(encode_json, dialect.mend(content.replay)))
    reply: Reply[Any] = Reply(
        status="requires_action" if content.tool_calls else last.status,
        text=content.text,
        thoughts=content.thoughts,
        tool_calls=content.tool_calls,
        hosted=hosted,
        citations=content.citations,
        media=content.media,
        model=last.model or request.model,
        usage=usage,
        steps=content.steps,
        continuation=Continuation(
            dialect=request.dialect,
            system_instruction=request.system_instruction,
            # A call that is never continued need not copy its files into their steps.
            outlines=lambda: earlier + asked() + answered,
            pending=tuple(deepcopy(content.tool_calls)) if content.tool_calls else (),
            attachments={**attachments, **huge_files} if huge_files else attachments,
            answer_start=len(earlier) + len(wire.encoded_steps),
        ),
        service_tier=last.service_tier or request.settings.get("service_tier"),
    )
    return reply, content.last_text


def _input_steps(
    request: Request, wire: WireRequest, dialect: Dialect
) -> tuple[Callable[[], tuple[bytes, ...]], dict[str, Attachment]]:
    """Return a function that gives the new input's outlines, and the attachments in those.

    A linked file has its bytes in them, unless it is too large to go inline.
    """
    if not request.links:
        steps = wire.encoded_steps
        return lambda: tuple([step.data for step in steps]), {}
    from .._prepare.linking import set_aside_huge_files  # Most programs never link a file.
    from .._records.stand_ins import with_references

    pending = request.continuation.pending if request.continuation else ()
    said, huge_files = set_aside_huge_files(request.messages)
    messages = [  # The caller may change a call's arguments before the function is called.
        Message(each.role, [deepcopy(x) if isinstance(x, ToolCall) else x for x in each.parts])
        for each in said
    ]

    def outlines() -> tuple[bytes, ...]:
        steps = encode_steps(dialect, messages, pending)
        return tuple([with_references(step, huge_files) for step in steps])

    return outlines, huge_files


def as_deltas(reply: Reply[Any]) -> Iterator[Event]:
    """Yield the events of a reply that arrived whole."""
    yield from map(ThoughtDelta, reply.thoughts)
    if reply.text:
        yield TextDelta(reply.text)
    yield from AudioDelta.from_media(reply.media)


def tidy_uses(uses: list[HostedUse], request: Request, pipeline: Pipeline) -> list[HostedUse]:
    """Return the uses of hosted tools, each in the form that its tool's reader gives it."""
    if uses:
        tools = [tool for tool in request.tools if isinstance(tool, HostedTool)]
        declarations = [tool.declarations.get(request.dialect, {}) for tool in tools]
        uses = [pipeline.dialect.attribute_use(use, declarations) for use in uses]
    return [_tidy_use(use, request, pipeline.plugins) for use in uses]


def _tidy_use(use: HostedUse, request: Request, plugins: Plugins) -> HostedUse:
    for tool in (*request.tools, *plugins.hosted_tools.values()):
        reader = tool.readers.get(request.dialect) if isinstance(tool, HostedTool) else None
        if reader and (tidied := reader(use)) is not None:
            try:
                if not isinstance(tidied, HostedUse):
                    raise TypeError(f"it returned a {type(tidied).__name__}")
                # A use that is not JSON could not be saved.
                encode_json([tidied.arguments, tidied.result])
            except (TypeError, ValueError) as error:
                raise PluginError(
                    f"The reader of {tool.name!r} must return a HostedUse of JSON values: {error}"
                ) from None
            return tidied
    return use
