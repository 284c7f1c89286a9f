"""Builds the expected generateContent call from the request, independently of the encoder."""

import json
from typing import Any
from urllib.parse import unquote, urlsplit

from google_interactions import (
    AuditError,
    Function,
    HostedTool,
    Media,
    Request,
    Text,
    ToolCall,
    ToolResult,
    WireRequest,
)
from google_interactions.dialect_kit import duration, holds_reference, output_modalities
from google_interactions_audit import audit_body, audit_tier

from .call_ids import LOCAL_PREFIX

_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE", "validated": "VALIDATED"}


def audit(request: Request, wire: WireRequest) -> None:
    # Here the address, and not the body, says which model answers and whether it streams.
    address = urlsplit(wire.url)
    model, _, method = address.path.rpartition("/models/")[2].partition(":")
    if "/" in model or unquote(model, errors="surrogatepass") != request.model:
        raise AuditError("The encoded request differs from the call: its address has another model")
    asked = ("streamGenerateContent", "alt=sse") if request.stream else ("generateContent", "")
    if (method, address.query) != asked:
        raise AuditError("The encoded request differs from the call: its address has another mode")
    audit_body(request, wire, _body(request, audit_tier(request, wire)))


def _body(request: Request, tier: str | None) -> dict[str, Any]:
    settings = dict(request.settings)
    level, summaries = settings.get("thinking_level"), settings.get("thinking_summaries")
    safety, choice = settings.get("safety_settings"), request.tool_choice
    functions = [_function(tool) for tool in request.tools if isinstance(tool, Function)]
    hosted = [t.declarations[request.dialect] for t in request.tools if isinstance(t, HostedTool)]
    instruction = request.system_instruction
    body = _object(
        contents=[*request.history, *_contents(request)],
        systemInstruction={"parts": [{"text": instruction}]} if instruction else None,
        continuationToken=request.continuation_token,
        tools=[*filter(None, [_object(functionDeclarations=functions or None)]), *hosted] or None,
        toolConfig=_object(
            includeServerSideToolInvocations=True if functions and hosted else None,
            functionCallingConfig=_object(
                mode=_MODES[choice] if isinstance(choice, str) else choice and "ANY",
                allowedFunctionNames=None if isinstance(choice, str) else choice,
            ),
        ),
        generationConfig=_object(
            maxOutputTokens=settings.get("max_output_tokens"),
            stopSequences=settings.get("stop_sequences"),
            seed=settings.get("seed"),
            temperature=settings.get("temperature"),
            topP=settings.get("top_p"),
            responseMimeType=request.output and "application/json",
            responseJsonSchema=request.output and request.output.encoded,
            responseModalities=[name.upper() for name in output_modalities(settings)] or None,
            imageConfig=_object(
                aspectRatio=settings.get("aspect_ratio"), imageSize=settings.get("image_size")
            ),
            speechConfig=_speech(settings.get("voice"), settings.get("speakers", {})),
            thinkingConfig=_object(
                thinkingLevel=level and level.upper(),
                includeThoughts=summaries and summaries != "none",
            ),
        ),
        safetySettings=safety and list(map(_safety, safety)),
        serviceTier=tier,
        labels=settings.get("labels"),
    )
    return body or {}


def _object(**fields: object) -> dict[str, Any] | None:
    """Return the fields that are set, or None if none is."""
    return {name: value for name, value in fields.items() if value is not None} or None


def _function(tool: Function) -> object:
    schema = tool.schema and tool.schema.encoded
    return _object(
        name=tool.name, description=tool.description or None, parametersJsonSchema=schema
    )


def _speech(voice: str | None, speakers: dict[str, str]) -> object:
    def config(name: str | None) -> object:
        return _object(prebuiltVoiceConfig=_object(voiceName=name))

    several = [_object(speaker=name, voiceConfig=config(speakers[name])) for name in speakers]
    return _object(
        voiceConfig=config(voice),
        multiSpeakerVoiceConfig=_object(speakerVoiceConfigs=several or None),
    )


def _safety(setting: dict[str, str]) -> object:
    rest = {key: value.upper() for key, value in setting.items() if key != "type"}
    return {**rest, "category": f"harm_category_{setting['type']}".upper()}


def _contents(request: Request) -> list[dict[str, Any]]:
    contents: list[dict[str, Any]] = []
    pending = request.continuation.pending if request.continuation else ()
    slots = {call.id: index for index, call in enumerate(pending)}  # Where each result belongs.
    previous = None
    for message in request.messages:
        if message.role == "user" or message.role != previous:
            parts: list[object] = [None] * len(slots) if message.role == "tool" else []
            role = "model" if message.role == "assistant" else "user"
            contents.append({"role": role, "parts": parts})
        previous = message.role
        for part in message.parts:
            if isinstance(part, ToolResult):
                parts[slots.pop(part.call_id)] = {"functionResponse": _response(part)}
            elif isinstance(part, ToolCall):
                call = _object(id=_sent(part.id), name=part.prefix + part.name, args=part.arguments)
                signature = None if slots else "skip_thought_signature_validator"
                parts.append(_object(functionCall=call, thoughtSignature=signature))
                slots[part.id] = len(slots)
            elif isinstance(part, Media) or part.text:  # Empty text is left out.
                parts.append(_line(part) if isinstance(part, Text) else _file(part))
    return contents


def _sent(call_id: str) -> str | None:
    return None if call_id.startswith(LOCAL_PREFIX) else call_id


def _line(part: Text) -> object:
    directions = part.speech_directions
    return _object(text=part.text, speechMetadata=directions) if directions else _text(part)


def _text(part: Text) -> object:
    return _object(text=part.text, annotations=part.annotations or None)


def _file(part: Media) -> object:
    mime_type = part.mime_type
    if part.is_pcm:
        stated = _object(rate=part.sample_rate, channels=part.channels) or {}
        mime_type = ";".join(["audio/l16", *(f"{name}={stated[name]}" for name in stated)])
    clip = _object(
        startOffset=None if part.start_offset is None else duration(part.start_offset),
        endOffset=None if part.end_offset is None else duration(part.end_offset),
        fps=part.fps,
    )
    return _object(
        inlineData=None if part.uri else _object(mimeType=mime_type, data=part.encoded),
        fileData=_object(mimeType=mime_type, fileUri=part.uri) if part.uri else None,
        mediaResolution=part.resolution
        and {"level": f"media_resolution_{part.resolution}".upper()},
        videoMetadata=clip if part.kind == "video" else None,
        audioMetadata=clip if part.kind == "audio" else None,
    )


def _response(result: ToolResult) -> object:
    value: object = result.value
    files, texts = [], []
    if isinstance(value, tuple):
        for part in value:
            if isinstance(part, Media):
                files.append(_file(part))
            else:
                texts.append(_text(part) if part.annotations else part.text)
        value = texts if len(texts) > 1 else next(iter(texts), "")
    if holds_reference(value):
        value = json.dumps(value, ensure_ascii=False)
    return _object(
        id=_sent(result.call_id),
        name=result.name,
        response={"error": value} if result.is_error else {"output": value},
        parts=files or None,
    )
