"""Checks where a request names its service tier."""

from google_interactions import AuditError, Request, WireRequest
from google_interactions.dialect_kit import is_vertex


def audit_tier(request: Request, wire: WireRequest) -> str | None:
    """Check the header that selects the service tier on Vertex.

    Args:
        request: The caller's request.
        wire: The encoded request.

    Returns:
        The tier that the body must name, or None.

    Raises:
        AuditError: The header differs from the request's `service_tier`.
    """
    tier: str | None = request.settings.get("service_tier")
    in_header = tier is not None and is_vertex(wire.url)
    expected = tier if in_header and tier != "standard" else None
    if wire.headers.get("X-Vertex-AI-LLM-Shared-Request-Type") != expected:
        raise AuditError("The encoded request differs from the call: its header has another tier")
    return None if in_header else tier
