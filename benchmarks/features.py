"""Each feature's CPU time at two sizes: `python benchmarks/features.py [part of a name]`."""

import asyncio
import dataclasses
import os
import statistics
import sys
from functools import partial

import contenders
import server
from scaling import ROUNDS, median_times, print_case, print_columns
from tables import print_heading, print_row
from timing import command_cpu_ms, compile_sources

from google_interactions import Client, Media, dumps, loads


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
    model, tools = model_at(f"{url}/call-20", **dialect), [tool(n) for n in range(size)]
    return lambda: model.run("Hi", tools=tools).status, "completed"


def typed_items(url, size):
    model = model_at(f"{url}/json-{size}")
    return lambda: len(model.generate("Hi", output=list[Item]).parsed), size


def partial_items(url, size):
    model = model_at(f"{url}/pieces-{size}")
    return lambda: max(map(len, model.stream("Hi", output=list[Item]).iter_partial())), size


def partial_items_async(url, size):
    model, loop = model_at(f"{url}/pieces-{size}"), asyncio.new_event_loop()

    async def read():
        stream = model.stream("Hi", output=list[Item])
        return max([len(items) async for items in stream.aiter_partial()])

    return lambda: loop.run_until_complete(read()), size


def many_calls(url, size):
    model, tools = model_at(f"{url}/calls-{size}"), [tool(0)]
    return lambda: model.run("Hi", tools=tools).status, "completed"


def large_result(url, size):
    model, rows = model_at(f"{url}/call-20"), [Item(f"Item {n}", n) for n in range(size)]

    def tool_0(city: str) -> list[Item]:
        return rows

    return lambda: model.run("Hi", tools=[tool_0]).status, "completed"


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
    ("A stream", 300, "deltas", streamed),
    ("An async stream", 300, "deltas", streamed_async),
    ("A Flask response", 300, "deltas", flask_response),
    ("A Django response under WSGI", 300, "deltas", django_response),
    ("A Django response under ASGI", 300, "deltas", partial(django_response, asgi=True)),
    ("A call on a history", 50, "turns", replayed),
    ("A call with an image", 1_000_000, "bytes", image),
    ("One large event", 1_600_000, "bytes", large_event),
    ("A ``run`` of two rounds", 5, "tools", run_tools),
    ("A ``run`` with many calls", 6, "calls", many_calls),
    ("A ``run`` with a large result", 700, "items", large_result),
    ("A call's streamed arguments", 300, "fragments", fragmented),
    ("Typed output", 100, "items", typed_items),
    ("``iter_partial``", 170, "items", partial_items),
    ("``aiter_partial``", 170, "items", partial_items_async),
    ("``prepare`` with a type seen before", 50, "fields", wide_type),
    ("Output by JSON Schema", 50, "fields", wide_schema),
    ("A reply in non-ASCII text", 100, "citations", cited),
    ("``footnoted``", 100, "citations", footnoted),
    ("``dumps`` and ``loads`` of a reply", 100, "citations", saved_citations),
    ("``dumps`` of a continuation", 50, "turns", dumped),
    ("``loads`` of a continuation", 50, "turns", loaded),
]
IN_BOTH_DIALECTS = (streamed, replayed, image, large_event, run_tools, cited)
SETTING_UP = {
    "A new chat and one turn": new_chat,
    "A new ``Client`` and one call": new_client,
    "A new bare ``Session`` and one call": new_session,
}


def print_setting_up(url) -> None:
    print_heading("Work", "CPU ms")
    for label, case in SETTING_UP.items():
        print_row(label, *median_times(case, url, [None]))
    compile_sources()
    environment = os.environ | {"GOOGLE_API_KEY": "key", "GOOGLE_GEMINI_BASE_URL": f"{url}/text-20"}
    for arguments in (["--help"], ["ask", "--model", server.MODEL, "Hi"]):
        command = [sys.executable, "-m", "google_interactions_cli", *arguments]
        times = [command_cpu_ms(command, env=environment)[0] for _ in range(ROUNDS)]
        print_row(f"``google-interactions {arguments[0]}``", statistics.median(times))


def main(wanted: str = "") -> None:
    print_columns()
    with server.running() as url:
        for label, size, unit, case in CASES:
            if wanted in label:
                other = partial(case, dialect="google_genai") if case in IN_BOTH_DIALECTS else None
                print_case(label, size, unit, url, case, other)
        if not wanted:
            print_setting_up(url)


if __name__ == "__main__":
    main(*sys.argv[1:])
