"""Makes the history agree with a reply that a plugin changed, made up or loaded from a cache."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from .._errors import PluginError
from .._prepare.pipeline import Pipeline, encode_steps
from .._records.continuation import Continuation
from .._records.messages import Message, Part
from .._records.reply import Reply
from .._records.request import Request


def adopt(
    reply: Reply[Any], request: Request, received: Sequence[Reply[Any]], pipeline: Pipeline
) -> Reply[Any]:
    """Return a reply whose continuation follows the request and says what the reply says.

    `received` holds the replies that the plugin got from the rest of the chain.
    """
    if not isinstance(reply.text, str):
        raise PluginError(f"A reply's text must be a string, not {type(reply.text).__name__}")
    source = next((each for each in received if each.continuation is reply.continuation), None)
    continuation = reply.continuation if source else _rebased(reply, request)
    if continuation and (_says_same(reply, source) if source else _is_whole(reply, pipeline)):
        return replace(reply, continuation=continuation)

    # All the model's own steps are dropped, because its thoughts may repeat the removed text.
    history = continuation or request.continuation
    if continuation:
        asked = continuation.outlines[: continuation.answer_start]
    else:
        asked = history.outlines if history else ()
        asked += encode_steps(
            pipeline.dialect, request.messages, history.pending if history else ()
        )
    parts: list[Part] = [*filter(None, [reply.text]), *reply.media, *reply.tool_calls]
    answer = encode_steps(pipeline.dialect, [Message("assistant", parts)]) if parts else ()
    status = "completed" if reply.status == "requires_action" else reply.status
    return replace(
        reply,
        status="requires_action" if reply.tool_calls else status,
        model=reply.model or request.model,
        steps=[json.loads(step) for step in answer],
        output_json=None,
        _parsed=None,
        continuation=Continuation(
            dialect=request.dialect,
            system_instruction=(continuation or request).system_instruction,
            outlines=asked + answer,
            pending=tuple(deepcopy(reply.tool_calls)),
            attachments=history.attachments if history else {},
            answer_start=len(asked),
        ),
    )


def _says_same(reply: Reply[Any], source: Reply[Any]) -> bool:
    names = ("text", "thoughts", "tool_calls", "media")
    return all(getattr(reply, name) == getattr(source, name) for name in names)


def _is_whole(reply: Reply[Any], pipeline: Pipeline) -> bool:
    """Whether the text and calls of a reply that a plugin loaded still match its steps."""
    text = "".join(message.text for message in pipeline.dialect.transcript(reply.steps))
    return text == reply.text and tuple(reply.tool_calls) == reply.continuation.pending


def _rebased(reply: Reply[Any], request: Request) -> Continuation | None:
    """Return a loaded reply's continuation, if it goes on from the request's own history."""
    loaded, history = reply.continuation, request.continuation
    earlier = history.outlines if history else ()
    added = replace(loaded, outlines=loaded.outlines[len(earlier) :]).steps
    if loaded.dialect != request.dialect or not added:
        return None
    before = loaded.outlines[: len(earlier)]
    if history and before != earlier and loaded.steps[: len(earlier)] != history.steps:
        return None
    return replace(
        loaded,
        outlines=earlier + added,
        attachments=history.attachments if history else {},
        answer_start=len(earlier) + max(len(added) - len(reply.steps), 1),
    )
