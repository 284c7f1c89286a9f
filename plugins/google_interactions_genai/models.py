"""Lists the models that a key can use."""

from dataclasses import dataclass, field
from typing import Any

from google_interactions import CapabilityError, Client, ProtocolError
from google_interactions.dialect_kit import expect, is_vertex, optional

_PAGE_SIZE = 1000  # The most that the service gives.
_MAX_PAGES = 100


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """What the service says about one model. A fact that it leaves out is None."""

    name: str
    """The name to give `client.model`."""
    display_name: str | None
    input_token_limit: int | None
    output_token_limit: int | None
    thinking: bool | None
    methods: tuple[str, ...]
    """Such as `generateContent`, `countTokens` or `embedContent`."""
    raw: dict[str, Any] = field(repr=False)
    """The service's own record."""


def list_models(client: Client) -> list[ModelInfo]:
    """Return every model that the client's key can use, in the service's order.

    Args:
        client: The client that sends the requests.

    Raises:
        CapabilityError: On Vertex, which has no such list.
        APIError: The service refuses the request.
        TransportError: The connection fails or the time limit passes.
    """
    if is_vertex(client.base_url):
        raise CapabilityError("Vertex does not list a project's models with their limits")
    models: list[ModelInfo] = []
    params: dict[str, str | int] = {"pageSize": _PAGE_SIZE}
    for _ in range(_MAX_PAGES):
        page = expect(client.request("GET", "models", params=params).json(), dict, "The reply")
        models += map(_read_model, optional(page, "models", list) or ())
        if not (token := optional(page, "nextPageToken", str)):
            return models
        params["pageToken"] = token
    raise ProtocolError(f"The list of models had no end after {_MAX_PAGES} pages")


def _read_model(value: object) -> ModelInfo:
    model = expect(value, dict, "A model")
    methods = optional(model, "supportedGenerationMethods", list) or ()
    return ModelInfo(
        name=expect(model.get("name"), str, "A model's name").removeprefix("models/"),
        display_name=optional(model, "displayName", str),
        input_token_limit=optional(model, "inputTokenLimit", int),
        output_token_limit=optional(model, "outputTokenLimit", int),
        thinking=optional(model, "thinking", bool),
        methods=tuple(expect(method, str, "A model's method") for method in methods),
        raw=model,
    )
