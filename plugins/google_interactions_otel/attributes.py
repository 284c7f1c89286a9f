"""Span attributes under the GenAI semantic conventions, without any prompt or answer."""

from typing import Any, TypeAlias
from urllib.parse import urlsplit

from google_interactions import APIError, Charge, Reply, Request, ToolCall, WireRequest

Attributes: TypeAlias = dict[str, Any]

_EMBEDDING_METHODS = (":embedContent", ":batchEmbedContents", ":predict")
ESTIMATED = "google_interactions.usage.estimated"
FINISH_REASONS = {"completed": "stop", "incomplete": "length", "requires_action": "tool_call"}


def of_operation(request: Request, wire: WireRequest) -> Attributes:
    """Return the attributes that spans and metrics share."""
    address = urlsplit(wire.url)
    embeds = address.path.endswith(_EMBEDDING_METHODS)
    return {
        "gen_ai.operation.name": "embeddings" if embeds else "generate_content",
        "gen_ai.provider.name": _provider(address.hostname or ""),
        "gen_ai.request.model": request.model,
        "server.address": address.hostname,
        "server.port": address.port or (443 if address.scheme == "https" else 80),
    }


def of_request(request: Request, attempt: int) -> Attributes:
    setting = request.settings.get
    return _given(
        {
            "gen_ai.request.max_tokens": setting("max_output_tokens"),
            "gen_ai.request.seed": setting("seed"),
            "gen_ai.request.stop_sequences": setting("stop_sequences"),
            "gen_ai.request.temperature": setting("temperature"),
            "gen_ai.request.top_p": setting("top_p"),
            "gen_ai.request.stream": request.stream or None,
            "gen_ai.output.type": "json" if request.output else None,
            "http.request.resend_count": attempt or None,
        }
    )


def of_reply(reply: Reply[Any]) -> Attributes:
    return {"gen_ai.response.finish_reasons": [FINISH_REASONS[reply.status]]}


def of_charge(charge: Charge) -> Attributes:
    usage = charge.usage
    return _given(
        {
            ESTIMATED: charge.estimated or None,
            "gen_ai.usage.input_tokens": usage and usage.input_tokens,
            "gen_ai.usage.output_tokens": usage and usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage and usage.cached_tokens,
            "gen_ai.usage.reasoning.output_tokens": usage and usage.thought_tokens,
        }
    )


def of_tool(call: ToolCall) -> Attributes:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.type": "function",
    }


def of_error(error: BaseException) -> Attributes:
    status = error.status_code if isinstance(error, APIError) else None
    return _given({"error.type": type(error).__qualname__, "http.response.status_code": status})


def _provider(host: str) -> str:
    if host == "generativelanguage.googleapis.com":
        return "gcp.gemini"
    is_vertex = "aiplatform." in host and host.endswith(".googleapis.com")
    return "gcp.vertex_ai" if is_vertex else "gcp.gen_ai"


def _given(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
