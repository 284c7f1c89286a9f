"""`google-interactions emulate`."""

import shlex
import threading
from collections import deque

import click

from google_interactions_testing import Emulator, Say

from .terminal import note, write

_SECONDS = click.FloatRange(0, 3600)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The default is a free one.")
@click.option(
    "--say",
    "texts",
    multiple=True,
    default=["This is the emulator, which gives every request the same answer."],
    help="An answer. Several are given in order, and the last one repeats.",
)
@click.option("--delay", type=_SECONDS, default=0, help="Seconds before each answer.")
@click.option("--pace", type=_SECONDS, default=0, help="Seconds between streamed words.")
def emulate(port: int, texts: tuple[str, ...], delay: float, pace: float) -> None:
    """Serve the emulator on 127.0.0.1 until Ctrl-C. It is scripted, and is not a model."""
    *first, last = (Say(text, delay=delay, pace=pace) for text in texts)
    try:
        emulator = Emulator(*first, default=last, port=port)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on port {port}: {error.strerror}") from None
    with emulator:
        emulator.requests = deque(maxlen=0)
        for name, value in emulator.environment.items():
            write(f"export {name}={shlex.quote(value)}\n")
        note("Set these variables where your program runs. Ctrl-C stops the emulator.")
        threading.Event().wait()
