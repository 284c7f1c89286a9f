"""Images and video as input."""

import dataclasses
import struct
import zlib

from google_interactions import Media

from ..trial import Trial, expect, expect_answer, expect_usage, once

# A sample that Google hosts. The service fetches it; we do not.
_SCONES = "https://storage.googleapis.com/generativeai-downloads/images/scones.jpg"
_VIDEO = "https://www.youtube.com/watch?v=9hE5-98ZeCg"  # The sample in Google's video guide.


def _red_png(side: int) -> bytes:
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress((b"\0" + b"\xff\0\0" * side) * side),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


RED_SQUARE = Media.from_bytes(_red_png(64), "image/png")


def inline_image(trial: Trial) -> None:
    expect_answer(trial.model.generate((RED_SQUARE, "What colour is this? One word.")), "red")


def image_by_uri(trial: Trial) -> None:
    prompt = "Which baked goods are these? Answer in a few words."
    expect_answer(trial.model.generate((Media.from_uri(_SCONES), prompt)), "scone")


def image_resolution(trial: Trial) -> None:
    def tokens(resolution: str) -> int:
        image = dataclasses.replace(RED_SQUARE, resolution=resolution)
        return expect_usage(trial.model.generate((image, "What colour is this?"))).input_tokens

    low, high = tokens("low"), tokens("high")
    expect(low < high, f"Low resolution took {low} tokens, and high took {high}")


def video_clip(trial: Trial) -> None:
    def tokens(seconds: int, fps: int) -> int:
        clip = Media.from_uri(_VIDEO, start_offset=10, end_offset=10 + seconds, fps=fps)
        return expect_usage(trial.model.generate((clip, "What is shown? One line."))).input_tokens

    short, longer, denser = tokens(4, 1), tokens(12, 1), tokens(4, 3)
    expect(short < longer, "The offsets were ignored")
    expect(short < denser, "The frame rate was ignored")


SCENARIOS = once(inline_image, image_by_uri, image_resolution, video_clip)
