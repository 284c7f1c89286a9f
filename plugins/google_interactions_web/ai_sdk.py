"""The UI message stream of Vercel's AI SDK, which `useChat` reads."""

from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any

from google_interactions import (
    Chat,
    Event,
    Reask,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    Turn,
)

from .ai_sdk_messages import (
    extra_parts,
    metadata_of,
    outcome,
    read_submission,
    tool_input,
    ui_messages,
    undecided_ids,
)
from .errors import VisitorError
from .http import WebRequest, json_line
from .presenter import Presenter
from .protocol import Protocol
from .submission import Limits, Submission, read_json

_FINISH_REASONS = {"completed": "stop", "incomplete": "length", "requires_action": "tool-calls"}
_END = "data: [DONE]\n\n"

Chunks = Iterator[dict[str, Any]]


class AISDKProtocol(Protocol):
    """A *step* is one reply with its calls' results. A *block* is a run of text or reasoning."""

    headers = MappingProxyType({"x-vercel-ai-ui-message-stream": "v1"})

    def __init__(self, presenter: Presenter) -> None:
        super().__init__(presenter)
        self._block: str | None = None
        self._block_count = 0
        self._is_in_step = self._has_results = False

    def read(self, request: WebRequest, chat: Chat[Any], limits: Limits) -> Submission:
        return read_submission(read_json(request), chat, limits, self.presenter.browser_tools)

    def history(self, turns: Sequence[Turn]) -> object:
        running = turns[-1].id if turns and turns[-1].status == "running" else None
        return {"messages": list(ui_messages(turns, self.presenter)), "running": running}

    def start(self, turn_id: str | None, event_id: str | None) -> str:
        return _frames([{"type": "start"} | ({"messageId": turn_id} if turn_id else {})])

    def event(self, event: Event, event_id: str | None) -> str:
        return _frames(list(self._chunks(event)))

    def waiting(self, reason: str | None) -> str:
        return _frames([{"type": "data-waiting", "data": {"reason": reason}, "transient": True}])

    def partial(self, value: object) -> str:
        return _frames([{"type": "data-output", "id": "output", "data": value}])

    def done(self, ending: dict[str, Any]) -> str:
        chunks = list(self._end_block())
        if "output" in ending:  # With partial=True, the calls have not been sent as events.
            chunks += [self._call_chunk(call) for call in ending["pending"]]
            if ending["output"] is not None:
                chunks.append({"type": "data-output", "id": "output", "data": ending["output"]})
        turn = ending.get("turn")
        answers = [m for m in turn["messages"] if m["role"] == "assistant"] if turn else [ending]
        if ending["status"] != "requires_action":  # A paused message is continued, and ends later.
            chunks += extra_parts(answers)
        for id in undecided_ids(ending["pending"], self.presenter):
            chunks.append({"type": "tool-approval-request", "approvalId": id, "toolCallId": id})
        status = "paused" if ending["status"] == "requires_action" else ending["status"]
        finish = {
            "type": "finish",
            "finishReason": _FINISH_REASONS.get(ending["status"], "other"),
            "messageMetadata": metadata_of(status, answers),
        }
        return _frames([*chunks, *self._end_step(), finish]) + _END

    def error(self, error: VisitorError) -> str:
        metadata = {"type": "message-metadata", "messageMetadata": {"error": error.as_dict()}}
        failure = {"type": "error", "errorText": error.message}
        return _frames([*self._end_block(), metadata, failure]) + _END

    def _chunks(self, event: Event) -> Chunks:
        match event:
            case TextDelta():
                yield from self._delta("text", event.text)
            case ThoughtDelta() if "thoughts" in self.presenter.reveal:
                yield from self._delta("reasoning", event.text)
            case ToolCall():
                yield from self._enter_step()
                yield from self._end_block()
                yield self._call_chunk(self.presenter.call(event))
            case ToolResult():
                self._has_results = True
                yield self._result_chunk(event)
            case Reask() if self._is_in_step and not self._has_results:
                yield from self._end_block()
                yield {"type": "reset-step"}

    def _delta(self, kind: str, text: str) -> Chunks:
        yield from self._enter_step()
        if self._block != kind:
            yield from self._end_block()
            self._block, self._block_count = kind, self._block_count + 1
            yield {"type": f"{kind}-start", "id": str(self._block_count)}
        yield {"type": f"{kind}-delta", "id": str(self._block_count), "delta": text}

    def _call_chunk(self, call: dict[str, Any]) -> dict[str, Any]:
        named = {"type": "tool-input-available", "toolName": call["name"]}
        return named | tool_input(call, self.presenter)

    def _result_chunk(self, result: ToolResult) -> dict[str, Any]:
        chat = self.presenter.chat
        calls = (
            [c for turn in chat.turns(1) for c in turn.calls] if chat and result.is_error else []
        )
        is_denied = any(call.id == result.call_id and call.decision is False for call in calls)
        state, fields = outcome(result, self.presenter, is_denied=is_denied)
        return {"type": f"tool-{state}", "toolCallId": result.call_id, **fields}

    def _enter_step(self) -> Chunks:
        if self._has_results:
            yield from self._end_step()
        if not self._is_in_step:
            self._is_in_step = True
            yield {"type": "start-step"}

    def _end_step(self) -> Chunks:
        yield from self._end_block()
        if self._is_in_step:
            yield {"type": "finish-step"}
        self._is_in_step = self._has_results = False

    def _end_block(self) -> Chunks:
        if self._block:
            yield {"type": f"{self._block}-end", "id": str(self._block_count)}
        self._block = None


def _frames(chunks: Sequence[object]) -> str:
    return "".join(f"data: {json_line(chunk)}\n\n" for chunk in chunks)
