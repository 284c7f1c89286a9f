"""What the generateContent API is known to refuse."""

import re
from collections.abc import Callable, Collection
from itertools import groupby
from typing import Any

from .interactions_rules import Refusal, references, refuse_unknown, requires_signed_calls

_FIELDS = {
    *("contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "labels"),
    *("safetySettings", "cachedContent", "serviceTier", "continuationToken", "cacheControl"),
    "store",
}
_CONFIG_FIELDS = {
    *("maxOutputTokens", "stopSequences", "seed", "temperature", "topP", "topK", "candidateCount"),
    *("responseMimeType", "responseJsonSchema", "responseSchema", "responseFormat", "logprobs"),
    *("responseModalities", "responseLogprobs", "presencePenalty", "frequencyPenalty"),
    *("mediaResolution", "thinkingConfig", "speechConfig", "imageConfig"),
}
_TOOLS = {
    *("functionDeclarations", "googleSearch", "urlContext", "codeExecution", "googleMaps"),
    *("fileSearch", "computerUse", "mcpServers"),
}


def check(body: dict[str, Any], model: str, is_signed: Callable[[str], bool]) -> None:
    body = _without_nulls(body)
    _refuse_unknown(body, _FIELDS)
    config = _without_nulls(body.get("generationConfig", {}))
    _refuse_unknown(config, _CONFIG_FIELDS)
    for tool in body.get("tools", ()):
        _refuse_unknown(_without_nulls(tool), _TOOLS)
    if len(config.get("stopSequences", ())) > 5:
        raise Refusal("There may be at most 5 stop sequences.")
    contents = body.get("contents")
    if not contents or not all(content.get("parts") for content in contents):
        raise Refusal("Neither 'contents' nor the 'parts' of one may be empty.")
    if any(content.get("role", "user") not in ("user", "model") for content in contents):
        raise Refusal("A role must be 'user' or 'model'.")
    if contents[-1].get("role") == "model":
        raise Refusal("The contents may not end with a model turn.")
    contents = [each | {"parts": list(map(_without_nulls, each["parts"]))} for each in contents]
    _check_tool_turns(contents)
    _check_signatures(contents, is_signed, requires_signed_calls(model))


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """The service reads a null field as a missing one."""
    return {name: value for name, value in fields.items() if value is not None}


def _refuse_unknown(fields: Collection[str], known: Collection[str]) -> None:
    """Either spelling of a field is accepted."""
    refuse_unknown([re.sub(r"_(.)", lambda found: found[1].upper(), f) for f in fields], known)


def _named(content: dict[str, Any], kind: str) -> list[tuple[str | None, str]]:
    return [(part[kind].get("id"), part[kind]["name"]) for part in content["parts"] if kind in part]


def _check_tool_turns(contents: list[dict[str, Any]]) -> None:
    calls: list[tuple[str | None, str]] = []
    for content in contents:
        if content.get("role") == "model":  # One turn of the model's may span several contents.
            calls += _named(content, "functionCall")
            continue
        if _named(content, "functionResponse") != calls:
            raise Refusal(
                "A turn of calls needs one turn of responses, with the same ids and names."
            )
        for part in content["parts"]:
            if "functionResponse" in part:
                _check_result(part["functionResponse"])
        calls = []


def _check_result(result: dict[str, Any]) -> None:
    if not isinstance(result["response"], dict):
        raise Refusal("A function's response must be an object.")
    files = [file for part in result.get("parts") or () for file in part.values() if file]
    for name in references(result["response"]):
        if not any(file.get("displayName") == name for file in files):
            raise Refusal(f"The referenced name `{name}` in a response matches no displayName.")


def _check_signatures(
    contents: list[dict[str, Any]], is_signed: Callable[[str], bool], calls_need_signing: bool
) -> None:
    in_current_turn = True
    for role, run in groupby(reversed(contents), lambda content: content.get("role")):
        parts = [part for content in reversed(list(run)) for part in content["parts"]]
        if not all(is_signed(p["thoughtSignature"]) for p in parts if "thoughtSignature" in p):
            raise Refusal("Corrupted thought signature.")
        first_call = next((part for part in parts if "functionCall" in part), None)
        unsigned = first_call and "thoughtSignature" not in first_call
        if unsigned and in_current_turn and calls_need_signing:
            raise Refusal("A function call is missing a thought_signature.")
        if role != "model" and not any("functionResponse" in part for part in parts):
            in_current_turn = False
