"""The emulator's `countTokens`. It counts four bytes as a token, and a file as 258 tokens."""

import json
from collections.abc import Mapping
from typing import Any

from .interactions_rules import Refusal, refuse_unknown
from .script import Received

_TOKENS_PER_FILE = 258
_VERTEX_FIELDS = ("contents", "systemInstruction", "tools", "generationConfig")
_WRAPPED_FIELDS = (*_VERTEX_FIELDS, "model", "toolConfig", "cachedContent", "safetySettings")


def count_tokens(request: Received) -> dict[str, Any]:
    body = request.json
    if "/publishers/" in request.path:
        refuse_unknown(body, _VERTEX_FIELDS)
    else:
        refuse_unknown(body, ("contents", "generateContentRequest"))
        if "generateContentRequest" in body:
            body = body["generateContentRequest"]
            refuse_unknown(body, _WRAPPED_FIELDS)
            if "model" not in body:
                raise Refusal("generateContentRequest.model is not specified.")
    contents = body.get("contents")
    if not contents or not all(content.get("parts") for content in contents):
        raise Refusal("Neither 'contents' nor the 'parts' of one may be empty.")
    instruction = body.get("systemInstruction") or {"parts": []}
    parts = [part for content in (instruction, *contents) for part in content["parts"]]
    schema = (body.get("generationConfig") or {}).get("responseJsonSchema")
    declared = [json.dumps(value) for value in (body.get("tools"), schema) if value]
    return {"totalTokens": sum(map(_part_tokens, parts)) + sum(map(text_tokens, declared))}


def text_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // 4)


def _part_tokens(part: Mapping[str, Any]) -> int:
    if part.get("inlineData") or part.get("fileData"):
        return _TOKENS_PER_FILE
    if call := part.get("functionCall"):
        return text_tokens(call["name"] + json.dumps(call.get("args")))
    if result := part.get("functionResponse"):
        files = sum(map(_part_tokens, result.get("parts") or ()))
        return text_tokens(result["name"] + json.dumps(result["response"])) + files
    return text_tokens(part.get("text") or "")
