"""Passes input and results through the plugins' transforms once, as they enter a turn."""

from collections.abc import Sequence
from dataclasses import replace

from .._prepare.conversation import arrange
from .._prepare.pipeline import Pipeline
from .._records.calls import ToolResult
from .._records.messages import Message
from .._records.request import Request
from .state import OUTCOME_UNKNOWN, CallRecord, TurnState


def admit(
    turn: TurnState,
    template: Request,
    pipeline: Pipeline,
    results: Sequence[ToolResult] = (),
    messages: Sequence[Message] = (),
) -> tuple[TurnState, Request]:
    """Return the turn with the new results and messages in it, and its next request.

    The transforms see the whole request. What entered the turn earlier stays as it is, whatever
    they make of it now. A call that has no result yet gets a null one, and the request is then
    only a draft. New messages may enter only a turn that has no unanswered ones.
    """
    new = {result.call_id: result for result in results}
    answers = [new.get(call.id) or _result_for(call) for call in turn.open_calls]
    said = [Message("tool", answers)] if answers else []
    said += turn.input or messages
    request = pipeline.transform(
        template.replace(
            continuation=turn.continuation if turn.continuation.outlines else None,
            messages=arrange(said, turn.continuation.pending),
        )
    )
    seen, others = _split(request.messages, len(answers))
    turn = turn.with_results({id: seen[id] for id in new}) if new else turn
    if not (turn.waiting_calls or turn.input):
        turn = replace(turn, input=others)
    if not answers:
        return turn, request.replace(messages=turn.input)
    kept = [_result_for(call).named(call.prefix + call.name) for call in turn.open_calls]
    return turn, request.replace(messages=(Message("tool", kept), *turn.input))


def _result_for(call: CallRecord) -> ToolResult:
    if call.result:
        return call.result
    return call.error(OUTCOME_UNKNOWN) if call.state == "started" else ToolResult(call.id, None)


def _split(
    messages: Sequence[Message], count: int
) -> tuple[dict[str, ToolResult], tuple[Message, ...]]:
    """Return the results of the `count` open calls, which come first, and the other messages."""
    results: dict[str, ToolResult] = {}
    position = 0
    while len(results) < count:
        parts = messages[position].parts
        results |= {part.call_id: part for part in parts if isinstance(part, ToolResult)}
        position += 1
    return results, tuple(messages[position:])
