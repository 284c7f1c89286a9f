"""Translates an Interactions body into a generateContent body, in order to count its tokens."""

import json
from collections.abc import Iterator
from typing import Any

from .mending import PLACEHOLDER_SIGNATURE

Json = dict[str, Any]

_HOSTED_TOOLS = {
    "google_search": "googleSearch",
    "url_context": "urlContext",
    "code_execution": "codeExecution",
}
_CLIP_FIELDS = {"start_offset": "startOffset", "end_offset": "endOffset", "fps": "fps"}


def from_interaction(body: Json) -> Json:
    request: Json = {"contents": _contents(body["input"])}
    if instruction := body.get("system_instruction"):
        request["systemInstruction"] = {"parts": [{"text": instruction}]}
    if tools := _tools(body.get("tools", [])):
        request["tools"] = tools
    formats = body.get("response_format", [])
    for entry in formats if isinstance(formats, list) else [formats]:
        if "schema" in entry:
            request["generationConfig"] = {
                "responseMimeType": "application/json",
                "responseJsonSchema": entry["schema"],
            }
    return request


def _tools(tools: list[Json]) -> list[Json]:
    functions = [
        {"name": tool["name"]}
        | ({"description": tool["description"]} if "description" in tool else {})
        | ({"parametersJsonSchema": tool["parameters"]} if "parameters" in tool else {})
        for tool in tools
        if tool["type"] == "function"
    ]
    hosted: list[Json] = [
        {_HOSTED_TOOLS[t["type"]]: {}} for t in tools if t["type"] in _HOSTED_TOOLS
    ]
    return [{"functionDeclarations": functions}, *hosted] if functions else hosted


def _contents(steps: list[Json]) -> list[Json]:
    """Translate steps. Consecutive model steps make one content, and so do consecutive results."""
    contents: list[Json] = []
    previous_side = None
    for side, parts in _parts_by_step(steps):
        if side != previous_side or side == "user":
            contents.append({"role": "model" if side == "model" else "user", "parts": []})
        contents[-1]["parts"] += parts
        previous_side = side
    calls: list[Json] = []
    for content in contents:
        if content["role"] == "model":
            calls = [part for part in content["parts"] if "functionCall" in part]
            if calls:
                calls[0].setdefault("thoughtSignature", PLACEHOLDER_SIGNATURE)
        elif "functionResponse" in content["parts"][0]:  # These must be in the calls' order.
            order = {part["functionCall"]["id"]: index for index, part in enumerate(calls)}
            content["parts"].sort(key=lambda part: order.get(part["functionResponse"]["id"], 0))
    return contents


def _parts_by_step(steps: list[Json]) -> Iterator[tuple[str, list[Json]]]:
    # An Interactions thought step becomes a signature on the part that follows it.
    signature = None
    for step in steps:
        kind = step["type"]
        if kind == "thought":
            signature = step.get("signature") or signature
        elif parts := _parts(step):
            side = {"user_input": "user", "function_result": "tool"}.get(kind, "model")
            if signature and side == "model":
                parts[0]["thoughtSignature"] = signature
            signature = None
            yield side, parts


def _parts(step: Json) -> list[Json]:
    kind = step["type"]
    if kind in ("user_input", "model_output"):
        return list(map(_block, step.get("content") or ()))
    if kind == "function_call":
        call = {"id": step["id"], "name": step["name"], "args": step.get("arguments") or {}}
        return [{"functionCall": call}]
    if kind == "function_result":
        return [{"functionResponse": _result(step)}]
    # A hosted tool's step has no equivalent here, so its content is counted as text.
    shown = step.get("arguments") or step.get("result")
    return [{"text": json.dumps(shown, ensure_ascii=False)}] if shown else []


def _result(step: Json) -> Json:
    value, files = step.get("result"), []
    if isinstance(value, list):
        parts = list(map(_block, value))
        files = [part for part in parts if "text" not in part]
        texts = [part["text"] for part in parts if "text" in part] or [""]
        value = texts[0] if len(texts) == 1 else texts
    response = {"error" if step.get("is_error") else "output": value}
    result = {"id": step["call_id"], "name": step.get("name", ""), "response": response}
    return {**result, "parts": files} if files else result


def _block(block: Json) -> Json:
    if "data" not in block and "uri" not in block:
        text = block["text"] if block["type"] == "text" else json.dumps(block, ensure_ascii=False)
        return {"text": text}
    typed = {}
    if mime_type := block.get("mime_type"):
        rate = f";rate={block['sample_rate']}" if block.get("sample_rate") else ""
        channels = f";channels={block['channels']}" if block.get("channels") else ""
        is_raw = mime_type == "audio/l16"
        typed["mimeType"] = mime_type + rate + channels if is_raw else mime_type
    part: Json
    if block.get("data") is None:
        part = {"fileData": {**typed, "fileUri": block["uri"]}}
    else:
        part = {"inlineData": {**typed, "data": block["data"]}}
    if resolution := block.get("resolution"):
        part["mediaResolution"] = {"level": f"MEDIA_RESOLUTION_{resolution.upper()}"}
    if isinstance(clip := block.get("processing"), dict):
        fields = {theirs: clip[ours] for ours, theirs in _CLIP_FIELDS.items() if ours in clip}
        part[f"{block['type']}Metadata"] = fields
    return part
