"""The options of a call: their types, and the checks on their names and values."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict

from .._errors import RequestError
from .._json import copy_json, merge_json
from .._records.continuation import Continuation
from .._records.reply import T
from .._records.text import check_text
from .._records.tools import Tool, TypeSchema
from .stateless import refuse_state

if TYPE_CHECKING:
    from types import UnionType
    from typing import _SpecialForm

    from marshmallow import Schema

    UntypedOutput = Schema | Mapping[str, Any] | TypeSchema | UnionType | _SpecialForm


class PlainOptions(TypedDict, total=False):
    """Every option of a call except `output`, which sets the type of `reply.parsed`."""

    system_instruction: str | None
    """Instructions for the model that apply to the whole conversation."""
    thinking_level: Literal["minimal", "low", "medium", "high", "xhigh"] | str | None
    """How much the model thinks before it answers. Each model has its own set of levels."""
    thinking_summaries: Literal["auto", "none"] | None
    """With `"auto"`, summaries of the model's thinking arrive in `reply.thoughts`."""
    max_output_tokens: int | None
    """The most tokens that the model may write. A reply that reaches it is `incomplete`."""
    stop_sequences: Sequence[str] | None
    """Strings at which the model stops writing."""
    seed: int | None
    """A seed for the model's sampling, which makes replies more repeatable."""
    temperature: float | None
    """How random the sampling is, from 0 up."""
    top_p: float | None
    """Sample only from the likeliest tokens whose probabilities add up to this, from 0 to 1."""
    service_tier: Literal["standard", "flex", "priority"] | str | None
    """`"flex"` costs less and may wait in a queue. `"priority"` costs more and is served first."""
    safety_settings: Sequence[Mapping[str, str]] | None
    """Content filters, such as `[{"type": "harassment", "threshold": "block_only_high"}]`."""
    labels: Mapping[str, str] | None
    """Your own names and values, which Google attaches to the request."""
    modalities: Sequence[Literal["text", "image", "audio", "video"]] | None
    """The kinds of output to produce. An image or speech option implies its own kind."""
    aspect_ratio: Literal["1:1", "2:3", "3:2", "3:4", "4:3", "9:16", "16:9", "21:9"] | str | None
    """The shape of a generated image or video."""
    image_size: Literal["512", "1K", "2K", "4K"] | str | None
    """The resolution of a generated image."""
    voice: str | None
    """The voice for generated speech, such as `"Kore"`."""
    speakers: Mapping[str, str] | None
    """The voice for each speaker of a dialogue, such as `{"Ann": "Kore", "Bob": "Puck"}`."""
    tools: Sequence[Tool] | None
    """The functions, tool sets and hosted tools that the model may use."""
    tool_choice: Literal["auto", "required", "none", "validated"] | Sequence[str] | None
    """Whether the model may or must call a tool. A list names functions of which it must call one.
    """
    validate: Callable[[Any], object] | None
    """Gets the parsed output, or the text, and raises `ValueError` to reject it."""
    reasks: int | None
    """How many times output that does not fit goes back to the model with the reason."""
    continuation: Continuation | None
    """An earlier reply's `continuation`, which is the history that this call goes on from."""
    timeout: float | None
    """Seconds for the whole call, retries included. The default is the client's."""
    stream: bool | None
    """Whether the reply is streamed over HTTP. `generate` returns the same reply either way."""
    context: Any
    """Your own value for plugins, such as the tenant. It is never sent or saved."""
    extra: Mapping[str, Any] | None
    """Fields to merge into the request's body, for settings that have no option."""


class Options(PlainOptions, Generic[T], total=False):
    """Every option of a call. None is the same as leaving it out."""

    output: type[Schema] | type[T] | UntypedOutput | None
    """A type or a JSON Schema for structured output, which arrives in `reply.parsed`."""


def _is_word(value: object) -> bool:
    # Any lower-case word passes, because Google adds values over time and refuses upper case.
    return isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_]*", value) is not None


def _matches(pattern: str) -> Callable[[object], bool]:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _is_modalities(value: Any) -> bool:
    known = _is_list_of(lambda item: item in ("text", "image", "audio", "video"))
    return known(value) and 0 < len(value) == len(set(value))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _is_list_of(check: Callable[[Any], bool]) -> Callable[[object], bool]:
    return lambda value: isinstance(value, list | tuple) and all(map(check, value))


def _is_string_map(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(each, str) for item in value.items() for each in item
    )


def _is_safety_setting(value: Any) -> bool:
    return (
        _is_string_map(value) and _is_word(value.get("type")) and _is_word(value.get("threshold"))
    )


_Rules = dict[str, tuple[Callable[[Any], bool], str]]

