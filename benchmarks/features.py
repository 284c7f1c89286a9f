"""Each feature's CPU time at two sizes: `python benchmarks/features.py [part of a name]`.

Each case takes the server's address and a size, and returns the work and what it must return.
"""

import asyncio
import dataclasses
import os
import statistics
import sys
from functools import partial

import contenders
import server
from timing import command_cpu_ms, compile_sources, cpu_ms

from google_interactions import Client, Media, dumps, loads

ROUNDS = 5


@dataclasses.dataclass
class Item:
    name: str
    count: int


def model_at(url, dialect="google_interactions"):
    return Client("key", base_url=url).model(server.MODEL, dialect=dialect)


def tool(number):
    def function(city: str, days: int = 1) -> str:
        """Look up the weather.

        Args:
            city: Where.
        """
        return "Cold"

    function.__name__ = f"tool_{number}"
    return function


def history(model, turns):
    continuation = None
    for _ in range(turns):
        continuation = model.generate("And then?", continuation=continuation).continuation
    return continuation


def streamed(url, size, **dialect):
    model = model_at(f"{url}/text-{size}", **dialect)
    return lambda: len(list(model.stream("Hi").iter_text())), size


def streamed_async(url, size):
    model, loop = model_at(f"{url}/text-{size}"), asyncio.new_event_loop()

    async def read():
        return len([piece async for piece in model.stream("Hi").aiter_text()])

    return lambda: loop.run_until_complete(read()), size


def replayed(url, size, **dialect):
    model = model_at(f"{url}/text-100", **dialect)
    continuation = history(model, size)
    return lambda: model.generate("Hi", continuation=continuation).status, "completed"


def image(url, size, **dialect):
    model, data = model_at(f"{url}/text-20", **dialect), os.urandom(size)
    return lambda: model.generate(Media.from_bytes(data, "image/png")).status, "completed"


def run_tools(url, size, **dialect):
    model, tools = model_at(f"{url}/call-1", **dialect), [tool(n) for n in range(size)]
    return lambda: model.run("Hi", tools=tools).status, "completed"


def typed_items(url, size):
    model = model_at(f"{url}/json-{size}")
    return lambda: len(model.generate("Hi", output=list[Item]).parsed), size


def wide_type(url, size):
    fields = [(f"field_{n}", list[Item] | None, None) for n in range(size)]
    model, kind = model_at(f"{url}/json-1"), dataclasses.make_dataclass("Wide", fields)
    return lambda: model.prepare("Hi", output=kind).body.count(b'"field_'), size


def wide_schema(url, size):
    fields = {f"field_{n}": {"type": "string", "description": "A field."} for n in range(size)}
    schema = {"type": "array", "items": {"type": "object", "properties": fields}}
    model = model_at(f"{url}/json-1")
    return lambda: len(model.generate("Hi", output=schema).parsed), 1


def cited(url, size, **dialect):
    model = model_at(f"{url}/cited-{size}", **dialect)
    return lambda: len(model.generate("Hi").citations), size


def footnoted(url, size):
    reply = model_at(f"{url}/cited-{size}").generate("Hi")
    return lambda: reply.footnoted().count("example.com") >= size, True


def fragmented(url, size):
    model, tools = model_at(f"{url}/fragments-{size}"), [tool(0)]
    return lambda: model.stream("Hi", tools=tools).reply().tool_calls[0].arguments, {
        "city": "Oslo" * size
    }


def large_event(url, size, **dialect):
    model = model_at(f"{url}/event-{size}", **dialect)
    return lambda: len(model.stream("Hi").reply().text), size


def dumped(url, size):
    continuation = history(model_at(f"{url}/text-100"), size)
    return lambda: dumps(continuation).count("word99"), size


def loaded(url, size):
    continuation = history(model_at(f"{url}/text-100"), size)
    return partial(loads, dumps(continuation)), continuation


def saved_citations(url, size):
    reply = model_at(f"{url}/cited-{size}").generate("Hi")
    return lambda: loads(dumps(reply)).citations, reply.citations


