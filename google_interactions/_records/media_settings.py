"""What the dialects and the gate share about the settings for media."""

from collections.abc import Mapping
from typing import Any

MEDIA_OUTPUT_SETTINGS = ("modalities", "aspect_ratio", "image_size", "voice", "speakers")


def output_modalities(settings: Mapping[str, Any]) -> list[str]:
    """Return the kinds of output that the settings ask for, or an empty list for the default.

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
    """Return seconds as the service writes a duration, such as `10.5s`."""
    return f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"
