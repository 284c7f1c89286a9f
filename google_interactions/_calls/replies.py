"""From what the dialect decoded to the `Reply` that the caller gets."""

import dataclasses
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from .._dialects.base import Content, Dialect, Outcome
from .._errors import InteractionsError, OutputError, PluginError, ProtocolError, ToolChoiceError
from .._json import decode_json, encode_json
from .._plugins.manager import Plugins
from .._records.continuation import Continuation
from .._records.reply import Reply, Status
from .._records.request import Request
from .._records.tools import HostedTool, HostedUse, TypeSchema
from .._records.usage import Usage
from .._records.wire import WireRequest


def build_reply(
    request: Request,
    wire: WireRequest,
    outcomes: Sequence[Outcome],
    usage: Usage | None,
    dialect: Dialect,
    plugins: Plugins,
) -> tuple[Reply[Any], Content]:
    content, last = dialect.read(outcomes), outcomes[-1]
    try:
        if last.status == "requires_action" and not content.tool_calls:
            raise ProtocolError("The reply requires action, but holds no call to answer")
        hosted = [_tidy(use, request, plugins) for use in content.hosted]
    except InteractionsError as error:
        error.partial_text = content.text
        raise
    status: Status = "requires_action" if content.tool_calls else last.status
    earlier = request.continuation.steps if request.continuation else ()
    continuation = Continuation(
        request.dialect,
        request.system_instruction,
        earlier + (*wire.steps, *map(encode_json, content.replay)),
        tuple(deepcopy(content.tool_calls)) if content.tool_calls else (),
    )
    reply: Reply[Any] = Reply(
        status,
        content.text,
        content.thoughts,
        content.tool_calls,
        hosted,
        content.citations,
        content.media,
        last.model or request.model,
        usage,
        content.steps,
        continuation,
        last.service_tier,
    )
    return reply, content


def hold_to_request(reply: Reply[Any], content: Content, request: Request) -> Reply[Any]:
    """Check a final reply against what was asked for, and load its structured output."""
    try:
        _check_choice(reply, request.tool_choice)
        if request.output is None or reply.status == "requires_action":
            return reply
        if reply.status == "incomplete":
            raise OutputError("The structured output was cut short: raise max_output_tokens")
        return with_output(reply, _json_text(content), request.output)
    except InteractionsError as error:
        error.reply, error.partial_text = reply, reply.text
        raise


def with_output(reply: Reply[Any], text: str, schema: TypeSchema) -> Reply[Any]:
    try:
        parsed = schema.load(decode_json(text))
    except (ProtocolError, ValueError, RecursionError) as cause:
        error = OutputError(f"The structured output does not fit its schema: {cause}")
    else:
        return dataclasses.replace(reply, output_json=text, _parsed=parsed)
    error.reply = reply
    raise error


def join_rounds(rounds: Sequence[Reply[Any]]) -> Reply[Any]:
    """Return the last reply, with the usage, steps and hosted uses of them all."""
    if len(rounds) == 1:
        return rounds[0]
    return dataclasses.replace(
        rounds[-1],
        usage=Usage.sum(reply.usage for reply in rounds),
        steps=[step for reply in rounds for step in reply.steps],
        hosted=[use for reply in rounds for use in reply.hosted],
    )


def _json_text(content: Content) -> str:
    if content.last_text != content.text:
        try:
            decode_json(content.text)
        except ProtocolError:
            return content.last_text
    return content.text


def _check_choice(reply: Reply[Any], choice: str | Sequence[str] | None) -> None:
    for call in reply.tool_calls:
        if choice == "none" or (isinstance(choice, list | tuple) and call.name not in choice):
            raise ToolChoiceError(f"The model called {call.name!r} despite tool_choice={choice!r}")


def _tidy(use: HostedUse, request: Request, plugins: Plugins) -> HostedUse:
    for tool in (*request.tools, *plugins.hosted_tools.values()):
        reader = tool.readers.get(request.dialect) if isinstance(tool, HostedTool) else None
        if reader and (tidied := reader(use)) is not None:
            try:
                if not isinstance(tidied, HostedUse):
                    raise TypeError(f"it returned a {type(tidied).__name__}")
                encode_json([tidied.arguments, tidied.result])  # Or it could not be saved.
            except (TypeError, ValueError) as error:
                raise PluginError(
                    f"The reader of {tool.name!r} must return a HostedUse of JSON values: {error}"
                ) from None
            return tidied
    return use
