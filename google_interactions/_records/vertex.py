"""What is different about a request to Vertex AI."""

import re
from urllib.parse import quote

VERTEX_TIER_HEADER = "X-Vertex-AI-LLM-Shared-Request-Type"

# A project's address, through any gateway, or one of Vertex's own hosts.
_VERTEX = r"/projects/[^/]+/locations/[^/]+|//([\w-]+-)?aiplatform\.[\w.]*googleapis\.com(/|$)"


def is_vertex(url: str) -> bool:
    """Return whether `url`, a base URL or an address under one, belongs to Vertex AI."""
    return re.search(_VERTEX, url) is not None


def model_path(base_url: str, model: str) -> str:
    """Return the path of `model` under `base_url`, such as `models/gemini-3.6-flash`."""
    needs_publisher = is_vertex(base_url) and "/publishers/" not in base_url
    name = quote(model, safe="", errors="surrogatepass")
    return f"publishers/google/models/{name}" if needs_publisher else f"models/{name}"


def vertex_tier_headers(tier: str | None) -> dict[str, str]:
    """Return the headers that select a service `tier` on Vertex, which reads none from the body."""
    return {} if tier in (None, "standard") else {VERTEX_TIER_HEADER: str(tier)}
