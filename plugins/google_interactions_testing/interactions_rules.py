"""What the Interactions API is known to refuse."""

from collections.abc import Callable, Collection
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


def check(body: dict[str, Any], is_signed: Callable[[object], bool]) -> None:
    refuse_unknown(body, _FIELDS)
    refuse_unknown(body.get("generation_config", {}), _CONFIG_FIELDS)
    if not body.get("model") or not body.get("input"):
        raise Refusal("Both 'model' and 'input' are required.")
    steps = body["input"]
    if not isinstance(steps, list) or steps[0]["type"] in _BLOCK_TYPES:
        return
    if steps[-1]["type"] == "model_output":
        raise Refusal("The input may not end with model output.")
    for step in steps:
        for block in step["content"] if isinstance(step.get("content"), list) else ():
            if "data" in block and block.get("mime_type") in _TEXT_DOCUMENTS:
                raise Refusal(f"A document may not be of type {block['mime_type']}.")
    _check_tool_turns(steps, is_signed)


def _check_tool_turns(steps: list[dict[str, Any]], is_signed: Callable[[object], bool]) -> None:
    waiting: dict[str, str] = {}
    signed = False
    for step in steps:
        kind = step["type"]
        if kind in ("thought", "function_call") and step.get("signature"):
            if not is_signed(step["signature"]):
                raise Refusal("A thought signature is corrupted.")
            signed = True
        if kind == "function_call":
            if not signed:
                raise Refusal("A function call is missing its thought signature.")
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
