"""Asks the service how many tokens a request holds."""

import json
from typing import Any, Unpack

from google_interactions import CapabilityError, Input, Model, Options
from google_interactions.dialect_kit import expect, expect_count, is_vertex, model_path

# The fields that can add tokens. Vertex's counting takes only the first four.
_VERTEX_FIELDS = ("contents", "systemInstruction", "tools", "generationConfig")
_FIELDS = (*_VERTEX_FIELDS, "toolConfig", "cachedContent")


def count_tokens(model: Model, input: Input, **options: Unpack[Options[Any]]) -> int:
    """Return the input tokens of the request that `model.generate(input, **options)` would send.

    The count covers the system instruction, tools, output schema, files and `continuation`. The
    service does the counting, free of charge, so the input is sent to Google.

    Args:
        model: A model on the `google_interactions` or `google_genai` dialect.
        input: As for `generate`.
        options: As for `generate`. The model's defaults apply too.

    Raises:
        RequestError: `generate` would refuse the request, or the dialect is another.
        APIError: The service refuses the request.
        TransportError: The connection fails or the time limit passes.
    """
    if model.dialect not in ("google_interactions", "google_genai"):
        raise CapabilityError(f"count_tokens cannot count for the {model.dialect} dialect")
    client, wire = model.client, model.prepare(input, **options)
    request = json.loads(wire.body)
    # The Interactions API cannot count tokens, so the request is translated.
    if wire.is_interaction:
        from .translation import from_interaction

        path = model_path(client.base_url, request["model"])
        request = from_interaction(request)
    else:  # The name comes from the prepared request, since a plugin may have changed it.
        path = wire.url.removeprefix(f"{client.base_url}/").rpartition(":")[0]
    if is_vertex(client.base_url):
        body = {name: request[name] for name in _VERTEX_FIELDS if name in request}
    else:
        fields = {name: request[name] for name in _FIELDS if name in request}
        body = {"generateContentRequest": {"model": path, **fields}}
    timeout = options.get("timeout") or model.defaults.get("timeout")
    response = client.request("POST", f"{path}:countTokens", json=body, timeout=timeout)
    counts = expect(response.json(), dict, "The reply")
    return expect_count(counts.get("totalTokens"), "totalTokens")
