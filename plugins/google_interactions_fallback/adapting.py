"""Fits a request to another model, without changing what it asks for."""

from collections.abc import Sequence

from google_interactions import Profile, Request

_LEVELS = ("minimal", "low", "medium", "high", "xhigh")


def adapt(request: Request, model: str, profile: Profile) -> Request:
    """Change only how the model thinks and whether it streams. Tools, files and output stay."""
    settings = dict(request.settings)
    level, levels = settings.get("thinking_level"), profile.thinking_levels
    if profile.reasoning is False:
        settings.pop("thinking_level", None)
        settings.pop("thinking_summaries", None)
    elif level is not None and levels is not None and level not in levels:
        settings["thinking_level"] = _nearest(level, levels)
    stream = request.stream and profile.streaming is not False
    return request.replace(model=model, settings=settings, stream=stream)


def makes_same_media(request: Request, own: Profile, other: Profile) -> bool:
    """Return False if the request's model draws or speaks unasked, and the other one cannot."""
    if "modalities" in request.settings:  # The capability check covers what is asked for.
        return True
    lacks_images = own.image_output and other.image_output is False
    return not (lacks_images or (own.audio_output and other.audio_output is False))


def _nearest(wanted: str, offered: Sequence[str]) -> str | None:
    """Return the nearest level, or None for the model's default if the levels have no order."""
    if wanted not in _LEVELS:
        return None
    return min(
        (level for level in _LEVELS if level in offered),
        key=lambda level: abs(_LEVELS.index(level) - _LEVELS.index(wanted)),
        default=None,
    )
