"""Reads and edits the contents of a history, which holds the caller's input as well as replies."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

from google_interactions import Media, Message, Text, ToolCall, ToolResult

from .call_ids import new_local_id
from .mending import Part, Step, map_parts
from .parts import answer_media, answer_text, read_call

_Change = Callable[[Media], Media | str]


def transcript(steps: Sequence[Step]) -> list[Message]:
    messages = []
    for step in steps:
        shown = [each for p in step["parts"] if (each := answer_text(p) or answer_media(p))]
        if shown:
            said = shown[0] if len(shown) == 1 else shown
            messages.append(Message("assistant" if step["role"] == "model" else "user", said))
    return messages


def tool_parts(step: Step) -> list[ToolCall | ToolResult]:
    found: list[ToolCall | ToolResult] = []
    for part in step["parts"]:
        if part.get("functionCall") is not None:
            found.append(read_call(part["functionCall"]))
        elif part.get("functionResponse") is not None:
            found.append(_read_result(part["functionResponse"]))
    return found


def replace_media(steps: list[Step], change: _Change) -> list[Step]:
    return [map_parts(step, lambda part: _replace_part(part, change)) for step in steps]


def _read_result(result: dict[str, Any]) -> ToolResult:
    key, value = _unwrap(result)
    files = [media for media in map(answer_media, result.get("parts") or ()) if media]
    native = isinstance(value, dict) and not _is_annotated_text(value)
    content = value
    if not native and (files or not isinstance(value, str)):
        content = [*map(_read_text, _text_items(value)), *files] or ""
    return ToolResult(
        call_id=result.get("id") or new_local_id(),
        content=content,
        name=result.get("name"),
        is_error=key == "error",
        native=native,
    )


def _unwrap(result: dict[str, Any]) -> tuple[str, Any]:
    """Return the key under which the encoder put a result, and the value there."""
    key = "error" if "error" in result["response"] else "output"
    return key, result["response"][key]


def _is_annotated_text(value: dict[str, Any]) -> bool:
    notes = value.get("annotations")
    return (
        value.keys() == {"text", "annotations"}
        and isinstance(value["text"], str)
        and isinstance(notes, list)
        and all(isinstance(note, dict) and isinstance(note.get("type"), str) for note in notes)
        and bool(notes)
    )


def _text_items(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item != ""]


def _read_text(item: Any) -> Text:
    return Text(item) if isinstance(item, str) else Text(item["text"], item["annotations"])


def _replace_part(part: Part, change: _Change) -> Part:
    if result := part.get("functionResponse"):
        changed = _replace_in_result(result, change)
        return part if changed is result else part | {"functionResponse": changed}
    old = answer_media(part)
    new = None if old is None else change(old)
    if new is None or new is old:
        return part
    if isinstance(new, str):
        signed = (
            {"thoughtSignature": part["thoughtSignature"]} if "thoughtSignature" in part else {}
        )
        return {"text": new, **signed}
    rest = {key: value for key, value in part.items() if key not in ("inlineData", "fileData")}
    typed = {"mimeType": new.mime_type} if new.mime_type else {}
    if new.data is None:
        return {"fileData": {**typed, "fileUri": new.uri}, **rest}
    return {"inlineData": {**typed, "data": base64.b64encode(new.data).decode()}, **rest}


def _replace_in_result(result: dict[str, Any], change: _Change) -> dict[str, Any]:
    changed = map_parts(result, lambda part: _replace_part(part, change))
    notes = [part["text"] for part in changed.get("parts") or () if "text" in part]
    if not notes:
        return changed
    # A result's parts can only be files, so text that replaces one joins the result's own text.
    key, value = _unwrap(result)
    texts = [*_text_items(value), *notes]
    changed["response"] = {key: texts[0] if len(texts) == 1 else texts}
    if files := [part for part in changed.pop("parts") if "text" not in part]:
        changed["parts"] = files
    return changed