def flask_response(url, size):
    from flask import Flask

    from google_interactions_flask import stream_response

    app, model = Flask(__name__), model_at(f"{url}/text-{size}")
    app.get("/")(lambda: stream_response(model.stream("Hi")))
    return lambda: app.test_client().get("/").data.count(b"event: text"), size


def django_response(url, size, asgi=False):
    import django
    from django.conf import settings

    from google_interactions_django import stream_response

    if not settings.configured:
        settings.configure()
        django.setup()
    model, loop = model_at(f"{url}/text-{size}"), asyncio.new_event_loop()

    async def read(response):
        return [chunk async for chunk in response]

    def work():
        response = stream_response(model.stream("Hi"))
        chunks = loop.run_until_complete(read(response)) if asgi else response
        return b"".join(chunks).count(b"event: text")

    return work, size


def new_client(url, size):
    return lambda: model_at(f"{url}/text-20").generate("Hi").status, "completed"


def new_session(url, size):
    return lambda: contenders.bare(f"{url}/text-20")().count("word"), 20


def new_chat(url, size):
    model = model_at(f"{url}/text-20")
    return lambda: model.chat().send("Hi").status, "completed"


CASES = [
    ("Stream, deltas", streamed, 300, True),
    ("Async stream, deltas", streamed_async, 300, False),
    ("History, turns", replayed, 50, True),
    ("Image, bytes", image, 1_000_000, True),
    ("A run of two rounds, tools", run_tools, 5, True),
    ("Typed output, items", typed_items, 100, False),
    ("prepare() with a type, fields", wide_type, 50, False),
    ("Output by JSON Schema, fields", wide_schema, 50, False),
    ("Non-ASCII text, citations", cited, 100, True),
    ("Footnotes, citations", footnoted, 100, False),
    ("Arguments, fragments", fragmented, 300, False),
    ("One event, bytes", large_event, 1_600_000, True),
    ("dumps, turns", dumped, 50, False),
    ("loads, turns", loaded, 50, False),
    ("dumps and loads, citations", saved_citations, 100, False),
    ("Flask response, deltas", flask_response, 300, False),
    ("Django WSGI response, deltas", django_response, 300, False),
    ("Django ASGI response, deltas", partial(django_response, asgi=True), 300, False),
    ("A new Client and a call", new_client, None, False),
    ("A new bare Session and a call", new_session, None, False),
    ("A new chat and a turn", new_chat, None, False),
]


def measure(label, case, url, size) -> None:
    sizes = [size, 10 * size] if size else [None]
    works = [case(url, each) for each in sizes]
    assert all(work() == expected for work, expected in works), label
    rounds = [[cpu_ms(work, 0.1) for work, _ in works] for _ in range(ROUNDS)]
    figures = [statistics.median(column) for column in zip(*rounds, strict=True)]
    if size:
        figures.append(figures[1] / figures[0])
    print(f"{label:46}{size or 1:10,}", *(f"{each:9.2f}" for each in figures), flush=True)


def command_line(url) -> None:
    compile_sources()
    environment = os.environ | {"GOOGLE_API_KEY": "key", "GOOGLE_GEMINI_BASE_URL": f"{url}/text-20"}
    for arguments in (["--help"], ["ask", "--model", server.MODEL, "Hi"]):
        command = [sys.executable, "-m", "google_interactions_cli", *arguments]
        times = [command_cpu_ms(command, env=environment)[0] for _ in range(ROUNDS)]
        print(f"{'Command line, ' + arguments[0]:46}{1:10} {statistics.median(times):9.2f}")


def main(wanted: str = "") -> None:
    print(f"{'CPU ms':46}{'size':>10}{'at size':>10}{'at 10x':>10}{'growth':>10}")
    with server.running() as url:
        for label, case, size, both_dialects in CASES:
            if wanted in label:
                measure(label, case, url, size)
            if wanted in label and both_dialects:
                measure(f"{label} (google_genai)", partial(case, dialect="google_genai"), url, size)
        if wanted in "Command line":
            command_line(url)


if __name__ == "__main__":
    main(*sys.argv[1:])
