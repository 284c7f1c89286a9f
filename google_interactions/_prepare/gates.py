"""Refuses what the model or the dialect is known not to support."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from .._errors import CapabilityError, RequestError
from .._records.media_settings import output_modalities
from .._records.profile import Profile
from .._records.request import Request
from .._records.tools import Function, HostedTool
from .sizes import check_inline_sizes


def _has(request: Request, kind: type) -> bool:
    return any(isinstance(tool, kind) for tool in request.tools)


_FLAGS: dict[str, Callable[[Request], bool]] = {
    "function_calling": lambda request: _has(request, Function),
    "hosted_tools": lambda request: _has(request, HostedTool),
    "structured_output": lambda request: request.output is not None,
    "reasoning": lambda request: (
        "thinking_level" in request.settings or request.settings.get("thinking_summaries") == "auto"
    ),
    "vision": lambda request: any(media.kind in ("image", "video") for media in request.media()),
    "streaming": lambda request: request.stream,
}
_FEATURES = _FLAGS | {
    "structured_output_with_tools": lambda request: bool(request.output and request.tools),
    "hosted_tools_with_functions": lambda request: (
        _has(request, Function) and _has(request, HostedTool)
    ),
    "image_output": lambda request: "image" in output_modalities(request.settings),
    "audio_output": lambda request: "audio" in output_modalities(request.settings),
}
_MODALITIES_BY_SETTING = {
    "aspect_ratio": ("image", "video"),
    "image_size": ("image",),
    "voice": ("audio",),
    "speakers": ("audio",),
}


class Gate:
    def __init__(
        self,
        dialect: Profile,
        model: Profile | None,
        override: Profile | Mapping[str, object] | None,
    ) -> None:
        lacking: dict[str, Any] = {
            name: False for name, value in vars(dialect).items() if value is False
        }
        facts = vars(model or Profile()) | lacking | _overrides(override)
        self.profile = Profile(**facts)
        self._ruled_out = [name for name in _FEATURES if facts[name] is False]
        self.capabilities = frozenset(_FLAGS).difference(self._ruled_out)

    def check(self, request: Request) -> None:
        _check_media_settings(request)
        check_inline_sizes(request)
        for name in self._ruled_out:
            if _FEATURES[name](request):
                raise _refusal(request, name, {name: True})
        level, levels = request.settings.get("thinking_level"), self.profile.thinking_levels
        if level is not None and levels is not None and level not in levels:
            feature = f"thinking_level={level!r} (it has {', '.join(levels)})"
            raise _refusal(request, feature, {"thinking_levels": [*levels, level]})


def _check_media_settings(request: Request) -> None:
    """Refuse settings that contradict each other, since one would be silently ignored."""
    settings = request.settings
    modalities = output_modalities(settings)
    if not modalities:
        return
    if "voice" in settings and "speakers" in settings:
        raise RequestError("Give voice for one speaker or speakers for several, but not both")
    for name, kinds in _MODALITIES_BY_SETTING.items():
        if name in settings and not any(kind in modalities for kind in kinds):
            raise RequestError(f"{name} needs {kinds[0]!r} in modalities")
    if request.output is not None and "text" not in modalities:
        raise RequestError("Structured output is text, so output= needs 'text' in modalities")


def _overrides(override: Profile | Mapping[str, object] | None) -> dict[str, Any]:
    if override is None:
        return {}
    if isinstance(override, Profile):
        override = {name: value for name, value in vars(override).items() if value is not None}
    if not isinstance(override, Mapping):
        raise RequestError("profile must be a Profile or a dict")
    known = [field.name for field in dataclasses.fields(Profile)]
    for name, value in override.items():
        if name not in known:
            raise RequestError(f"A profile has no {name!r}. It has: {', '.join(known)}")
        if value is not None and not isinstance(value, bool if name in _FEATURES else list | tuple):
            expected = "True, False" if name in _FEATURES else "a list"
            raise RequestError(f"The profile's {name} must be {expected} or None")
    return dict(override)


def _refusal(request: Request, feature: str, override: dict[str, object]) -> CapabilityError:
    return CapabilityError(
        f"{request.model} on the {request.dialect} dialect does not support {feature}. If that is "
        f"out of date, override it: client.model({request.model!r}, profile={override!r})"
    )
