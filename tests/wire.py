"""Shorthand for replies that the emulator's script cannot say, because they are wrong or odd."""

import json
import time

from google_interactions_testing import Raw, sse

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def start(index, type, **fields):
    return {"event_type": "step.start", "index": index, "step": {"type": type, **fields}}


def delta(index, type, **fields):
    return {"event_type": "step.delta", "index": index, "delta": {"type": type, **fields}}


def stop(index, **fields):
    return {"event_type": "step.stop", "index": index, **fields}


def completed(status="completed", **fields):
    return {"event_type": "interaction.completed", "interaction": {"status": status, **fields}}


def output(*texts):
    return {"type": "model_output", "content": [{"type": "text", "text": text} for text in texts]}


def user(text):
    return output(text) | {"type": "user_input"}


def text_events(*pieces, index=0):
    deltas = [delta(index, "text", text=piece) for piece in pieces]
    return [start(index, "model_output"), *deltas, stop(index)]


def events(*items):
    return Raw(sse(*items))


def document(*steps, status="completed", **fields):
    return Raw(json.dumps({"status": status, "steps": steps, **fields}).encode())


def eventually(condition, seconds=20):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)
