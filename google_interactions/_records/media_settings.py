"""What the dialects and the gate share about the settings for media."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from .media import Media

MEDIA_OUTPUT_SETTINGS = ("modalities", "aspect_ratio", "image_size", "voice", "speakers")


def output_modalities(settings: Mapping[str, Any]) -> list[str]:
    """Return the kinds of output that `settings` ask for, or an empty list for the default.

    Without `modalities`, an image option asks for an image, and a speech option for audio.
    """
    if "modalities" in settings:
        return list(settings["modalities"])
    implied = []
    if "aspect_ratio" in settings or "image_size" in settings:
        implied.append("image")
    if "voice" in settings or "speakers" in settings:
        implied.append("audio")
    return implied


def duration(seconds: float) -> str:
    """Return `seconds` as the service writes a duration, such as `10.5s`."""
    return f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"


def with_wire_options(
    media: Media, *, resolution: object, start_offset: object, end_offset: object, fps: object
) -> Media:
    """Return media from a history with the options that its native step names.

    If `Media` refuses one of the values, no option is set.

    Args:
        media: The file, without options.
        resolution: The step's resolution, or None.
        start_offset: A duration such as `10.5s`, or None.
        end_offset: A duration, or None.
        fps: The step's frames per second, or None.
    """
    options: dict[str, Any] = {"resolution": resolution, "fps": fps}
    try:
        for name, value in (("start_offset", start_offset), ("end_offset", end_offset)):
            options[name] = None if value is None else float(str(value).removesuffix("s"))
        is_plain = all(value is None for value in options.values())
        return media if is_plain else dataclasses.replace(media, **options)
    except ValueError:
        return media
