"""Hand-made generateContent responses."""

import json

from google_interactions_testing import Raw, sse


def chunk(*parts, usage=None, **candidate):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    response = {"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}]}
    return response if usage is None else response | {"usageMetadata": usage}


def last(*parts, finishReason="STOP", **fields):
    return chunk(*parts, finishReason=finishReason, **fields)


def call(name="f", **fields):
    return {"functionCall": {"name": name, **fields}}


def events(*chunks):
    return Raw(sse(*chunks))


def whole(response):
    """An action that sends one response, as a document or as a stream of one event."""
    text = json.dumps(response).encode()
    return lambda request: Raw(b"data: %b\r\n\r\n" % text if "alt=sse" in request.path else text)
