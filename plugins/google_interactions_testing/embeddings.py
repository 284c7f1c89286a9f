"""The emulator's embeddings. Texts that share words get similar vectors; no meaning is involved."""

import math
import re
import zlib
from typing import Any

from .counting import text_tokens
from .interactions_rules import Refusal
from .script import Fail, Received

_MAX_BATCH = 100
_MAX_DIMENSIONS = 3072


def embed_batch(request: Received, model: str) -> dict[str, Any] | Fail:
    entries = request.json.get("requests")
    if not entries or len(entries) > _MAX_BATCH:
        raise Refusal(f"A batch must hold from 1 to {_MAX_BATCH} requests.")
    on_vertex = "/publishers/" in request.path
    if not on_vertex and any(entry.get("model") != f"models/{model}" for entry in entries):
        raise Refusal("Each request in a batch must name the batch's model.")
    return _not_found(model) or {
        "embeddings": [_embedding(entry) for entry in entries],
        **_usage(entries, model),
    }


def embed_one(request: Received, model: str) -> dict[str, Any] | Fail:
    entry = request.json
    return _not_found(model) or {"embedding": _embedding(entry), **_usage([entry], model)}


def _not_found(model: str) -> Fail | None:
    message = f"models/{model} is not found, or is not supported for embedContent."
    return None if model.startswith(("gemini-embedding", "text-embedding")) else Fail(404, message)


def _text(entry: dict[str, Any]) -> str:
    parts = (entry.get("content") or {}).get("parts") or [{}]
    if not all(
        part.get("text") or part.get("inlineData") or part.get("fileData") for part in parts
    ):
        raise Refusal("The content to embed may not be empty.")
    return " ".join(part.get("text") or "file" for part in parts)


def _embedding(entry: dict[str, Any]) -> dict[str, list[float]]:
    config = entry.get("embedContentConfig") or entry
    if config.get("title") and config.get("taskType") != "RETRIEVAL_DOCUMENT":
        raise Refusal("A title needs the task type RETRIEVAL_DOCUMENT.")
    length = config.get("outputDimensionality") or config.get("output_dimensionality")
    length = length or _MAX_DIMENSIONS
    if type(length) is not int or not 0 < length <= _MAX_DIMENSIONS:
        raise Refusal(f"outputDimensionality must be from 1 to {_MAX_DIMENSIONS}.")
    text, values = _text(entry), [0.0] * length
    for word in re.findall(r"\w+", text.lower()) or [text]:
        values[zlib.crc32(word.encode(errors="replace")) % length] += 1
    norm = math.hypot(*values)
    return {"values": [value / norm for value in values]}


def _usage(entries: list[dict[str, Any]], model: str) -> dict[str, Any]:
    if not model.startswith("gemini") or model == "gemini-embedding-001":  # These report no tokens.
        return {}
    return {"usageMetadata": {"promptTokenCount": sum(text_tokens(_text(x)) for x in entries)}}
