"""Uses of hosted tools, under the wire's own names. Each tool's plugin tidies those it knows."""

import re
from collections import defaultdict, deque
from dataclasses import replace
from typing import Any

from google_interactions import HostedUse
from google_interactions.dialect_kit import optional

from .grounding import read_grounding

_CALL_OF_RESULT = {"toolResponse": "toolCall", "codeExecutionResult": "executableCode"}
TOOL_PARTS = frozenset({*_CALL_OF_RESULT, *_CALL_OF_RESULT.values()})
# Gemini 2.5 shows a file search as code that never runs, and a stream can repeat it.
_FILE_SEARCH_CODE = re.compile(r"""print\(file_search\.query\((?:query=)?(["'])(.*)\1\)\)""")


def read_hosted(parts: list[dict[str, Any]], metadata: list[dict[str, Any]]) -> list[HostedUse]:
    uses = _from_parts(parts)
    if any("toolCall" in part for part in parts):  # The metadata then only summarizes those parts.
        return uses
    file_queries = [
        query for use in uses if (query := _file_query(use.tool, use.arguments)) is not None
    ]
    summaries: list[HostedUse] = []
    for response in metadata:
        if file_queries or "groundingMetadata" in response:
            summaries += read_grounding(response.get("groundingMetadata", {}), file_queries)
            file_queries = []
        if any((visits := response.get("urlContextMetadata", {})).values()):
            summaries.append(HostedUse(tool="urlContextMetadata", arguments={}, result=visits))
    return summaries + [use for use in uses if _file_query(use.tool, use.arguments) is None]


def results_due(due: int, part: dict[str, Any]) -> int:
    """Return how many hosted calls lack a result after `part`, if `due` did before it."""
    for result, call in _CALL_OF_RESULT.items():
        if part.get(call) is not None and _file_query(call, part[call]) is None:
            due += 1
        if part.get(result) is not None:
            due = max(due - 1, 0)
    return due


def _file_query(tool: str, arguments: dict[str, Any]) -> str | None:
    code = arguments.get("code") if tool == "executableCode" else None
    found = _FILE_SEARCH_CODE.fullmatch(code.strip()) if isinstance(code, str) else None
    return re.sub(r"""\\(["'\\])""", r"\1", found[2]) if found else None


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
                uses.append(HostedUse(tool=tool, arguments={}, result=_payload(kind, fields)))
    return uses


def _payload(kind: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    if kind in ("toolCall", "toolResponse"):
        return optional(fields, "args" if kind == "toolCall" else "response", dict)
    return {key: value for key, value in fields.items() if key != "id"}
