"""Files, and the settings for generated images and speech, in generateContent's words."""

from collections.abc import Mapping
from typing import Any

from google_interactions import CapabilityError, Media
from google_interactions.dialect_kit import duration, output_modalities


def media_part(media: Media) -> dict[str, Any]:
    typed = {"mimeType": _mime_type(media)} if media.mime_type else {}
    part: dict[str, Any]
    if media.uri is None:
        part = {"inlineData": {**typed, "data": media.encoded}}
    else:
        part = {"fileData": {**typed, "fileUri": media.uri}}
    if media.resolution:
        part["mediaResolution"] = {"level": f"MEDIA_RESOLUTION_{media.resolution.upper()}"}
    clip: dict[str, object] = {}
    if media.start_offset is not None:
        clip["startOffset"] = duration(media.start_offset)
    if media.end_offset is not None:
        clip["endOffset"] = duration(media.end_offset)
    if media.fps is not None:
        clip["fps"] = media.fps
    if clip:
        part[f"{media.kind}Metadata"] = clip
    return part


def _mime_type(media: Media) -> str | None:
    """Return the MIME type. For raw audio it includes the format, which has no fields here."""
    if not media.is_pcm:
        return media.mime_type
    rate = f";rate={media.sample_rate}" if media.sample_rate else ""
    channels = f";channels={media.channels}" if media.channels else ""
    return f"audio/l16{rate}{channels}"


def output_fields(settings: Mapping[str, Any]) -> dict[str, object]:
    """Return the fields that ask for media, keyed by their dotted places in the body."""
    fields: dict[str, object] = {}
    modalities = output_modalities(settings)
    if "video" in modalities:
        raise CapabilityError("The google_genai dialect cannot ask for video: use the default one")
    if modalities:
        fields["generationConfig.responseModalities"] = [name.upper() for name in modalities]
    if "aspect_ratio" in settings:
        fields["generationConfig.imageConfig.aspectRatio"] = settings["aspect_ratio"]
    if "image_size" in settings:
        fields["generationConfig.imageConfig.imageSize"] = settings["image_size"]
    if "voice" in settings:
        fields["generationConfig.speechConfig.voiceConfig"] = _voice(settings["voice"])
    if "speakers" in settings:
        fields["generationConfig.speechConfig.multiSpeakerVoiceConfig"] = {
            "speakerVoiceConfigs": [
                {"speaker": speaker, "voiceConfig": _voice(voice)}
                for speaker, voice in settings["speakers"].items()
            ]
        }
    return fields


def _voice(name: str) -> dict[str, object]:
    return {"prebuiltVoiceConfig": {"voiceName": name}}
