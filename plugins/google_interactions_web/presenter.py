"""Turns and calls as JSON data, with only what the browser may see."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args
from urllib.parse import urlencode

from google_interactions import (
    CallRecord,
    Chat,
    Media,
    Reply,
    RequestError,
    Text,
    ToolCall,
    ToolResult,
    Turn,
)

from .files import data_url, files_of
from .messages import message_data

Private: TypeAlias = Literal["thoughts", "arguments", "results"]


@dataclass(frozen=True, kw_only=True)
class Presenter:
    """Builds the data for both protocols, so that they hide the same things."""

    reveal: Collection[Private] = ()
    browser_tools: Collection[str] = ()
    file_url: str | None = None
    chat: Chat[Any] | None = None

    def __post_init__(self) -> None:
        if not set(self.reveal) <= set(get_args(Private)):
            raise RequestError(
                f"reveal takes a list of any of {get_args(Private)}, not {self.reveal!r}"
            )
        if isinstance(self.browser_tools, str):
            raise RequestError("browser_tools takes a list of the functions' names")

    def call(self, call: ToolCall | CallRecord) -> dict[str, Any]:
        is_shown = "arguments" in self.reveal or call.name in self.browser_tools
        private = {"arguments": call.arguments} if is_shown else {}
        return {"id": call.id, "name": call.name, **private}

    def result(self, result: ToolResult) -> dict[str, Any]:
        is_shown = "results" in self.reveal or result.name in self.browser_tools
        private = {"result": _text_or_object(result)} if is_shown else {}
        return {"id": result.call_id, "name": result.name, "is_error": result.is_error, **private}

    def turn(self, turn: Turn, *, is_last: bool = True) -> dict[str, Any]:
        return {
            "id": turn.id,
            "status": turn.status,
            "created": turn.created and turn.created.isoformat(),
            "messages": self.messages(turn),
            **({"thoughts": turn.thoughts} if "thoughts" in self.reveal else {}),
            "calls": [
                (self.result(call.result) if call.result else {})
                | self.call(call)
                | {"state": call.state}
                for call in turn.calls
            ],
            "pending": [
                self.call(call) | {"needs_approval": call.held and call.decision is None}
                for call in (pending_calls(turn) if is_last else [])
            ],
        }

    def messages(self, turn: Turn) -> list[dict[str, Any]]:
        positions = (index for index, media in enumerate(files_of(turn)) if media.uri is None)

        def url_for(media: Media) -> str:
            if self.file_url is None:
                return data_url(media)
            query = urlencode({"turn": turn.id, "index": next(positions)})
            return f"{self.file_url}{'&' if '?' in self.file_url else '?'}{query}"

        return [message_data(message, url_for=url_for) for message in turn.messages]

    def ending(self, reply: Reply[Any], turn: Turn | None) -> dict[str, Any]:
        """Return the fields of the last message, the status and the pending calls."""
        if turn is None:
            held = reply.continuation.held
            pending = [self.call(c) | {"needs_approval": c.id in held} for c in reply.tool_calls]
            return {"status": reply.status, **message_data(reply), "pending": pending}
        data = self.turn(turn)
        message = message_data(reply, url_for=lambda _: "")
        if reply.media:  # The files are in the store, so the browser fetches them from there.
            message["files"] = data["messages"][-1]["files"]
        return {"status": reply.status, **message, "pending": data["pending"], "turn": data}


def pending_calls(turn: Turn) -> list[CallRecord]:
    """Return the calls of a chat's last turn that wait for the app."""
    if turn.status not in ("paused", "interrupted"):
        return []
    waiting = [call for call in turn.calls if call.state == "waiting"]
    return [call for call in waiting if turn.status == "paused" or call.held]


def visible_turns(chat: Chat[Any], last: int | None) -> list[Turn]:
    """Leave out the turns that are being regenerated or edited."""
    turns = chat.turns(last)
    if turns and turns[-1].status in ("running", "paused"):
        del turns[-1 - turns[-1].replaces : -1]
    return turns


def find_turn(chat: Chat[Any], id: str) -> Turn | None:
    """Return the latest turn that has this id, or whose input has it."""
    for last in (2, 50, None):  # It is usually among the latest, so a long chat is not read whole.
        turns = chat.turns(last)
        found = next((turn for turn in reversed(turns) if id in (turn.id, turn.input_id)), None)
        if found or last is None or len(turns) < last:
            break
    return found


def _text_or_object(result: ToolResult) -> object:
    if isinstance(result.value, dict):
        return result.value
    return "".join(part.text for part in result.value if isinstance(part, Text))
