"""Turns that exist only as native steps: imported ones, and those of format version 1."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._dialects.base import Dialect
from .._json import encode_json
from .._plugins.manager import Plugins
from .._records.calls import ToolCall, ToolResult
from .._records.charge import Charge
from .._records.citations import Citation
from .._records.continuation import Continuation
from .._records.messages import Message
from .._records.tools import HostedUse
from .._records.usage import Usage
from .._stores.entries import status_in_version_1
from .._turn.state import CallRecord, Round, TurnState, records_of


def turn_from_steps(
    id: str,
    created: float | None,
    steps: Sequence[dict[str, Any]],
    dialect: Dialect,
    citations: Mapping[int, Sequence[Citation]] | None = None,
) -> TurnState:
    """Return a finished turn. `citations` is keyed by the number of steps up to a reply's end."""
    kept: list[dict[str, Any]] = []
    rounds: list[Round] = []
    calls: list[CallRecord] = []
    asked: list[Message] = []
    position = 0
    for inputs, outputs in _exchanges(steps, dialect):
        position += len(inputs) + len(outputs)
        asked = [message for message in dialect.transcript(inputs) if message.role == "user"]
        results = [part for step in inputs for part in dialect.tool_parts(step)]
        _pair(calls, [part for part in results if isinstance(part, ToolResult)])
        parts = [part for step in outputs for part in dialect.tool_parts(step)]
        # A call that the same reply answers was run by Google.
        answered = {part.call_id for part in parts if isinstance(part, ToolResult)}
        made = [part for part in parts if isinstance(part, ToolCall) and part.id not in answered]
        calls += [
            CallRecord(id=c.id, name=c.name, arguments=c.arguments, prefix=c.prefix) for c in made
        ]
        kept += dialect.mend(inputs)
        start = len(kept)
        kept += dialect.mend(outputs)
        cited = (citations or {}).get(position, ())
        rounds.append(Round(start=start, end=len(kept), call_count=len(made), citations=cited))
    return TurnState(
        id=id,
        created=created,
        status="completed",
        continuation=Continuation(dialect.name, None, outlines=tuple(map(encode_json, kept))),
        last_input=tuple(asked),
        rounds=tuple(rounds),
        calls=tuple(calls),
        result_order=tuple(index for index, call in enumerate(calls) if call.result),
    )


def turn_from_version_1(lines: Sequence[bytes], position: int, plugins: Plugins) -> TurnState:
    notes = json.loads(lines[0])
    turn = turn_from_steps(
        id=f"{position:08x}{zlib.crc32(b''.join(lines[1:2])):08x}",
        created=None,
        steps=[json.loads(line) for line in lines[1:]],
        dialect=plugins.dialect(notes["dialect"]),
        citations={end: [Citation(**each) for each in cited] for end, cited in notes["citations"]},
    )
    continuation = replace(
        turn.continuation,
        pending=tuple(ToolCall(**call) for call in notes["pending"]),
        held=tuple(notes["held"]),
    )
    open_calls = tuple(
        replace(call, state="started") if call.id in notes.get("started", ()) else call
        for call in records_of(continuation)
    )
    closed_calls = tuple(call for call in turn.calls if call.result)
    charge = Charge(
        model="",
        usage=Usage.sum(Usage(**usage) for usage in notes["usage"]),
        hosted=[HostedUse(**use) for use in notes["hosted"]],
    )
    status: Any = status_in_version_1(notes)
    return replace(
        turn,
        status=status,
        continuation=continuation,
        calls=closed_calls + open_calls,
        result_order=tuple(range(len(closed_calls))),
        charges=(charge,),
        instruction=notes["instruction"],
    )


def _exchanges(
    steps: Sequence[dict[str, Any]], dialect: Dialect
) -> list[tuple[list[dict[str, Any]], list[dict[str, Any]]]]:
    """Group steps into pairs of an input and the reply to it."""
    pairs: list[tuple[list[dict[str, Any]], list[dict[str, Any]]]] = [([], [])]
    for step in steps:
        is_input = any(isinstance(part, ToolResult) for part in dialect.tool_parts(step)) or any(
            message.role == "user" for message in dialect.transcript([step])
        )
        if is_input and pairs[-1][1]:
            pairs.append(([], []))
        pairs[-1][0 if is_input else 1].append(step)
    return pairs


def _pair(calls: list[CallRecord], results: Sequence[ToolResult]) -> None:
    """Give each result to its call. Where the service gave no ids, they pair by order."""
    waiting = {call.id: index for index, call in enumerate(calls) if not call.result}
    for result in results:
        if waiting:
            index = waiting.pop(
                result.call_id if result.call_id in waiting else next(iter(waiting))
            )
            result = replace(result, call_id=calls[index].id)
            calls[index] = replace(calls[index], state="done", result=result)
