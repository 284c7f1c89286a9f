"""What the plugins cost at two sizes: `python benchmarks/plugin_costs.py [part of a name]`.

Each figure includes the call that the plugin works on.
"""

import os
import sys
from functools import partial
from pathlib import Path

import server
from chats import QUESTION, chat_of, folder, print_cases, send_and_undo, serial
from features import history, model_at

from google_interactions import Client, Media
from google_interactions_cache import Cache
from google_interactions_cost import Budget
from google_interactions_embeddings import embed
from google_interactions_fallback import Fallback
from google_interactions_files import Uploads
from google_interactions_genai import count_tokens
from google_interactions_mcp import MCPServer

PLUGINS = {
    "No plugin": list,
    "A ``Cache`` hit": lambda: [Cache(f"{folder.name}/cache-{next(serial)}")],
    "``Budget``": lambda: [Budget(1_000_000)],
    "``Fallback``": lambda: [Fallback("gemini-3.5-flash-lite")],
    "``Uploads``": lambda: [Uploads()],
}


def model_with(plugins, url):
    return Client("key", base_url=url, plugins=plugins()).model(server.MODEL)


def on_history(plugins, url, size):
    continuation = history(model_at(f"{url}/text-100"), size)
    model = model_with(plugins, f"{url}/text-100")
    return lambda: model.generate("Hi", continuation=continuation).status, "completed"


def on_stream(plugins, url, size):
    model = model_with(plugins, f"{url}/text-{size}")
    return lambda: "".join(model.stream("Hi").iter_text()).count("word"), size


def on_stored_file(plugins, url, size):
    chat = chat_of(url, 0, plugins=plugins())
    chat.send([Media.from_bytes(os.urandom(size), "application/pdf"), QUESTION])
    return partial(send_and_undo, chat), ("completed", True)


def embedded(url, size):
    client, texts = Client("key", base_url=url), [QUESTION] * size
    return lambda: len(embed(client, texts, dimensions=server.DIMENSIONS)), size


def counted(url, size):
    model = model_at(f"{url}/text-100")
    continuation = history(model, size)
    return lambda: count_tokens(model, "Hi", continuation=continuation) > size, True


def through_mcp(url, size):
    tools = [MCPServer([sys.executable, Path(__file__).with_name("mcp_weather.py")])]
    model = model_at(f"{url}/calls-{size}")
    return lambda: model.run(QUESTION, tools=tools).text.count("word"), 20


CASES = [
    *(
        (f"{name}, {work}", size, unit, partial(case, plugins))
        for work, size, unit, case in [
            ("a call on a history", 70, "turns", on_history),
            ("a stream", 400, "deltas", on_stream),
            ("a stored turn with a file, and ``undo``", 1_300_000, "bytes", on_stored_file),
        ]
        for name, plugins in PLUGINS.items()
    ),
    (f"``embed``, in {server.DIMENSIONS} dimensions", 30, "texts", embedded),
    ("``count_tokens``", 70, "turns", counted),
    ("A ``run`` that calls an MCP server", 6, "calls", through_mcp),
]


if __name__ == "__main__":
    print_cases(CASES, *sys.argv[1:])
