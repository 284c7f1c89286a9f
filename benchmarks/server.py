"""A server in a process of its own, so that its CPU time is not the client's.

The name of the model says what to answer: `text-3000` is 3,000 words, and so on.
"""

import collections
import contextlib
import functools
import json
import multiprocessing
import re
import threading

import requests

from google_interactions_testing import Call, Cite, Emulator, Raw, Received, Say, sse


def reply(kind: str, size: int) -> Say:
    if kind == "cited":
        spans = [f"Søk {n} på 日本語." for n in range(size)]
        cites = [Cite(span, f"https://example.com/{n}") for n, span in enumerate(spans)]
        return Say([span * 5 for span in spans], citations=cites)
    if kind == "json":
        return Say([json.dumps([{"name": f"Item {n}", "count": n} for n in range(size)])])
    if kind == "event":
        return Say(["x" * size])
    if kind == "call":
        return Say(calls=[Call("tool_0", {"city": "Oslo"})])
    return Say([f" word{n}" for n in range(size)])


def fragments(count: int) -> list[bytes]:
    call = {"type": "function_call", "id": "c", "name": "tool_0"}
    pieces = ['{"city":"', *["Oslo"] * count, '"}']
    deltas = [{"type": "arguments_delta", "arguments": piece} for piece in pieces]
    events = [
        {"event_type": "step.start", "index": 0, "step": call},
        *({"event_type": "step.delta", "index": 0, "delta": delta} for delta in deltas),
        {"event_type": "step.stop", "index": 0},
        {"event_type": "interaction.completed", "interaction": {"status": "requires_action"}},
    ]
    return list(map(sse, events))


@functools.cache
def rendered(path: str, model: str, stream: bool) -> Raw:
    """Render each reply once, so that the server keeps ahead of the client."""
    kind, size = model.split("-")
    if kind == "fragments":
        return Raw(fragments(int(size)))
    with Emulator(reply(kind, int(size)), strict=False) as emulator:
        data = requests.post(emulator.url + path, json={"model": model, "stream": stream}).content
    if not stream:
        return Raw(data, headers={"Content-Type": "application/json"})
    events = re.findall(rb"(?s).*?(?:\n\n|\r\n\r\n)", data)  # One HTTP chunk for each.
    return Raw(events, headers={"Content-Type": "text/event-stream"})


def answer(request: Received) -> Raw:
    edges = request.path.encode() + request.body[:300] + request.body[-300:]
    model = re.search(rb"(text|cited|json|event|call|fragments)-\d+", edges)[0].decode()
    if model.startswith("call") and re.search(rb"function_result|functionResponse", request.body):
        model = "text-20"
    stream = bool(re.search(rb'"stream": ?true|streamGenerate', edges))
    return rendered(request.path, model, stream)


def serve(pipe) -> None:
    emulator = Emulator(default=answer, strict=False)
    emulator.requests = collections.deque(maxlen=1)
    pipe.send(emulator.url)
    threading.Event().wait()


@contextlib.contextmanager
def running():
    """Yield the server's address."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(
        target=serve, args=(theirs,), daemon=True
    )
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
