"""Checks a request's encoded bytes against the caller's request, independently of the encoder."""

from google_interactions import Request, WireRequest, hookimpl

from .comparison import audit_body
from .interactions import expected_body
from .tier import audit_tier

__all__ = ["audit_body", "audit_tier"]


@hookimpl
def audit_request(request: Request, wire: WireRequest) -> None:
    if wire.dialect == "google_interactions":
        audit_body(request, wire, expected_body(request, audit_tier(request, wire)))
