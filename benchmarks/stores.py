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

from google_interactions import Client, Model, Store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from services import postgres_server, redis_server

QUESTION = "What should I know about this, and what would you do next? " * 2
INSTRUCTION = "You are a patient assistant who answers in plain words. " * 40


def milliseconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return (clock() - start) * 1000


def load_and_save(name: str, store: Store, turn: bytes) -> None:
    for count in (10, 200, 2000):
        id = f"{count} turns"
        store.save(id, 0, 0, [turn] * count)
        loads, saves = [], []
        for _ in range(30):
            loads.append(milliseconds(partial(store.load, id), time.perf_counter))
            save = partial(store.save, id, store.load(id).revision, count, [turn])
            saves.append(milliseconds(save, time.perf_counter))
            store.save(id, store.load(id).revision, count, [])
        print(f"{name:12}{count:6,}{median(loads):10.2f}{median(saves):10.2f}")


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
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        client = Client("key", base_url=stack.enter_context(server.running()) + "/text-100")
        model = client.model(server.MODEL)
        urls = {"sqlite": f"sqlite:///{folder}/chats.db"}
        for name, scheme, start in (
            ("postgresql", "sqlalchemy+", postgres_server),
            ("redis", "", redis_server),
        ):
            try:
                urls[name] = scheme + stack.enter_context(start())
            except pytest.skip.Exception as reason:
                print(reason)
        sample = model.chat()
        sample.send(QUESTION)
        (turn,) = sample.store.load(sample.id).turns
        print(
            f"Median ms by the clock, for turns of {len(turn):,} bytes. Only SQLite syncs to disk."
        )
        print(f"{'store':12}{'turns':>6}{'load':>10}{'save':>10}")
        for name, url in urls.items():
            load_and_save(name, client.store(url), turn)
        whole_request(model, urls["sqlite"])


if __name__ == "__main__":
    main()
