"""A server in a process of its own, so that its CPU time is not the client's.

The base URL says what to answer: `<address>/text-3000` is 3,000 words, and so on. `paced-N` is
text that comes a word at a time, as a model writes it, and `late-N` comes after N ms. `call-N`
calls a function, and answers its result with N words. `calls-N` makes N calls at once, and
`rounds-N` makes them one after another.
"""

import collections
import contextlib
import functools
import json
import multiprocessing
import os
import random
import re
import threading
import time

import requests

from google_interactions_testing import Call, Cite, Emulator, Raw, Received, Say, sse

MODEL = "gemini-3.6-flash"
DIMENSIONS = 768


def reply(kind: str, size: int) -> Say:
    if kind == "cited":
        spans = [f"Søk {n} på 日本語." for n in range(size)]
        cites = [Cite(span, f"https://example.com/{n}") for n, span in enumerate(spans)]
        return Say([span * 5 for span in spans], citations=cites)
    if kind == "json":
        return Say([json.dumps([{"name": f"Item {n}", "count": n} for n in range(size)])])
    if kind == "pieces":
        text = "".join(reply("json", size).text)
        return Say([text[start : start + 40] for start in range(0, len(text), 40)])
    if kind == "calls":
        return Say(calls=[Call("tool_0", {"city": f"City {n}"}) for n in range(size)])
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
def rendered(kind: str, size: int, path: str, stream: bool) -> Raw:
    """Render each reply once, so that the server keeps ahead of the client."""
    if kind == "fragments":
        return Raw(fragments(size))
    with Emulator(reply(kind, size), strict=False) as emulator:
        data = requests.post(emulator.url + path, json={"model": MODEL, "stream": stream}).content
    if not stream:
        return Raw(data, headers={"Content-Type": "application/json"})
    events = data.replace(b"\r\n", b"\n").split(b"\n\n")[:-1]  # One HTTP chunk for each.
    return Raw([each + b"\n\n" for each in events], headers={"Content-Type": "text/event-stream"})


def paced(events: list[bytes]):
    for event in events:
        yield event
        time.sleep(0.001)


def ends_with_result(body: bytes) -> bool:
    """Whether a function's result follows the last question."""
    return max(body.rfind(b"function_result"), body.rfind(b"functionResponse")) > body.rfind(b"?")


def answer(request: Received) -> Raw:
    kind, number, path = re.fullmatch(r"/(\w+)-(\d+)(/.*)", request.path).groups()
    size, edges = int(number), path.encode() + request.body[:300] + request.body[-300:]
    if kind == "late":
        time.sleep(size / 1000)
        size = 100
    if kind == "rounds":  # The size tells the replies apart, so that each call has its own id.
        done = request.body.count(b"function_result")
        kind, size = ("call", done) if done < size else ("text", 20)
    elif kind in ("call", "calls") and ends_with_result(request.body):
        kind, size = "text", size if kind == "call" else 20
    raw = rendered(kind, size, path, bool(re.search(rb'"stream": ?true|streamGenerate', edges)))
    return Raw(paced(raw.body), headers=raw.headers) if kind == "paced" else raw


@functools.cache
def vectors(count: int) -> Raw:
    """The emulator's own vectors are mostly zeros, which would be too quick to parse."""
    values = [round(random.Random(n).uniform(-0.1, 0.1), 9) for n in range(DIMENSIONS)]
    body = json.dumps({"embeddings": [{"values": values}] * count})
    return Raw(body.encode(), headers={"Content-Type": "application/json"})


def serve(pipe) -> None:
    emulator = Emulator(default=answer, strict=False)
    emulator.requests = collections.deque(maxlen=1)
    emulator.route(
        "POST", "/models/[^/]+:batchEmbedContents", lambda sent: vectors(len(sent.json["requests"]))
    )
    pipe.send(emulator.url)
    threading.Event().wait()


@contextlib.contextmanager
def running():
    """Yield the server's address."""
    os.environ["no_proxy"] = "127.0.0.1"
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(
        target=serve, args=(theirs,), daemon=True
    )
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
