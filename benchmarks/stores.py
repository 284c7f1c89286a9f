"""What stored conversations cost. Run it as `python benchmarks/stores.py`.

It starts its own Redis and PostgreSQL, as the tests do, and leaves out one that is not installed.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import pytest
import server

from google_interactions import Client, Model
from google_interactions.store_kit import Entry, IndexedStore, IndexKey

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from services import postgres_server, redis_server

QUESTION = "What should I know about this, and what would you do next? " * 2
INSTRUCTION = "You are a patient assistant who answers in plain words. " * 40
ENTRY = Entry(b"x" * 1400, {})
KEY = IndexKey(updated=1, status="completed")


def milliseconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return (clock() - start) * 1000


def start_stores(stack: ExitStack) -> dict[str, str]:
    """Return the URL of an empty store of each kind."""
    urls = {"sqlite": f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/chats.db"}
    servers = (("postgresql", "sqlalchemy+", postgres_server), ("redis", "", redis_server))
    for name, scheme, start in servers:
        try:
            urls[name] = scheme + stack.enter_context(start())
        except pytest.skip.Exception as reason:
            print(reason)
    return urls


def read_and_write(name: str, store: IndexedStore) -> None:
    for count in (50, 5000):
        id = f"{count} entries"
        store.write(id, 0, 0, [ENTRY] * count, KEY)
        rounds = [
            [
                milliseconds(work, time.perf_counter)
                for work in (
                    partial(store.read, id, -1),
                    partial(store.read, id, -21),
                    partial(store.write, id, revision, count - 2, [ENTRY] * 2, KEY),
                )
            ]
            for revision in range(1, 102)
        ]
        whole = [milliseconds(partial(store.read, id), time.perf_counter) for _ in range(11)]
        columns = [*zip(*rounds, strict=True), whole]
        print(f"{name:12}{count:8,}", *(f"{median(column):10.2f}" for column in columns))


def whole_request(model: Model, url: str) -> None:
    chat = model.chat(url, "long", system_instruction=INSTRUCTION)
    for _ in range(200):
        continuation = chat.send(QUESTION).continuation

    def from_memory() -> None:
        model.generate(QUESTION, continuation=continuation)

    def stored() -> None:
        model.chat(url, "long", system_instruction=INSTRUCTION).send(QUESTION)

    memory, sqlite = [], []
    for _ in range(200):  # In turns, so that a busy machine slows both alike.
        memory.append(milliseconds(from_memory, time.process_time))
        sqlite.append(milliseconds(stored, time.process_time))
        chat.undo()
    ratio = median(sqlite) / median(memory)
    print("\nThe client's CPU for a request after 200 turns, median ms")
    print(f"from memory {median(memory):.2f}, from SQLite {median(sqlite):.2f}")
    print(f"{ratio:.2f} times; the target is 3 at most")


def main() -> None:
    with ExitStack() as stack:
        client = Client("key", base_url=stack.enter_context(server.running()) + "/text-100")
        urls = start_stores(stack)
        print(f"Median ms by the clock, for entries of {len(ENTRY.data):,} bytes.")
        columns = ("last", "last 21", "replace 2", "read all")
        print(f"{'store':12}{'entries':>8}", *(f"{column:>10}" for column in columns))
        for name, url in urls.items():
            store = client.store(url)
            assert isinstance(store, IndexedStore)
            read_and_write(name, store)
        whole_request(client.model(server.MODEL), urls["sqlite"])


if __name__ == "__main__":
    main()
