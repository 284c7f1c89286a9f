"""The default wire format: named server-sent events out, and a form or JSON in."""

from collections.abc import Mapping, Sequence
from typing import Any

from google_interactions import (
    Chat,
    Event,
    Media,
    Reask,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    Turn,
)

from .errors import VisitorError
from .http import WebRequest, json_line
from .protocol import Protocol
from .submission import Limits, Submission, bad_request, is_json, read_json

# By default, an EventSource reconnects three seconds after the end, which may start a paid call.
_NO_RECONNECT = "retry: 86400000\n\n"
_RECONNECT = "retry: 1000\n\n"


class NativeProtocol(Protocol):
    can_skip = True
    _closing_retry = ""

    def read(self, request: WebRequest, chat: Chat[Any], limits: Limits) -> Submission:
        uploads: Sequence[Any] = ()
        if is_json(request):
            fields = read_json(request)
        else:
            form, uploads = request.read_form()
            fields = {
                name: values if name in ("approve", "decline") else values[-1].replace("\r\n", "\n")
                for name, values in form.items()
                if values
            }
        limits.check_file_count(len(uploads))
        files = [(_name_of(each), Media.from_file(each)) for each in uploads]
        approved, declined = _ids(fields, "approve"), _ids(fields, "decline")
        results = _field(fields, "results", dict)
        return Submission(
            message=limits.message(_field(fields, "message", str), files),
            replace=_field(fields, "replace", str) or None,
            decisions=dict.fromkeys(approved, True) | dict.fromkeys(declined, False),
            results=[limits.result(id, value) for id, value in results.items()],
            resume=fields.get("resume") in (True, "1", "true"),
        )

    def history(self, turns: Sequence[Turn]) -> object:
        return {"turns": [self.presenter.turn(turn, is_last=turn is turns[-1]) for turn in turns]}

    def start(self, turn_id: str | None, event_id: str | None) -> str:
        if turn_id is None:
            return _NO_RECONNECT
        self._closing_retry = _NO_RECONNECT
        return _RECONNECT + _frame("start", {"turn_id": turn_id}, event_id)

    def event(self, event: Event, event_id: str | None) -> str:
        match event:
            case TextDelta():
                return _frame("text", {"text": event.text}, event_id)
            case ThoughtDelta() if "thoughts" in self.presenter.reveal:
                return _frame("thought", {"text": event.text}, event_id)
            case ToolCall():
                return _frame("tool_call", self.presenter.call(event), event_id)
            case ToolResult():
                return _frame("tool_result", self.presenter.result(event), event_id)
            case Reask():  # Its reason may quote a validator, and stays on the server.
                return _frame("reask", {}, event_id)
        return ""

    def waiting(self, reason: str | None) -> str:
        return _frame("waiting", {"reason": reason})

    def partial(self, value: object) -> str:
        return _frame("partial", {"value": value})

    def done(self, ending: dict[str, Any]) -> str:
        return self._closing_retry + _frame("done", ending)

    def error(self, error: VisitorError) -> str:
        return self._closing_retry + _frame("error", error.as_dict())


def _frame(name: str, data: object, event_id: str | None = None) -> str:
    id_line = f"id: {event_id}\n" if event_id else ""
    return f"{id_line}event: {name}\ndata: {json_line(data)}\n\n"


def _field(fields: Mapping[str, Any], name: str, kind: type) -> Any:
    value = fields.get(name)
    if not isinstance(value, kind | None):
        raise bad_request(f"The field {name} has the wrong type.")
    return value or kind()


def _ids(fields: Mapping[str, Any], name: str) -> list[str]:
    ids: list[str] = _field(fields, name, list)
    if not all(isinstance(each, str) for each in ids):
        raise bad_request(f"The field {name} takes the ids of calls.")
    return ids


def _name_of(upload: Any) -> str:
    return str(getattr(upload, "filename", None) or getattr(upload, "name", ""))
