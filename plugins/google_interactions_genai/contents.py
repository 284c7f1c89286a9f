"""The new messages of a `Request` as native contents."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from google_interactions import CapabilityError, Media, Request, Text, ToolCall, ToolResult

from .call_ids import LOCAL_PREFIX
from .media import media_part
from .mending import PLACEHOLDER_SIGNATURE, mend


def new_contents(request: Request) -> list[dict[str, Any]]:
    return mend(list(_contents(request)))


def _contents(request: Request) -> Iterator[dict[str, Any]]:
    calls = list(request.continuation.pending if request.continuation else ())
    for role, messages in groupby(request.messages, lambda message: message.role):
        if role == "user":
            for message in messages:
                yield {"role": "user", "parts": list(map(_part, message.parts))}
            continue
        # A round's calls make one content and its results the next, in the same order.
        parts = [part for message in messages for part in message.parts]
        if role == "tool":
            results = {part.call_id: part for part in parts if isinstance(part, ToolResult)}
            yield {"role": "user", "parts": [_part(results[call.id]) for call in calls]}
        else:
            calls = [part for part in parts if isinstance(part, ToolCall)]
            encoded = list(map(_part, parts))
            if calls:
                encoded[parts.index(calls[0])]["thoughtSignature"] = PLACEHOLDER_SIGNATURE
            yield {"role": "model", "parts": encoded}


def _part(part: Text | Media | ToolCall | ToolResult) -> dict[str, Any]:
    if isinstance(part, Text):
        if directions := part.speech_directions:
            return {"text": part.text, "speechMetadata": directions}
        if part.annotations:
            raise CapabilityError(
                "The google_genai dialect can carry annotations only in a ToolResult: "
                "pass this text as a plain string"
            )
        return {"text": part.text}
    if isinstance(part, Media):
        return media_part(part)
    if isinstance(part, ToolCall):
        call = {**_id(part.id), "name": part.prefix + part.name, "args": part.arguments}
        return {"functionCall": call}
    return {"functionResponse": {**_id(part.call_id), "name": part.name, **_result(part)}}


def _id(call_id: str) -> dict[str, str]:
    return {} if call_id.startswith(LOCAL_PREFIX) else {"id": call_id}


def _result(result: ToolResult) -> dict[str, Any]:
    # A native object is wrapped too, or a field of its own named "error" would mean a failure.
    key = "error" if result.is_error else "output"
    if isinstance(result.value, dict):
        return {"response": {key: result.value}}
    texts = [
        {"text": part.text, "annotations": part.annotations} if part.annotations else part.text
        for part in result.value
        if isinstance(part, Text)
    ] or [""]
    files = [_part(part) for part in result.value if isinstance(part, Media)]
    response = {"response": {key: texts[0] if len(texts) == 1 else texts}}
    return {**response, "parts": files} if files else response
