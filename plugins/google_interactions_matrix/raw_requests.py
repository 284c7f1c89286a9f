"""Requests that bypass the client's own checks, to learn what the service does with them."""

import json
from typing import Any

from google_interactions import APIError, Dialect, HTTPResponse, Metered, Usage

from .trial import Failed, Trial, expect

Step = dict[str, Any]


def text(words: str) -> dict[str, str]:
    return {"type": "text", "text": words}


def user(*blocks: dict[str, Any]) -> Step:
    return {"type": "user_input", "content": list(blocks)}


def post(trial: Trial, headers: dict[str, str] | None = None, **fields: Any) -> HTTPResponse:
    """Send an interaction exactly as it is given, without the client's checks and mending."""
    body = {"model": trial.model.name, "store": False, **fields}
    metered = Metered(model=body["model"], read_usage=_usage)
    return trial.client.request("POST", "interactions", json=body, headers=headers, metered=metered)


def expect_refusal(trial: Trial, **fields: Any) -> str:
    """Check that the service answers this request with a 400, and return its message."""
    try:
        post(trial, **fields)
    except APIError as error:
        expect(error.status_code == 400, f"Not a refusal of the request: {error}")
        return f"Refused with: {error.message}"
    raise Failed("The service accepts what it was reported to refuse")


def dialect_of(trial: Trial) -> Dialect:
    core: Any = trial.client.plugins["core"]
    dialect: Dialect = core.dialects()[0]
    return dialect


def events(response: HTTPResponse) -> list[dict[str, Any]]:
    """Return the events of a streamed response, or none if it was not streamed."""
    lines = response.body.splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith((b"data:{", b"data: {"))]


def _usage(response: HTTPResponse) -> Usage:
    streamed = events(response)
    interaction = streamed[-1].get("interaction", {}) if streamed else response.json()
    counters = interaction.get("usage") or {}
    prompt = counters.get("total_input_tokens", 0)
    rest = max(counters.get("total_tokens", 0) - prompt, 0)
    return Usage(input_tokens=prompt, output_tokens=rest)
