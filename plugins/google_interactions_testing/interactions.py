"""Writes a script's replies in the format of the Interactions API."""

import html
import json
import os
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from google_interactions import Media

from . import interactions_rules
from .script import Fail, Received, Say, sse, tier_field
from .signatures import is_genuine, sign

_CODES = {
    400: "invalid_request",
    401: "authentication",
    403: "permission_denied",
    500: "api_error",
    504: "deadline_exceeded",
}


class InteractionsAPI:
    stream_end = b"event: done\ndata: [DONE]\n\n"

    def __init__(self) -> None:
        self._scripted_signatures: set[object] = set()

    def serves(self, path: str) -> bool:
        return path.partition("?")[0].endswith("/interactions")

    def streams(self, request: Received) -> bool:
        return request.json.get("stream") is True

    def check(self, request: Received) -> None:
        interactions_rules.check(
            request.json, lambda value: is_genuine(value) or value in self._scripted_signatures
        )

    def error(self, fail: Fail) -> dict[str, Any]:
        name = next((s.name.lower() for s in HTTPStatus if s == fail.status), "error")
        return {
            "error": {"code": fail.code or _CODES.get(fail.status, name), "message": fail.message}
        }

    def error_event(self, fail: Fail) -> bytes:
        return sse({**self.error(fail), "event_type": "error"})

    def document(self, say: Say, request: Received) -> dict[str, Any]:
        self._scripted_signatures.update(step.get("signature") for step in say.steps)
        status = say.status or ("requires_action" if say.calls else "completed")
        return {
            "object": "interaction",
            "model": request.json["model"],
            "status": status,
            **tier_field("service_tier", request),
            "steps": list(_steps(say)),
            "usage": _usage(say, request) if say.usage is None else say.usage,
            **({"continuation_token": sign()} if status == "requires_continuation" else {}),
        }

    def events(self, say: Say, request: Received) -> Iterator[tuple[bytes, bool]]:
        """Yield each event, and whether it holds answer text. The last one closes the stream."""
        interaction = self.document(say, request)
        created = {"object": "interaction", "model": interaction["model"], "status": "in_progress"}
        yield sse({"interaction": created, "event_type": "interaction.created"}), False
        steps, usage = interaction.pop("steps"), interaction["usage"]
        for index, step in enumerate(steps):
            skeleton, deltas = _split(step, say)
            yield sse({"index": index, "step": skeleton, "event_type": "step.start"}), False
            for delta in deltas:
                event = {"index": index, "delta": delta, "event_type": "step.delta"}
                yield sse(event), delta["type"] == "text"
            if say.checkpoint and index == len(steps) - 1:
                update = {"status": "in_progress", "event_type": "interaction.status_update"}
                yield sse({"continuation_token": sign(), "usage": usage, **update}), False
            yield sse({"index": index, "event_type": "step.stop"}), False
        yield sse({"interaction": interaction, "event_type": "interaction.completed"}), False


def new_id() -> str:
    return f"call_{os.urandom(4).hex()}"


def search_suggestions(say: Say) -> str:
    return "".join(f'<span class="chip">{html.escape(query)}</span>' for query in say.searches)


def estimate_tokens(say: Say, request: Received) -> tuple[int, int, int]:
    """Return the input, answer and thought tokens."""
    answer = say.whole_text + "".join(
        call.name + json.dumps(dict(call.arguments)) for call in say.calls
    )
    thinking = "".join(say.thoughts)
    return len(request.body) // 4, -(-len(answer.encode()) // 4), -(-len(thinking.encode()) // 4)


def _steps(say: Say) -> Iterator[dict[str, Any]]:
    summary = {"summary": [{"type": "text", "text": text} for text in say.thoughts]}
    yield {"type": "thought", "signature": sign(), **(summary if say.thoughts else {})}
    if say.searches:
        id, found = new_id(), [{"search_suggestions": search_suggestions(say)}]
        queries = {"queries": list(say.searches)}
        yield {"type": "google_search_call", "id": id, "arguments": queries, "signature": sign()}
        yield {"type": "google_search_result", "call_id": id, "result": found, "signature": sign()}
    yield from map(dict, say.steps)
    if say.media:
        yield {"type": "model_output", "content": list(map(_media_block, say.media))}
    if text := say.whole_text:
        block: dict[str, Any] = {"type": "text", "text": text}
        for cite in say.citations:
            start, end = cite.byte_range(text)
            source = {"type": "url_citation", "url": cite.url, "title": cite.title}
            block.setdefault("annotations", []).append(
                {**source, "start_index": start, "end_index": end}
            )
        yield {"type": "model_output", "content": [block]}
    for call in say.calls:
        named = {"id": call.id or new_id(), "name": call.name}
        yield {"type": "function_call", **named, "arguments": dict(call.arguments)}


def _media_block(media: Media) -> dict[str, Any]:
    source = {"uri": media.uri} if media.uri else {"data": json.loads(media.encoded.data)}
    return {"type": media.kind, "mime_type": media.mime_type, **source, **media.options}


def _usage(say: Say, request: Received) -> dict[str, int]:
    counts = estimate_tokens(say, request)
    names = ("total_input_tokens", "total_output_tokens", "total_thought_tokens")
    return {
        **dict(zip(names, counts, strict=True)),
        "total_cached_tokens": 0,
        "total_tool_use_tokens": 0,
        "total_tokens": sum(counts),
    }


def _split(step: dict[str, Any], say: Say) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return a step's skeleton, and the deltas that fill it in."""
    skeleton, deltas = dict(step), []
    if step["type"] == "thought":
        deltas = [
            {"type": "thought_summary", "content": item} for item in skeleton.pop("summary", ())
        ]
        if "signature" in step:
            deltas.append({"type": "thought_signature", "signature": skeleton.pop("signature")})
    elif step["type"] == "model_output":
        for block in skeleton.pop("content", ()):
            if block["type"] != "text":
                deltas.append(block)
                continue
            pieces = say.pieces if block["text"] == say.whole_text else [block["text"]]
            deltas += [{"type": "text", "text": piece} for piece in pieces]
            if "annotations" in block:
                deltas.append(
                    {"type": "text_annotation_delta", "annotations": block["annotations"]}
                )
    elif step["type"] == "function_call":
        text, skeleton["arguments"] = json.dumps(step.get("arguments", {})), {}
        halves = text[: len(text) // 2], text[len(text) // 2 :]
        deltas = [{"type": "arguments_delta", "arguments": half} for half in halves]
    elif step["type"].endswith(("_call", "_result")):
        ids = {key: value for key, value in step.items() if key in ("id", "call_id")}
        skeleton = {
            "type": step["type"],
            **ids,
            **({"signature": ""} if "signature" in step else {}),
        }
        deltas = [{key: value for key, value in step.items() if key not in ids}]
    return skeleton, deltas
