"""What a visitor posts to a chat, and the turn that it starts."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from google_interactions import Chat, Media, Message, Text, ToolResult, TurnStream

from .errors import VisitorError
from .http import WebRequest
from .presenter import find_turn


def bad_request(message: str) -> VisitorError:
    return VisitorError("bad_request", message)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that one message may hold."""

    max_characters: int = 100_000
    max_files: int = 10
    max_file_bytes: int = 20_000_000

    @property
    def max_body_bytes(self) -> int:
        """The largest request. It allows for escapes and a copy of the history."""
        return 4 * self.max_file_bytes + 12 * self.max_characters + 10_000_000

    def check_request(self, request: WebRequest) -> None:
        """Refuse a huge body unread, or as it is read if it does not state its length."""
        length = request.headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > self.max_body_bytes):
            raise VisitorError("too_long", "The request is too large.")
        request.limit_body(self.max_body_bytes)

    def check_file_count(self, count: int) -> None:
        if count > self.max_files:
            raise VisitorError("too_long", f"A message may have at most {self.max_files} files.")

    def message(self, text: str, files: Sequence[tuple[str, Media]]) -> Message | None:
        """Return the message with this text and these named files, or None if it is empty."""
        self._check_length(text)
        if sum(media.size for _, media in files) > self.max_file_bytes:
            megabytes = f"{self.max_file_bytes / 1e6:g} MB"
            raise VisitorError("too_long", f"A message's files may have {megabytes} in all.")
        parts: list[str | Media] = [text] if text.strip() else []
        for name, media in files:
            content = media.as_text()
            parts.append(
                media if content is None else f"\n\nAttached file {name[:200]}:\n{content}"
            )
        return Message("user", parts) if parts else None

    def result(self, call_id: str, value: object, *, is_error: bool = False) -> ToolResult:
        """Return what a function in the browser gave."""
        result = ToolResult(call_id, value, is_error=is_error)
        self._check_length("".join(part.text for part in result.value if isinstance(part, Text)))
        return result

    def _check_length(self, text: str) -> None:
        if len(text) > self.max_characters:
            most = f"{self.max_characters:,}"
            raise VisitorError("too_long", f"A message may have at most {most} characters.")


@dataclass(frozen=True, kw_only=True)
class Submission:
    """A new message, a replacement, answers to pending calls, or a request to resume."""

    message: Message | None = None
    input_id: str | None = None
    replace: str | None = None
    decisions: Mapping[str, bool] = field(default_factory=dict)
    results: Sequence[ToolResult] = ()
    resume: bool = False

    def start(
        self,
        chat: Chat[Any],
        browser_tools: Collection[str],
        launch: Callable[[str], object] | None,
    ) -> TurnStream[Any]:
        goes_on = self.decisions or self.results or self.resume
        if bool(goes_on) == bool(self.message or self.replace):
            raise bad_request(
                "Send a message or go on with the last turn, but not both."
                if goes_on
                else "The message is empty."
            )
        if goes_on:
            self._check_still_open(chat, browser_tools)
            return chat.start(list(self.results), decisions=self.decisions, launch=launch)
        replaced = find_turn(chat, self.replace) if self.replace else None
        if self.replace and not replaced:
            raise VisitorError("conflict", "That message is no longer in the conversation.")
        return chat.start(
            self.message,
            replace=replaced.id if replaced else None,
            input_id=self.input_id,
            launch=launch,
        )

    def _check_still_open(self, chat: Chat[Any], browser_tools: Collection[str]) -> None:
        names = {call.id: call.name for call in chat.pending}
        if not names.keys() >= {*self.decisions, *(each.call_id for each in self.results)}:
            raise VisitorError("conflict", "That action is no longer pending.")
        # Otherwise a visitor could tell the model that the server's function had succeeded.
        if any(names[each.call_id] not in browser_tools for each in self.results):
            raise bad_request("The browser cannot give the result of that function.")
        if self.resume:
            statuses = [turn.status for turn in chat.turns(1)]
            if statuses not in (["interrupted"], ["paused"], ["running"]):
                raise VisitorError("conflict", "There is no answer to resume.")


def is_json(request: WebRequest) -> bool:
    return request.headers.get("content-type", "").lower().startswith("application/json")


def read_json(request: WebRequest) -> dict[str, Any]:
    try:
        data = json.loads(request.read_body()) if is_json(request) else None
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise bad_request("The body must be a JSON object, sent as application/json.")
    return data
