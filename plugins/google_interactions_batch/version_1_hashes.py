"""Works out the hash by which a directory of version 1 recorded its settings.

Version 1 hashed the request as it was sent then: with each schema as the caller wrote it, and with
the service tier in the body, on Vertex too.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from google_interactions import Function, HostedTool, Model, Request, TypeSchema, hookimpl
from google_interactions.dialect_kit import Encoded, encode_json

_TIERS = ("standard", "flex", "priority")


class _SchemaAsWritten(TypeSchema):
    @cached_property
    def encoded(self) -> Encoded:
        return Encoded(encode_json(self.json_schema))


class _AsVersion1:
    """Leaves the request's schemas unrewritten, and takes out its service tier."""

    tier: str | None = None

    @hookimpl(trylast=True)
    def transform_request(self, request: Request) -> Request:
        settings = dict(request.settings)
        self.tier = settings.pop("service_tier", None)
        return request.replace(
            settings=settings,
            output=request.output and _SchemaAsWritten(request.output.json_schema),
            tools=tuple(map(_tool_as_written, request.tools)),
        )


def _tool_as_written(tool: Function | HostedTool) -> Function | HostedTool:
    if isinstance(tool, HostedTool) or tool.schema is None:
        return tool
    return Function(
        name=tool.name,
        description=tool.description,
        parameters=_SchemaAsWritten(tool.schema.json_schema),
    )


def version_1_hashes(model: Model, options: Mapping[str, Any]) -> set[str]:
    """Return the hashes of these settings on each service tier, since the tier may change."""
    plugin = _AsVersion1()
    wire = model.with_plugins([plugin]).prepare("?", **options)
    body, field = json.loads(wire.body), "service_tier" if wire.is_interaction else "serviceTier"
    bodies = [body, *(body | {field: tier} for tier in (*_TIERS, plugin.tier) if tier)]
    return {replace(wire, body=encode_json(each)).definition_hash for each in bodies}
