"""A conversation with an image, streamed, saved and continued, and then a tool loop."""

import os
import struct
import zlib

from google_interactions import Client, Media, TextDelta, ToolCall, ToolResult, dumps, loads
from google_interactions_testing import Call, Emulator, Say


def weather(city: str) -> dict[str, object]:
    """Look up the weather in a city. The figures are made up."""
    return {"city": city, "celsius": 3 * len(city)}


def converse(client: Client) -> None:
    model = client.model("gemini-3.6-flash", system_instruction="Answer in one sentence.")

    print("\n> What colour is this image?")
    with model.stream(["What colour is this image?", blue_square()]) as stream:
        for piece in stream.iter_text():
            print(piece, end="", flush=True)
        saved = dumps(stream.reply())
    print(f"\n(saved as {len(saved):,} characters of JSON, and loaded again)")

    print("\n> Why is the sky that colour?")
    reply = model.generate("Why is the sky that colour?", continuation=loads(saved).continuation)
    print(reply.text)

    question = "Is it warmer in Oslo or in Nairobi?"
    print(f"\n> {question}")
    with model.run_stream(question, tools=[weather], continuation=reply.continuation) as stream:
        for event in stream:
            match event:
                case ToolCall(name=name, arguments=arguments):
                    print(f"(calls {name} with {arguments})")
                case ToolResult(content=content):
                    print(f"(gets {content})")
                case TextDelta(text):
                    print(text, end="", flush=True)
    print()


def blue_square() -> Media:
    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT" + zlib.compress((b"\0" + b"\x30\x70\xe0" * 64) * 64))
    return Media.from_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND"), "image/png")


if os.environ.get("GOOGLE_API_KEY") or os.environ.get("GEMINI_API_KEY"):
    with Client() as client:
        print(f"A key is set, so this talks to Gemini at {client.base_url}.")
        converse(client)
else:
    print(
        "No GOOGLE_API_KEY is set, so this talks to the local emulator. Its answers are scripted."
    )
    os.environ["no_proxy"] = "127.0.0.1"
    with Emulator(
        Say("The image is a plain square of blue.", pace=0.05),
        "Air scatters blue light far more than red.",
        Say(calls=[Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Nairobi"})]),
        Say("Nairobi is warmer, at 21 °C against 12 °C in Oslo.", pace=0.05),
    ) as emulator:
        converse(Client("emulator-key", base_url=emulator.url))