# The options that a dialect passes on to the service, in `Request.settings`.
SETTINGS: _Rules = {
    "thinking_level": (_is_word, "a lower-case level, such as 'low'"),
    "thinking_summaries": (lambda value: value in ("auto", "none"), "'auto' or 'none'"),
    "max_output_tokens": (lambda value: type(value) is int and value >= 0, "a whole number"),
    "stop_sequences": (_is_list_of(lambda item: isinstance(item, str)), "a list of strings"),
    "seed": (lambda value: type(value) is int, "an integer"),
    "temperature": (_is_number, "a number, zero or more"),
    "top_p": (lambda value: _is_number(value) and value <= 1, "a number from 0 to 1"),
    "service_tier": (_is_word, "a lower-case tier, such as 'flex'"),
    "safety_settings": (
        _is_list_of(_is_safety_setting),
        "a list like [{'type': 'harassment', 'threshold': 'block_only_high'}]",
    ),
    "labels": (_is_string_map, "a dict of strings"),
    "modalities": (_is_modalities, "a list of 'text', 'image', 'audio' or 'video'"),
    "aspect_ratio": (_matches(r"\d+:\d+"), "a ratio, such as '16:9'"),
    "image_size": (_matches(r"\d+(K|x\d+)?"), "a size, such as '512', '1K' or '2K'"),
    "voice": (_matches(r"\S.*"), "a voice's name, such as 'Kore'"),
    "speakers": (
        lambda value: _is_string_map(value) and len(value) > 0,
        "a dict from speakers to voices, such as {'Ann': 'Kore', 'Bob': 'Puck'}",
    ),
}
_RULES: _Rules = SETTINGS | {
    "system_instruction": (lambda value: isinstance(value, str), "a string"),
    "tools": (lambda value: isinstance(value, list | tuple), "a list"),
    "tool_choice": (
        lambda value: (
            value in ("auto", "required", "none", "validated")
            or (bool(value) and _is_list_of(lambda item: isinstance(item, str))(value))
        ),
        "'auto', 'required', 'none', 'validated' or a list of function names",
    ),
    "validate": (callable, "a function that takes the output"),
    "reasks": (lambda value: type(value) is int and 0 <= value <= 100, "a whole number up to 100"),
    "continuation": (lambda value: isinstance(value, Continuation), "a reply's .continuation"),
    "timeout": (lambda value: _is_number(value) and value > 0, "a positive number of seconds"),
    "stream": (lambda value: isinstance(value, bool), "True or False"),
    "extra": (lambda value: isinstance(value, Mapping), "a dict"),
}
# Hints for option names that belong to other clients, or to another of our methods.
_HINTS = {
    **dict.fromkeys(("max_rounds", "parallel", "approve"), "Only a run or a chat takes it."),
    **dict.fromkeys(("response_schema", "response_format"), "Pass a type or a schema as output=."),
    **dict.fromkeys(("config", "generation_config"), "Pass each setting as an option of its own."),
    "response_modalities": "Did you mean 'modalities'?",
    "speech_config": "Pass voice= or speakers=.",
    "image_config": "Pass aspect_ratio= and image_size=.",
    "system": "Did you mean 'system_instruction'?",
}


def check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are set, or raise a `RequestError` that names the bad one."""
    if not options:
        return {}
    refuse_state(options)
    checked = {}
    for name, value in options.items():
        if name == "store":
            continue
        if name not in Options.__optional_keys__:
            raise RequestError(_unknown(name))
        if value is None:
            continue
        if name in _RULES and not _RULES[name][0](value):
            found = repr(value)[:80] if name in SETTINGS else f"this {type(value).__name__}"
            raise RequestError(f"{name} must be {_RULES[name][1]}, not {found}")
        if name == "service_tier" and value == "deferred":
            raise RequestError(
                "service_tier='deferred' works only for requests that Google stores, and this "
                "client always sends store: false. Use 'flex' for a lower price"
            )
        if name == "system_instruction":
            check_text(value, name)
        elif name == "extra":
            refuse_state(value)
            value = copy_json(value, name)
        elif name in SETTINGS and not isinstance(value, str | int | float):
            value = copy_json(value, name)
        checked[name] = value
    return checked


def merge_options(defaults: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Lay checked options over checked defaults. Only `extra` is merged rather than replaced."""
    merged = {**defaults, **options}
    if "extra" in defaults and "extra" in options:
        merged["extra"] = merge_json(defaults["extra"], options["extra"])
    return merged


def streaming(options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("stream") not in (None, True):
        raise RequestError("A stream cannot have stream=False")
    return {**options, "stream": True}


def _unknown(name: str) -> str:
    import difflib

    if name in _HINTS:
        return f"Unknown option {name!r}. {_HINTS[name]}"
    close = difflib.get_close_matches(str(name), Options.__optional_keys__, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "Fields that Google adds can go in extra=."
    return f"Unknown option {name!r}. {hint}"
