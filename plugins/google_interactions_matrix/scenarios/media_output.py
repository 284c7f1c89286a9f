"""Generated images and speech. These use models of their own, which a key may lack."""

import io
import struct
import wave
from collections.abc import Iterator
from contextlib import contextmanager

from google_interactions import APIError, AudioDelta, Media, Model, Text

from ..trial import Failed, Inconclusive, Trial, expect, once

_IMAGE_MODEL = "gemini-3.1-flash-image"
_SPEECH_MODEL = "gemini-3.8-flash-tts"


@contextmanager
def _using(trial: Trial, name: str) -> Iterator[Model]:
    try:
        yield trial.client.model(name)
    except APIError as error:
        # Google's documentation gives speech to v1beta alone.
        lacks_speech = name == _SPEECH_MODEL and trial.client.base_url.endswith("/v1")
        if error.affects_model or (lacks_speech and error.status_code == 400):
            raise Inconclusive(f"This key or version cannot use {name}: {error.message}") from None
        raise


def generated_image(trial: Trial) -> None:
    with _using(trial, _IMAGE_MODEL) as model:
        reply = model.generate("Draw a plain red circle.", aspect_ratio="16:9", image_size="1K")
    expect(reply.media, "The model drew nothing")
    width, height = _image_size(reply.media[0].data or b"")
    expect(1.7 < width / max(height, 1) < 1.85, f"{width} by {height} is not 16:9")


def generated_speech(trial: Trial) -> None:
    with _using(trial, _SPEECH_MODEL) as model:
        _expect_sound(model.generate("Good morning, everyone.", voice="Kore").media)


def streamed_speech(trial: Trial) -> None:
    with _using(trial, _SPEECH_MODEL) as model:
        stream = model.stream("Good morning, everyone.", voice="Kore")
        pieces = [event for event in stream if isinstance(event, AudioDelta)]
    expect(all(piece.sample_rate for piece in pieces), "A piece of sound has no sample rate")
    _expect_sound(stream.reply().media)


def spoken_dialogue(trial: Trial) -> None:
    lines = [Text.spoken("Is it raining?", speaker="Ann"), Text.spoken("Again.", speaker="Bob")]
    with _using(trial, _SPEECH_MODEL) as model:
        _expect_sound(model.generate(lines, speakers={"Ann": "Kore", "Bob": "Puck"}).media)


def _expect_sound(media: list[Media]) -> None:
    expect(media, "The model made no sound")
    with wave.open(io.BytesIO(media[0].playable().data or b"")) as sound:
        seconds = sound.getnframes() / sound.getframerate()
    expect(0.5 < seconds < 30, f"The speech lasts {seconds:.2f} s")


def _image_size(data: bytes) -> tuple[int, int]:
    """Return the width and height of a PNG or a JPEG."""
    if data.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", data, 16)
    position = 2
    while data.startswith(b"\xff\xd8") and position + 9 <= len(data):
        marker, length, _, height, width = struct.unpack_from(">HHBHH", data, position)
        if marker in (0xFFC0, 0xFFC1, 0xFFC2):  # The start of the frame.
            return width, height
        position += 2 + length
    raise Failed("The image is neither a PNG nor a JPEG")


SCENARIOS = once(generated_image, generated_speech, streamed_speech, spoken_dialogue)
