"""The emulator's list of models."""

from typing import Any

from .script import Fail, Received

_DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE = 50, 1000


def default_models() -> list[dict[str, Any]]:
    generating = {
        "inputTokenLimit": 1_048_576,
        "outputTokenLimit": 65_536,
        "supportedGenerationMethods": ["generateContent", "countTokens"],
        "thinking": True,
    }
    embedding = {"outputTokenLimit": 1, "supportedGenerationMethods": ["embedContent"]}
    return [
        {"name": "models/gemini-3.6-flash", **generating},
        {"name": "models/gemini-3.8-flash", **generating},
        {"name": "models/gemini-3.5-flash-lite", **generating},
        {"name": "models/gemini-embedding-2", "inputTokenLimit": 8192, **embedding},
        {"name": "models/gemini-embedding-001", "inputTokenLimit": 2048, **embedding},
    ]


def list_page(models: list[dict[str, Any]], request: Received) -> dict[str, Any]:
    start = int(request.query.get("pageToken", 0))
    size = int(request.query.get("pageSize", 0)) or _DEFAULT_PAGE_SIZE
    end = start + min(size, _MAX_PAGE_SIZE)
    more = {"nextPageToken": str(end)} if end < len(models) else {}
    return {"models": models[start:end], **more}


def find_model(models: list[dict[str, Any]], name: str) -> dict[str, Any] | Fail:
    found = (model for model in models if model["name"] == f"models/{name}")
    return next(found, Fail(404, f"models/{name} is not found."))
