"""Images, inline and by address."""

import struct
import zlib

from google_interactions import Media

from ..trial import Trial, expect_answer, once

# A sample that Google hosts. The service fetches it; we do not.
_SCONES = "https://storage.googleapis.com/generativeai-downloads/images/scones.jpg"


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


SCENARIOS = once(inline_image, image_by_uri)
