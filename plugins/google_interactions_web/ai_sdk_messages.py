"""The AI SDK's `UIMessage`: stored turns as messages, and the one that the browser has added.

An assistant message has its turn's id. A user message keeps the id that the browser gave it.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from google_interactions import CallRecord, Chat, Media, ToolResult, Turn

from .presenter import Presenter, find_turn
from .submission import Limits, Submission, bad_request

Data = dict[str, Any]

_USER_SUFFIX = "-user"  # For a message that did not come from `useChat`.
_MAX_ID_LENGTH = 200


def read_submission(
    body: Data, chat: Chat[Any], limits: Limits, browser_tools: Collection[str]
) -> Submission:
    """Read only the last message. The rest is the browser's copy of the history."""
    messages = body.get("messages")
    message = messages[-1] if isinstance(messages, list) and messages else body.get("message")
    if not isinstance(message, dict) or not isinstance(message.get("parts"), list):
        raise bad_request("The body needs messages, whose last one has a list of parts.")
    parts = [part for part in message["parts"] if isinstance(part, dict)]
    if message.get("role") == "assistant":
        return _read_answers(parts, chat, limits, browser_tools)
    id = _string(message, "id")
    if message.get("role") != "user" or len(id) > _MAX_ID_LENGTH:
        raise bad_request("The last message must be the user's, with a short id.")
    regenerates = body.get("trigger") == "regenerate-message"
    is_known = id and (regenerates or body.get("messageId") == id)
    # A message that is not found was never saved, and the browser is trying it again.
    old = (
        find_turn(chat, id.removesuffix(_USER_SUFFIX)) or find_turn(chat, id) if is_known else None
    )
    if old and regenerates:
        return Submission(replace=old.id, input_id=id)
    files = [part for part in parts if part.get("type") == "file"]
    limits.check_file_count(len(files))
    text = "\n\n".join(_string(part, "text") for part in parts if part.get("type") == "text")
    content = limits.message(text, [(_string(part, "filename"), _file(part)) for part in files])
    if content is None:
        raise bad_request("The message is empty.")
    return Submission(message=content, input_id=id or None, replace=old.id if old else None)


def _read_answers(
    parts: Sequence[Data], chat: Chat[Any], limits: Limits, browser_tools: Collection[str]
) -> Submission:
    """Read approvals and results. A call's name and arguments always come from the store."""
    by_id = {_string(part, "toolCallId"): part for part in parts}
    decisions, results = {}, []
    for call in chat.pending:
        part = by_id.get(call.id, {})
        state, approval = part.get("state"), part.get("approval")
        if state == "approval-responded" and isinstance(approval, dict):
            decisions[call.id] = approval.get("approved") is True
        elif call.name in browser_tools and state == "output-available":
            results.append(limits.result(call.id, part.get("output")))
        elif call.name in browser_tools and state == "output-error":
            results.append(limits.result(call.id, _string(part, "errorText"), is_error=True))
    return Submission(decisions=decisions, results=results, resume=not (decisions or results))


def _file(part: Data) -> Media:
    # Another address could name a file that someone else uploaded with the same API key.
    if not (url := _string(part, "url")).startswith("data:"):
        raise bad_request("A file must be sent as a data: URL.")
    return Media.from_uri(url, _string(part, "mediaType") or None)


def _string(data: Data, name: str) -> str:
    value = data.get(name)
    if not isinstance(value, str | None):
        raise bad_request(f"The field {name} must be a string.")
    return value or ""


def ui_messages(turns: Sequence[Turn], presenter: Presenter) -> Iterator[Data]:
    for turn in turns:
        data = presenter.turn(turn, is_last=turn is turns[-1])
        asked = [message for message in data["messages"] if message["role"] == "user"]
        if asked:
            parts = [*extra_parts(asked), *(part for each in asked for part in _text_parts(each))]
            yield {"id": turn.input_id or turn.id + _USER_SUFFIX, "role": "user", "parts": parts}
        if turn.status != "running":  # Resuming the stream gives a running answer from its start.
            yield _answer(turn, data, presenter)


def _answer(turn: Turn, data: Data, presenter: Presenter) -> Data:
    answers = [message for message in data["messages"] if message["role"] == "assistant"]
    last = len(answers) - bool(turn.calls and turn.text and not data["pending"])
    parts: list[Data] = [{"type": "step-start"}]
    parts += [{"type": "reasoning", "text": t, "state": "done"} for t in data.get("thoughts", ())]
    parts += [part for each in answers[:last] for part in _text_parts(each)]
    parts += [_tool_part(call, data["pending"], presenter) for call in turn.calls]
    for each in answers[last:]:
        parts += [{"type": "step-start"}, *_text_parts(each)]
    if not data["pending"]:
        parts += extra_parts(answers)
    metadata = metadata_of(turn.status, answers)
    return {"id": turn.id, "role": "assistant", "parts": parts, "metadata": metadata}


def _text_parts(message: Data) -> list[Data]:
    return [{"type": "text", "text": message["text"], "state": "done"}] if message["text"] else []


def _tool_part(call: CallRecord, pending: Sequence[Data], presenter: Presenter) -> Data:
    fields: Data = {}
    if call.result:
        state, fields = outcome(call.result, presenter, is_denied=call.decision is False)
        if call.decision is False:
            fields["approval"] = {"id": call.id, "approved": False}
    elif call.id in undecided_ids(pending, presenter):
        state, fields = "approval-requested", {"approval": {"id": call.id}}
    elif any(each["id"] == call.id for each in pending):
        state = "input-available"
    else:
        state, fields = "output-error", {"errorText": "The call did not finish."}
    part = {"type": f"tool-{call.name}", "state": state}
    return part | tool_input(presenter.call(call), presenter) | fields


def tool_input(call: Data, presenter: Presenter) -> Data:
    return {
        "toolCallId": call["id"],
        "input": call.get("arguments", {}),
        # This keeps `onToolCall` and automatic sending away from the server's functions.
        "providerExecuted": call["name"] not in presenter.browser_tools,
    }


def outcome(result: ToolResult, presenter: Presenter, *, is_denied: bool) -> tuple[str, Data]:
    """Return a finished call's state, and the fields that go with it."""
    value = presenter.result(result).get("result")
    if is_denied:
        return "output-denied", {}
    if result.is_error:
        return "output-error", {"errorText": str(value or "The call failed.")}
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # A result is stored as its JSON text.
            value = json.loads(value, parse_constant=str)
    return "output-available", {"output": value}


def undecided_ids(pending: Sequence[Data], presenter: Presenter) -> list[str]:
    """Return the calls to approve. `useChat` continues only once all in a step are settled."""
    return [call["id"] for call in pending if call["name"] not in presenter.browser_tools]


def extra_parts(messages: Sequence[Data]) -> list[Data]:
    """Return the files and the sources, which look the same in a stream and in a message."""
    files = [file for each in messages for file in each["files"] if file["url"]]
    titles = {c["url"]: c["title"] for each in messages for c in each["citations"] if c["url"]}
    return [
        *({"type": "file", "mediaType": file["mime_type"], "url": file["url"]} for file in files),
        *(
            {"type": "source-url", "sourceId": url, "url": url, "title": title or url}
            for url, title in titles.items()
        ),
    ]


def metadata_of(status: str, answers: Sequence[Data]) -> Data:
    suggestions = answers[-1]["search_suggestions"] if answers else ""
    return {"status": status, "search_suggestions": suggestions}
