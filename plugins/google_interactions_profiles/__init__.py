"""What Google's models are known to support.

A fact is False only where Google's documentation rules it out. Where that is silent or disagrees
with itself the fact is None, which allows the request: a stale table must not block anyone.
"""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from google_interactions import Profile, hookimpl

__all__ = ["PROFILES"]

_LOW_TO_HIGH = ("low", "medium", "high")

_THINKER = Profile(reasoning=True, streaming=True, thinking_levels=_LOW_TO_HIGH)
# Google's pages disagree on whether Gemini 4 takes a schema beside tools.
_GEMINI_4 = replace(
    _THINKER,
    function_calling=True,
    hosted_tools=True,
    structured_output=True,
    hosted_tools_with_functions=True,
)
_GEMINI_4_XHIGH = replace(_GEMINI_4, thinking_levels=(*_LOW_TO_HIGH, "xhigh"))
_GEMINI_3 = replace(
    _GEMINI_4, structured_output_with_tools=True, image_output=False, audio_output=False
)
_GEMINI_3_MINIMAL = replace(_GEMINI_3, thinking_levels=("minimal", *_LOW_TO_HIGH))
_IMAGE = Profile(image_output=True, audio_output=False)
_IMAGE_MODELS = (
    *("gemini-3.1-flash-image", "gemini-3.1-flash-lite-image", "gemini-3-pro-image"),
    *("gemini-2.5-flash-image", "gemini-nano-banana-2.1", "gemini-nano-banana-3"),
)
# A speech model answers with audio alone, so it can give neither a call nor JSON.
_SPEECH = Profile(
    audio_output=True, image_output=False, function_calling=False, structured_output=False
)
_SPEECH_MODELS = (
    *("gemini-3.8-flash-tts", "gemini-3.8-flash-lite-tts", "gemini-3.1-flash-tts-preview"),
    "gemini-2.5-flash-preview-tts",
)

PROFILES: Mapping[str, Profile] = MappingProxyType(
    {
        "gemini-helium": replace(_THINKER, thinking_levels=("minimal", *_LOW_TO_HIGH, "xhigh")),
        "gemini-4-neon": _GEMINI_4_XHIGH,
        "gemini-4-hydrogen": _GEMINI_4_XHIGH,
        "gemini-4-carbon": _GEMINI_4,
        "gemini-4-argon": _GEMINI_4,
        "gemini-3.8-flash": _GEMINI_3,
        "gemini-3.7-flash": _GEMINI_3,  # Google routes it to 3.8.
        "gemini-3.6-flash": _GEMINI_3_MINIMAL,
        "gemini-3.5-flash": _GEMINI_3_MINIMAL,  # Google routes it to 3.6.
        "gemini-3.5-flash-lite": _GEMINI_3_MINIMAL,
        "gemini-3.1-pro-preview": _GEMINI_3,
        "gemini-3.1-pro-preview-customtools": _GEMINI_3,
        "gemini-3.1-flash-lite": _GEMINI_3_MINIMAL,
        "gemini-3-flash-preview": _GEMINI_3_MINIMAL,
        "gemini-2.5-flash-lite": replace(
            _THINKER,
            hosted_tools=True,
            structured_output_with_tools=False,
            hosted_tools_with_functions=False,
        ),
        **dict.fromkeys(_IMAGE_MODELS, _IMAGE),
        **dict.fromkeys(_SPEECH_MODELS, _SPEECH),
    }
)
"""The profile of each model, by its exact name."""


@hookimpl
def model_profile(model: str) -> Profile | None:
    return PROFILES.get(model)
