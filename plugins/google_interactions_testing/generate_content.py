"""Writes a script's replies in the format of the generateContent API."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from google_interactions import Media

from . import generate_content_rules
from .interactions import estimate_tokens, new_id, search_suggestions
from .script import Fail, Received, Say, tier_field
from .signatures import is_genuine, sign

_ROUTE = re.compile(r"/models/([^/:?]+):(generateContent|streamGenerateContent\?alt=sse)$")
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_FINISH_REASONS = {
    "completed": "STOP",
    "requires_action": "STOP",
    "incomplete": "MAX_TOKENS",
    "requires_continuation": "CONTINUATION",
}


class GenerateContentAPI:
    """For this API, `Say.steps` holds parts, and any other `Say.status` is a finish reason."""

    stream_end = b""

    def __init__(self) -> None:
        self._scripted_signatures: set[object] = set()

    def serves(self, path: str) -> bool:
        return _ROUTE.search(path) is not None

    def streams(self, request: Received) -> bool:
        return request.path.endswith("?alt=sse")

    def check(self, request: Received) -> None:
        generate_content_rules.check(request.json, _model(request), self._is_signed)

    def error(self, fail: Fail) -> dict[str, Any]:
        status = fail.code or _STATUSES.get(fail.status, "UNKNOWN")
        error = {"code": fail.status, "message": fail.message, "status": status.upper()}
        if fail.retry_after is not None:
            kind = "type.googleapis.com/google.rpc.RetryInfo"
            error["details"] = [{"@type": kind, "retryDelay": f"{fail.retry_after:g}s"}]
        return {"error": error}

    def error_event(self, fail: Fail) -> bytes:
        return _frame(self.error(fail))

    def document(self, say: Say, request: Received) -> dict[str, Any]:
        parts = self._parts(say, request, [say.whole_text])
        if not say.calls:
            if not say.whole_text:
                parts.append({"text": ""})
            parts[-1]["thoughtSignature"] = sign()
        return _closing(parts, say, request)

    def events(self, say: Say, request: Received) -> Iterator[tuple[bytes, bool]]:
        for part in self._parts(say, request, say.pieces):
            # Gemini 2.5 can send STOP with the code that it is about to run, and then go on.
            stops = "executableCode" in part and _model(request).startswith("gemini-2")
            early = {"finishReason": "STOP"} if stops else {}
            yield _frame(_response([part], request, **early)), part.keys() == {"text"}
        if say.checkpoint:
            usage = {"usageMetadata": _usage(say, request)}
            yield _frame(_response([], request, continuationToken=sign()) | usage), False
        last = {"text": ""} if say.calls else {"text": "", "thoughtSignature": sign()}
        yield _frame(_closing([last], say, request)), False

    def _is_signed(self, signature: str) -> bool:
        respelt = signature.replace("-", "+").replace("_", "/")  # Either base64 alphabet will do.
        return any(is_genuine(s) or s in self._scripted_signatures for s in (signature, respelt))

    def _parts(self, say: Say, request: Received, texts: list[str]) -> list[dict[str, Any]]:
        self._scripted_signatures.update(part.get("thoughtSignature") for part in say.steps)
        parts: list[dict[str, Any]] = [{"text": text, "thought": True} for text in say.thoughts]
        config = request.json.get("toolConfig") or {}
        if say.searches and config.get("includeServerSideToolInvocations"):
            tool = {"id": new_id(), "toolType": "GOOGLE_SEARCH_WEB"}
            call = {**tool, "args": {"queries": list(say.searches)}}
            found = {**tool, "response": {"search_suggestions": search_suggestions(say)}}
            parts.append({"toolCall": call, "thoughtSignature": sign()})
            parts.append({"toolResponse": found, "thoughtSignature": sign()})
        parts += map(dict, say.steps)
        parts += map(_media_part, say.media)
        parts += [{"text": text} for text in texts if text]
        for index, each in enumerate(say.calls):
            # An empty id scripts a model that gives none.
            named = {} if each.id == "" else {"id": each.id or new_id()}
            signed = {} if index else {"thoughtSignature": sign()}
            call = {**named, "name": each.name, "args": dict(each.arguments)}
            parts.append({"functionCall": call, **signed})
        return parts


def _media_part(media: Media) -> dict[str, Any]:
    mime_type = media.mime_type
    if media.is_pcm:
        mime_type = f"audio/L16;codec=pcm;rate={media.sample_rate or 24_000}"
        mime_type += f";channels={media.channels}" if (media.channels or 1) > 1 else ""
    if media.uri:
        return {"fileData": {"mimeType": mime_type, "fileUri": media.uri}}
    return {"inlineData": {"mimeType": mime_type, "data": json.loads(media.encoded.data)}}


def _frame(event: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(event, ensure_ascii=False, separators=(',', ':'))}\r\n\r\n".encode()


def _response(parts: list[dict[str, Any]], request: Received, **more: object) -> dict[str, Any]:
    candidate = {"content": {"parts": parts, "role": "model"}, "index": 0, **more}
    return {"candidates": [candidate], "modelVersion": _model(request)}


def _model(request: Received) -> str:
    return unquote(_ROUTE.findall(request.path)[0][0])


def _closing(parts: list[dict[str, Any]], say: Say, request: Received) -> dict[str, Any]:
    status = say.status or "completed"
    ending: dict[str, object] = {"finishReason": _FINISH_REASONS.get(status, status.upper())}
    if ending["finishReason"] == "CONTINUATION":
        ending["continuationToken"] = sign()
    if grounding := _grounding(say):
        ending["groundingMetadata"] = grounding
    return _response(parts, request, **ending) | {"usageMetadata": _usage(say, request)}


def _grounding(say: Say) -> dict[str, Any]:
    grounding: dict[str, Any] = {}
    if say.searches:
        grounding["webSearchQueries"] = list(say.searches)
        grounding["searchEntryPoint"] = {"renderedContent": search_suggestions(say)}
    for index, cite in enumerate(say.citations):
        start, end = cite.byte_range(say.whole_text)
        segment = {**({"startIndex": start} if start else {}), "endIndex": end, "text": cite.span}
        page = {"web": {"uri": cite.url, "title": cite.title}}
        grounding.setdefault("groundingChunks", []).append(page)
        support = {"segment": segment, "groundingChunkIndices": [index]}
        grounding.setdefault("groundingSupports", []).append(support)
    return grounding


def _usage(say: Say, request: Received) -> dict[str, object]:
    if say.usage is not None:
        return dict(say.usage)
    counts = estimate_tokens(say, request)
    names = ("promptTokenCount", "candidatesTokenCount", "thoughtsTokenCount")
    return {
        **{name: count for name, count in zip(names, counts, strict=True) if count},
        "totalTokenCount": sum(counts),
        **tier_field("serviceTier", request),
    }
