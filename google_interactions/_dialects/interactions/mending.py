"""Rewrites the steps that the service would refuse to take back as history.

Each rule answers a refusal that other clients have reported, and `docs/dialects.rst` lists them.
No function here changes its argument. A step that needs no change is returned as the same object.
"""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..shapes import holds_reference

Step = dict[str, Any]

# Base64 of "skip_thought_signature_validator", which Google accepts in place of a signature.
PLACEHOLDER_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
_NO_OUTPUT = "(no output)"
_CLIENT_STEPS = ("user_input", "system_input", "function_result")


def mend(steps: list[Step]) -> list[Step]:
    """Return the steps of one or more whole turns in a form that the service accepts."""
    mended: list[Step] = []
    kept = filter(None, map(_mend_step, steps))
    for from_client, run in groupby(kept, lambda step: step.get("type") in _CLIENT_STEPS):
        turn = list(run)
        mended += turn if from_client else _open_with_thought(_sign_thoughts(turn))
    return mended


def unsign(steps: list[Step]) -> list[Step]:
    """Return the steps with the placeholder for each signature, and for one that a call lacks."""
    unsigned, has_signature = [], False
    for step in steps:
        if step.get("type") in _CLIENT_STEPS:
            has_signature = False
        elif step.get("signature") or (step.get("type") == "function_call" and not has_signature):
            step = step | {"signature": PLACEHOLDER_SIGNATURE}
            has_signature |= step["type"] in ("thought", "function_call")
        unsigned.append(step)
    return unsigned


def _mend_step(step: Step) -> Step | None:
    """Apply the rules that concern one step. Return None if nothing is left of it."""
    kind = step.get("type")
    if kind in ("user_input", "model_output"):
        step = _without_empty_text(step, "content")
        return step if step.get("content") or step.get("signature") else None
    if kind == "thought":
        return _without_empty_text(step, "summary")
    if kind in ("function_result", "mcp_server_tool_result"):
        return _mend_result(step)
    if kind == "code_execution_result":
        return _without_empty_text(step, "result")
    return step


def _mend_result(step: Step) -> Step:
    result = step.get("result")
    if isinstance(result, list):
        step = _without_empty_text(step, "result")
        return step if step.get("result") else step | {"result": [_text(_NO_OUTPUT)]}
    if not holds_reference(result):
        return step
    # Google keeps an MCP server's whole answer as text, beside the copies that hold references.
    whole = step["result"].get("call_tool_result_json")
    if isinstance(whole, str) and step["type"] == "mcp_server_tool_result":
        return step | {"result": {"call_tool_result_json": whole}}
    return step | {"result": [_text(json.dumps(result, ensure_ascii=False))]}


def _without_empty_text(step: Step, key: str) -> Step:
    """Remove empty text blocks, which the service refuses anywhere with "Missing text"."""
    blocks = step.get(key)
    if not isinstance(blocks, list) or not any(map(_is_empty_text, blocks)):
        return step
    if kept := [block for block in blocks if not _is_empty_text(block)]:
        return step | {key: kept}
    return {name: value for name, value in step.items() if name != key}


def _sign_thoughts(turn: list[Step]) -> list[Step]:
    """Copy each signature to the unsigned thoughts before it, or the service refuses them."""
    signature = None
    for index in reversed(range(len(turn))):
        if turn[index].get("type") == "thought":
            if turn[index].get("signature"):
                signature = turn[index]["signature"]
            elif signature:
                turn[index] = turn[index] | {"signature": signature}
    return turn


def _open_with_thought(turn: list[Step]) -> list[Step]:
    """Add an opening thought to a model turn with images or summaries, which must have one."""
    if turn[0].get("type") == "model_output" and any(map(_needs_opening_thought, turn)):
        return [{"type": "thought", "signature": PLACEHOLDER_SIGNATURE}, *turn]
    return turn


def _needs_opening_thought(step: Step) -> bool:
    if step.get("type") == "thought":
        return bool(step.get("summary"))
    return any(block.get("type") == "image" for block in _blocks(step.get("content")))


def _blocks(value: object) -> Iterator[dict[str, Any]]:
    return (item for item in (value if isinstance(value, list) else ()) if isinstance(item, dict))


def _is_empty_text(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") == "text" and not block.get("text")


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
