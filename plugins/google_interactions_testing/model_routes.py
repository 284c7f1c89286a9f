"""The built-in routes under `models`: listing, counting and embedding."""

from collections.abc import Callable
from typing import Any

from . import counting, embeddings, models
from .interactions_rules import Refusal
from .routes import Handler, Route, RouteAnswer
from .script import Received

_MODEL = r"/models/(?P<model>[^/:]+)"


def model_routes(listed: Callable[[], list[dict[str, Any]]]) -> list[Route]:
    """`listed` returns the models that the emulator has at that moment."""
    return [
        _route("GET", "/models", lambda request: models.list_page(listed(), request)),
        _route("GET", _MODEL, lambda request, model: models.find_model(listed(), model)),
        _route("POST", r"/models/[^/:]+:countTokens", counting.count_tokens),
        _route("POST", f"{_MODEL}:batchEmbedContents", embeddings.embed_batch),
        _route("POST", f"{_MODEL}:embedContent", embeddings.embed_one),
    ]


def _route(method: str, pattern: str, handler: Handler) -> Route:
    def checked(request: Received, **groups: str) -> RouteAnswer:
        try:
            return handler(request, **groups)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Refusal(f"The request is malformed: {error!r}") from None

    return Route(
        method=method, pattern=pattern, handler=checked, needs_credential=True, takes_faults=True
    )
