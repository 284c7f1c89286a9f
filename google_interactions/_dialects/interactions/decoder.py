"""Checks an interaction. Known fields must be valid, and unknown ones are accepted."""

from itertools import dropwhile
from typing import Any

from ..._errors import InteractionsError, ProtocolError
from ..._records.media import MEDIA_KINDS
from ..base import Outcome
from ..service_errors import service_error
from ..shapes import expect, expect_count, optional

_COUNTERS = {
    *("total_tokens", "total_input_tokens", "total_output_tokens", "total_thought_tokens"),
    *("total_tool_use_tokens", "total_cached_tokens", "initial_input_tokens"),
}
_BREAKDOWNS = {
    **{
        f"{kind}_tokens_by_modality": "tokens" for kind in ("input", "output", "cached", "tool_use")
    },
    "grounding_tool_count": "count",
}
LEGACY = "The reply is in the format that Google removed in June 2026"


def decode(document: Any) -> Outcome:
    raise_for_error(document)
    interaction = expect(document, dict, "The reply")
    try:
        status = check_status(interaction)
        if "outputs" in interaction and "steps" not in interaction:
            raise ProtocolError(LEGACY)
        return outcome(interaction, check_steps(interaction.get("steps", []), status))
    except InteractionsError as error:
        error.partial_text = _salvage_text(interaction.get("steps"))
        raise


def raise_for_error(document: Any) -> None:
    first = document[0] if isinstance(document, list) and document else document
    if isinstance(first, dict) and first.get("error"):
        raise service_error(first)


def check_status(interaction: dict[str, Any]) -> str:
    status = expect(interaction.get("status"), str, "The reply's status")
    if status in ("failed", "cancelled"):
        reason = interaction.get("errors") or interaction.get("error") or {"code": status}
        raise service_error(reason, f"The interaction ended as {status}, and no reason was given")
    if status not in ("completed", "requires_action", "incomplete", "requires_continuation"):
        raise ProtocolError(f"The reply has the status {status!r}, which does not end a call")
    return status


def outcome(interaction: dict[str, Any], steps: list[dict[str, Any]], usage: Any = None) -> Outcome:
    """Return the outcome of a checked interaction. `usage` applies if it has none of its own."""
    status, token = interaction["status"], None
    if status == "requires_continuation":
        status, token = "incomplete", optional(interaction, "continuation_token", str)
        if not token:
            raise ProtocolError("The reply requires continuation, but has no continuation_token")
    return Outcome(
        status=status,
        steps=steps,
        usage=check_usage(interaction.get("usage")) or usage,
        model=optional(interaction, "model", str),
        service_tier=optional(interaction, "service_tier", str),
        continuation_token=token,
    )


def check_usage(usage: object) -> dict[str, Any] | None:
    if usage is None:
        return None
    counters = expect(usage, dict, "The usage")
    for name, value in counters.items():
        if name in _COUNTERS:
            expect_count(value, name)
        elif name in _BREAKDOWNS and value is not None:
            for row in expect(value, list, name):
                expect_count(expect(row, dict, name).get(_BREAKDOWNS[name], 0), name)
    return counters


def check_steps(value: object, status: str) -> list[dict[str, Any]]:
    steps = expect(value, list, "The reply's steps")
    for step in steps:
        check_step(step, cut_short=status == "incomplete")
    # A follow-up may echo the input, which the history holds already.
    return list(dropwhile(lambda step: step["type"] == "user_input", steps))


def check_step(value: object, *, cut_short: bool) -> dict[str, Any]:
    step = expect(value, dict, "A step")
    kind = expect(step.get("type"), str, "A step's type")
    if kind == "model_output":
        if step.get("error"):
            raise service_error(step)
        for block in optional(step, "content", list) or ():
            check_block(block)
    elif kind == "thought":
        optional(step, "signature", str)
        for block in optional(step, "summary", list) or ():
            check_block(block)
    elif kind == "function_call" and not cut_short:
        if not all(expect(step.get(key), str, f"A call's {key}") for key in ("id", "name")):
            raise ProtocolError("A call's id or name is empty")
        optional(step, "arguments", dict)
        optional(step, "signature", str)
    elif kind == "function_result":
        expect(step.get("call_id"), str, "A result's call_id")
    return step


def check_block(value: object) -> dict[str, Any]:
    block = expect(value, dict, "A content block")
    kind = expect(block.get("type"), str, "A content block's type")
    if kind == "text":
        expect(block.get("text"), str, "A text block's text")
    elif kind in MEDIA_KINDS:
        optional(block, "mime_type", str)
        if optional(block, "data", str) is None and optional(block, "uri", str) is None:
            raise ProtocolError(f"A block of type {kind} has neither data nor a URI")
    else:
        return block
    for note in optional(block, "annotations", list) or ():
        optional(expect(note, dict, "An annotation"), "type", str)
    return block


def _salvage_text(steps: Any) -> str:
    try:
        outputs = [step.get("content", ()) for step in steps if step["type"] == "model_output"]
        return "".join(block.get("text", "") for blocks in outputs for block in blocks)
    except (TypeError, KeyError, AttributeError):
        return ""
