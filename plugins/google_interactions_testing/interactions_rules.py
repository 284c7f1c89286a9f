"""What the Interactions API is known to refuse."""

from collections.abc import Callable, Collection, Iterator
from itertools import groupby
from typing import Any

_FIELDS = {
    *("model", "input", "store", "stream", "system_instruction", "tools", "generation_config"),
    *("response_format", "continuation_token", "safety_settings", "service_tier", "labels"),
    *("cache_control", "input_mode"),
}
_CONFIG_FIELDS = {
    *("max_output_tokens", "thinking_level", "thinking_summaries", "tool_choice", "seed"),
    *("stop_sequences", "stream_function_call_arguments", "temperature", "top_p", "image_config"),
    *("speech_config", "transcription_config", "video_config", "audio_config"),
}
_BLOCK_TYPES = ("text", "image", "audio", "video", "document")
_CLIENT_STEPS = ("user_input", "system_input", "function_result")
_TEXT_DOCUMENTS = (
    "text/plain",
    "text/markdown",
    "text/html",
    "application/json",
    "application/xml",
)


class Refusal(Exception):
    """Becomes a 400 with this message."""


def refuse_unknown(fields: Collection[str], known: Collection[str]) -> None:
    for name in fields:
        if name not in known:
            raise Refusal(f"Unknown parameter '{name}'.")


def requires_signed_calls(model: str) -> bool:
    """Whether a model refuses unsigned function calls in its history, as Gemini 3 and later do."""
    return not model.removeprefix("models/").startswith(("gemini-1", "gemini-2"))


def references(value: object) -> Iterator[object]:
    """Yield the value of each `$ref` key. In a tool's result, it must name an attached file."""
    if isinstance(value, dict):
        if "$ref" in value:
            yield value["$ref"]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from references(item)


def check(body: dict[str, Any], is_signed: Callable[[object], bool]) -> None:
    refuse_unknown(body, _FIELDS)
    refuse_unknown(body.get("generation_config") or {}, _CONFIG_FIELDS)
    if not body.get("model") or not body.get("input"):
        raise Refusal("Both 'model' and 'input' are required.")
    steps = body["input"]
    if not isinstance(steps, list):
        return
    if steps[0]["type"] in _BLOCK_TYPES:
        steps = [{"type": "user_input", "content": steps}]
    if steps[-1]["type"] == "model_output":
        raise Refusal("The input may not end with model output.")
    for step in steps:
        _check_step(step)
    for from_client, turn in groupby(steps, lambda step: step["type"] in _CLIENT_STEPS):
        if not from_client:
            _check_model_turn(list(turn))
    _check_tool_turns(steps, is_signed, requires_signed_calls(body["model"]))


def _blocks(step: dict[str, Any], key: str) -> list[dict[str, Any]]:
    return step[key] if isinstance(step.get(key), list) else []


def _check_step(step: dict[str, Any]) -> None:
    for block in (*_blocks(step, "content"), *_blocks(step, "summary"), *_blocks(step, "result")):
        if block.get("type") == "text" and not block.get("text"):
            raise Refusal("Missing text in content of type text")
    for block in _blocks(step, "content"):
        if "data" in block and block.get("mime_type") in _TEXT_DOCUMENTS:
            raise Refusal(f"A document may not be of type {block['mime_type']}.")
    if step["type"] in ("function_result", "mcp_server_tool_result"):
        for name in references(step.get("result")):
            raise Refusal(f"The referenced name `{name}` in a result matches no attached file.")


def _check_model_turn(turn: list[dict[str, Any]]) -> None:
    thoughts = [step for step in turn if step["type"] == "thought"]
    if turn[0]["type"] == "model_output":
        if any(block["type"] == "image" for step in turn for block in _blocks(step, "content")):
            raise Refusal("Model turns with images must start with a thought block")
        if any(thought.get("summary") for thought in thoughts):
            raise Refusal("Model turns with thought summaries must start with a thought block")
    signed = [bool(thought.get("signature")) for thought in thoughts]
    if signed != sorted(signed, reverse=True):
        raise Refusal("An unsigned thought may not come before a signed one.")


def _check_tool_turns(
    steps: list[dict[str, Any]], is_signed: Callable[[object], bool], calls_need_signing: bool
) -> None:
    waiting: dict[str, str] = {}
    signed = False
    for step in steps:
        kind = step["type"]
        if kind in ("thought", "function_call") and step.get("signature"):
            if not is_signed(step["signature"]):
                raise Refusal("Corrupted thought signature.")
            signed = True
        if kind == "function_call":
            if calls_need_signing and not signed:
                raise Refusal("A function call is missing a thought_signature.")
            waiting[step["id"]] = step["name"]
        elif kind == "function_result":
            if step["call_id"] not in waiting:
                raise Refusal(f"The result for '{step['call_id']}' answers no call.")
            if waiting.pop(step["call_id"]) != step.get("name"):
                raise Refusal(f"The result for '{step['call_id']}' has the wrong name.")
            signed = False
        elif kind == "user_input":
            if waiting:
                break
            signed = False
    if waiting:
        raise Refusal(f"The call '{min(waiting)}' has no result.")
