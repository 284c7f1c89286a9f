"""Uses of hosted tools, under the wire's own names. Each tool's plugin tidies those it knows."""

from collections import defaultdict, deque
from dataclasses import replace
from typing import Any

from google_interactions import HostedUse
from google_interactions.dialect_kit import optional

_CALL_OF_RESULT = {"toolResponse": "toolCall", "codeExecutionResult": "executableCode"}
TOOL_PARTS = frozenset({*_CALL_OF_RESULT, *_CALL_OF_RESULT.values()})
_SOURCES = {"groundingChunks", "groundingSupports", "retrievalMetadata"}


def read_hosted(parts: list[dict[str, Any]], metadata: list[dict[str, Any]]) -> list[HostedUse]:
    uses = _from_parts(parts)
    if any("toolCall" in part for part in parts):  # Then the metadata only sums those parts up.
        return uses
    summaries = [
        HostedUse(name, {}, fields)
        for response in metadata
        for name, fields in response.items()
        # Sources alone are citations, and show no use of their own.
        if name != "citationMetadata" and any(fields[key] for key in fields.keys() - _SOURCES)
    ]
    return summaries + uses


def _from_parts(parts: list[dict[str, Any]]) -> list[HostedUse]:
    uses: list[HostedUse] = []
    unanswered: defaultdict[tuple[str, str | None], deque[int]] = defaultdict(deque)
    for part in parts:
        for kind, fields in part.items():
            if kind not in TOOL_PARTS or fields is None:
                continue
            call_kind = _CALL_OF_RESULT.get(kind, kind)
            waiting = unanswered[call_kind, optional(fields, "id", str)]
            tool = optional(fields, "toolType", str) or call_kind
            if kind == call_kind:
                waiting.append(len(uses))
                uses.append(HostedUse(tool, _payload(kind, fields) or {}))
            elif waiting:
                index = waiting.popleft()
                uses[index] = replace(uses[index], result=_payload(kind, fields))
            else:
                uses.append(HostedUse(tool, {}, _payload(kind, fields)))
    return uses


def _payload(kind: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    if kind in ("toolCall", "toolResponse"):
        return optional(fields, "args" if kind == "toolCall" else "response", dict)
    return {key: value for key, value in fields.items() if key != "id"}
