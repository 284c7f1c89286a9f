"""Turns a call's input into messages that the service will accept after the history."""

from collections.abc import Iterable, Sequence

from .._errors import PendingCallsError, RequestError
from .._json import copy_json
from .._records.calls import ToolCall, ToolResult
from .._records.media import Media
from .._records.messages import ChatInput, Message
from .._records.text import Text, as_content


def as_messages(given: object) -> Sequence[Message]:
    if isinstance(given, ChatInput):
        messages = given.messages
    elif isinstance(given, (list, tuple)) and any(isinstance(item, Message) for item in given):
        messages = given
    else:
        return [given if isinstance(given, Message) else Message("user", given)]  # type: ignore[arg-type]
    if not isinstance(messages, list | tuple) or not all(isinstance(m, Message) for m in messages):
        raise RequestError("Give a list of Message objects, or a list of parts, but not a mixture")
    return messages


def arrange(
    messages: Iterable[Message], pending: Iterable[ToolCall], *, is_history: bool = False
) -> tuple[Message, ...]:
    """Check the order of messages, and move results to `tool` messages under their calls' names."""
    waiting = {call.id: call for call in pending}
    answered: set[str] = set()
    arranged = []
    for message in messages:
        if message.role == "system":
            raise RequestError("A request's system text belongs in system_instruction")
        results = [part for part in message.parts if isinstance(part, ToolResult)]
        if results:
            arranged.append(Message("tool", [_answer(each, waiting, answered) for each in results]))
            rest = [part for part in message.parts if not isinstance(part, ToolResult)]
            message = Message("user", rest)
        if message.role == "assistant":
            sent = [as_content(x) if isinstance(x, Media) else x for x in message.parts]
            message = Message("assistant", sent)
        if not message.parts:
            continue
        if all(isinstance(part, Text) and not part.text for part in message.parts):
            raise RequestError(f"A {message.role} message is empty")
        if not (message.role == "assistant" and arranged and arranged[-1].role == "assistant"):
            refuse_unanswered(waiting.values())
        for part in message.parts:
            if isinstance(part, ToolCall):
                _check_call(part, waiting)
                waiting[part.id] = part
        arranged.append(message)
    refuse_unanswered(waiting.values())
    if not arranged:
        raise RequestError("The input is empty")
    if arranged[-1].role == "assistant" and not is_history:
        raise RequestError("The input may not end with an assistant message: there is no prefill")
    return tuple(arranged)


def split_results(
    messages: Sequence[Message], pending_count: int
) -> tuple[list[ToolResult], list[Message]]:
    """Return the results at the start of an input, which answer pending calls, and the rest."""
    results: list[ToolResult] = []
    rest = [message for message in messages if message.role != "system" and message.parts]
    while rest and pending_count and any(isinstance(part, ToolResult) for part in rest[0].parts):
        parts = rest.pop(0).parts
        results += [part for part in parts if isinstance(part, ToolResult)]
        if others := [part for part in parts if not isinstance(part, ToolResult)]:
            return results, [Message("user", others), *rest]
    return results, rest


def check_alone(messages: Sequence[Message]) -> None:
    """Raise for input that no history could make valid."""
    results, rest = split_results(messages, 1)
    name_results(
        results, [ToolCall(id=each.call_id, name=each.name or "", arguments={}) for each in results]
    )
    if rest or (messages and not results and any(message.parts for message in messages)):
        arrange(rest, ())


def name_results(results: Iterable[ToolResult], pending: Iterable[ToolCall]) -> list[ToolResult]:
    """Check results that may answer only some of the calls."""
    waiting, answered = {call.id: call for call in pending}, set[str]()
    return [_answer(result, waiting, answered) for result in results]


def refuse_unanswered(calls: Iterable[ToolCall]) -> None:
    if names := ", ".join([f"{call.id!r} ({call.name})" for call in calls]):
        raise PendingCallsError(
            f"Unanswered calls: {names}. Each needs a ToolResult before other input"
        )


def _check_call(call: ToolCall, waiting: dict[str, ToolCall]) -> None:
    if call.id in waiting:
        raise RequestError(f"Two calls share the id {call.id!r}")
    if not isinstance(copy_json(call.arguments, f"The arguments of call {call.id!r}"), dict):
        raise RequestError(f"The arguments of call {call.id!r} must be a dict")


def _answer(result: ToolResult, waiting: dict[str, ToolCall], answered: set[str]) -> ToolResult:
    call = waiting.pop(result.call_id, None)
    if call is None and result.call_id in answered:
        raise RequestError(f"Call {result.call_id!r} has a second result")
    if call is None:
        raise RequestError(
            f"There is a result for {result.call_id!r}, but no call with that id awaits one. "
            "Is continuation= that of the reply which made the call?"
        )
    answered.add(call.id)
    name = call.prefix + call.name
    if result.name not in (None, call.name, name):
        raise RequestError(
            f"Call {call.id!r} is to {call.name!r}, but its result names {result.name!r}"
        )
    return result if result.name == name else result.named(name)
