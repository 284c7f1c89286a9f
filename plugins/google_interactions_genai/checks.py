"""Checks a response. Known fields must be valid, and unknown ones are accepted."""

from typing import Any, Literal

from google_interactions import BlockedError, ProtocolError
from google_interactions.dialect_kit import expect, expect_count, optional, service_error

_COUNTERS = {
    *("promptTokenCount", "candidatesTokenCount", "thoughtsTokenCount", "totalTokenCount"),
    *("toolUsePromptTokenCount", "cachedContentTokenCount"),
}
_BREAKDOWNS = {
    f"{kind}TokensDetails" for kind in ("prompt", "candidates", "cache", "toolUsePrompt")
}
_PART_FIELDS: dict[str, type] = {
    "text": str,
    "thought": bool,
    "thoughtSignature": str,
    **dict.fromkeys(("inlineData", "fileData", "functionCall", "toolCall", "toolResponse"), dict),
    **dict.fromkeys(("executableCode", "codeExecutionResult"), dict),
}
_BLOCKS = {
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "IMAGE_OTHER", "ESCALATION"),
}


def check_response(document: Any) -> dict[str, Any]:
    """Return a whole response or a chunk, unless it is an error or a blocked prompt."""
    first = document[0] if type(document) is list and document else document
    if type(first) is dict and first.get("error"):
        raise service_error(first)
    response = expect(document, dict, "The reply")
    if feedback := optional(response, "promptFeedback", dict):
        reason = optional(feedback, "blockReason", str)
        if reason and reason != "BLOCKED_REASON_UNSPECIFIED":
            detail = optional(feedback, "blockReasonMessage", str)
            message = _explain("The prompt was blocked", reason, detail)
            raise BlockedError(message, code=reason.lower())
    return response


def only_candidate(response: dict[str, Any]) -> dict[str, Any]:
    candidates = optional(response, "candidates", list) or [{}]
    candidate = expect(candidates[0], dict, "A candidate")
    index = optional(candidate, "index", int)
    if len(candidates) > 1 or index:
        raise ProtocolError("The reply has several candidates, though one was asked for")
    return candidate


def check_part(value: object) -> dict[str, Any]:
    part = expect(value, dict, "A part")
    for key in part:
        if key in _PART_FIELDS:
            optional(part, key, _PART_FIELDS[key])
    return part


def check_finish(candidate: dict[str, Any]) -> Literal["completed", "incomplete"] | None:
    """Return how the reply ends, or None if it goes on."""
    reason = optional(candidate, "finishReason", str)
    if not reason or reason == "FINISH_REASON_UNSPECIFIED":
        return None
    if reason == "STOP":
        return "completed"
    if reason in ("MAX_TOKENS", "CONTINUATION"):
        return "incomplete"
    detail = optional(candidate, "finishMessage", str)
    if reason in _BLOCKS:
        raise BlockedError(_explain("The answer was blocked", reason, detail), code=reason.lower())
    message = _explain("The model gave up", reason, detail)
    raise service_error({"code": reason.lower(), "message": message})


def check_usage(usage: dict[str, Any]) -> None:
    for name, value in usage.items():
        if name in _COUNTERS:
            expect_count(value, name)
        elif name in _BREAKDOWNS and value is not None:
            for row in expect(value, list, name):
                expect_count(expect(row, dict, name).get("tokenCount", 0), name)


def _explain(what: str, reason: str, detail: str | None) -> str:
    return f"{what} ({reason}): {detail}" if detail else f"{what} ({reason})"
