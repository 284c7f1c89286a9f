"""A `Request` as the address and the body of a generateContent call."""

import re
from typing import Any

from google_interactions import Function, Request, RequestError, WireRequest
from google_interactions.dialect_kit import (
    Encoded,
    is_vertex,
    merge_json,
    model_path,
    vertex_tier_headers,
)

from .contents import new_contents
from .media import output_fields

_CONTENT_FIELDS = ("contents", "systemInstruction", "continuationToken")
_PLACES = {
    "thinking_level": "generationConfig.thinkingConfig.thinkingLevel",
    "thinking_summaries": "generationConfig.thinkingConfig.includeThoughts",
    "max_output_tokens": "generationConfig.maxOutputTokens",
    "stop_sequences": "generationConfig.stopSequences",
    "seed": "generationConfig.seed",
    "temperature": "generationConfig.temperature",
    "top_p": "generationConfig.topP",
    "service_tier": "serviceTier",
    "safety_settings": "safetySettings",
    "labels": "labels",
}
_MODE = "toolConfig.functionCallingConfig.mode"
_ALLOWED = "toolConfig.functionCallingConfig.allowedFunctionNames"
_SHOW_HOSTED = "toolConfig.includeServerSideToolInvocations"
_OURS = {*_CONTENT_FIELDS, *_PLACES.values(), _MODE, _ALLOWED, "tools", "model"}
_OTHER_SCHEMAS = {"generationConfig.responseSchema", "generationConfig.responseFormat"}
_GROUPS = {
    *("generationConfig", "generationConfig.thinkingConfig"),
    *("generationConfig.imageConfig", "generationConfig.speechConfig"),
    *("toolConfig", "toolConfig.functionCallingConfig"),
}


def encode(request: Request, base_url: str) -> WireRequest:
    steps = tuple(map(Encoded.of, new_contents(request)))
    # The order is that of `request.spans`: history, files, tool schemas, the output's schema.
    fields = {"contents": [*request.history, *steps], **_fields(request)}
    headers = {}
    if "serviceTier" in fields and is_vertex(base_url):
        headers = vertex_tier_headers(str(fields.pop("serviceTier")))
    body: dict[str, Any] = {}
    for place, value in fields.items():
        *groups, name = place.split(".")
        owner = body
        for group in groups:
            owner = owner.setdefault(group, {})
        owner[name] = value
    if request.extra:
        taken = _OURS | fields.keys() | (_OTHER_SCHEMAS if request.output else set())
        _refuse_collisions(request.extra, taken)
        body = merge_json(body, request.extra)
    method = "streamGenerateContent?alt=sse" if request.stream else "generateContent"
    return WireRequest(
        dialect=request.dialect,
        url=f"{base_url}/{model_path(base_url, request.model)}:{method}",
        body=Encoded.of(body),
        steps=steps,
        content_fields=_CONTENT_FIELDS,
        headers=headers,
    )


def _fields(request: Request) -> dict[str, object]:
    """Return all but the contents, keyed by their dotted places in the body."""
    fields: dict[str, object] = {}
    if request.system_instruction:  # An empty one only cancels an earlier one.
        fields["systemInstruction"] = {"parts": [{"text": request.system_instruction}]}
    if request.continuation_token is not None:
        fields["continuationToken"] = request.continuation_token
    functions = [_declaration(tool) for tool in request.tools if isinstance(tool, Function)]
    hosted = [t.declarations[request.dialect] for t in request.tools if not isinstance(t, Function)]
    if request.tools:
        fields["tools"] = [{"functionDeclarations": functions}, *hosted] if functions else hosted
    if functions and hosted:  # The model needs its hosted steps back, beside the results.
        fields[_SHOW_HOSTED] = True
    if isinstance(choice := request.tool_choice, str):
        fields[_MODE] = "ANY" if choice == "required" else choice.upper()
    elif choice:
        fields |= {_MODE: "ANY", _ALLOWED: choice}
    if request.output:
        fields["generationConfig.responseMimeType"] = "application/json"
        fields["generationConfig.responseJsonSchema"] = request.output.encoded
    for name, value in request.settings.items():
        if name in _PLACES:
            fields[_PLACES[name]] = _setting(name, value)
    return fields | output_fields(request.settings)


def _declaration(function: Function) -> dict[str, object]:
    declaration: dict[str, object] = {"name": function.name}
    if function.description:
        declaration["description"] = function.description
    if function.schema:
        declaration["parametersJsonSchema"] = function.schema.encoded
    return declaration


def _setting(name: str, value: Any) -> object:
    if name == "thinking_level":
        return value.upper()
    if name == "thinking_summaries":
        return value == "auto"
    return list(map(_safety_setting, value)) if name == "safety_settings" else value


def _safety_setting(given: dict[str, str]) -> dict[str, str]:
    setting = {key: value.upper() for key, value in given.items()}
    return {"category": "HARM_CATEGORY_" + setting.pop("type"), **setting}


def _refuse_collisions(extra: Any, taken: set[str], within: str = "") -> None:
    for key, value in extra.items():
        # The service takes either spelling of a field, so either one collides.
        name = re.sub(r"_([a-z])", lambda found: found[1].upper(), key)
        place = within + name
        if place in taken:
            raise RequestError(f"extra collides with {place}, which the client sets from an option")
        if place == "generationConfig.candidateCount" and value != 1:
            raise RequestError(f"A reply holds one answer, so extra may not ask for {place}")
        if place in _GROUPS:
            if not isinstance(value, dict):
                raise RequestError(f"In extra, {place} must be a dict")
            _refuse_collisions(value, taken, f"{place}.")
            if key != name and any(each.startswith(f"{place}.") for each in taken):
                raise RequestError(f"In extra, spell {key} as {name}, so that it can be merged")
