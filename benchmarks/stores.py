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
from tables import pair, print_heading, print_row

from google_interactions import Client, MemoryStore, Message, Model, Store
from google_interactions.store_kit import Entry, IndexedStore, IndexKey

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from services import postgres_server, redis_server

QUESTION = "What should I know about this, and what would you do next? " * 2
WINDOW_ROUNDS = 41
ENTRY = Entry(b"x" * 1400, {})
KEY = IndexKey(updated=1, status="completed")


def milliseconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return (clock() - start) * 1000


def start_stores(stack: ExitStack) -> dict[str, str]:
    """Return the URL of an empty store of each kind."""
    urls = {"SQLite": f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/chats.db"}
    servers = (("PostgreSQL", "sqlalchemy+", postgres_server), ("Redis", "", redis_server))
    for name, scheme, start in servers:
        try:
            urls[name] = scheme + stack.enter_context(start())
        except pytest.skip.Exception as reason:
            print(reason)
    return urls


def read_and_write(store: IndexedStore, count: int) -> list[float]:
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
    return list(map(median, [*zip(*rounds, strict=True), whole]))


def django_url(stack: ExitStack) -> str:
    import django
    from django.conf import settings
    from django.core.management import call_command

    path = f"{stack.enter_context(tempfile.TemporaryDirectory())}/site.db"
    settings.configure(
        INSTALLED_APPS=["google_interactions_django"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}},
    )
    django.setup()
    call_command("migrate", verbosity=0)
    return "django:"


def windowed_turns(name: str, model: Model, storage: Store | str) -> None:
    """Time a turn with a window of 20, in a short conversation and in a long one."""
    turn = [Message("user", QUESTION), Message("assistant", "An answer. " * 60)]
    lengths = (50, 5000)
    for length in lengths:
        model.chat(storage, f"{length} turns").extend(turn * (length - WINDOW_ROUNDS // 2))

    def take_turn(length: int) -> None:
        assert "word99" in model.chat(storage, f"{length} turns", window=20).send(QUESTION).text

    rounds = [  # In turns, so that a busy machine slows both alike.
        [milliseconds(partial(take_turn, length), time.process_time) for length in lengths]
        for _ in range(WINDOW_ROUNDS)
    ]
    short, long = map(median, zip(*rounds, strict=True))
    print_row(name, short, long, long / short)


def main() -> None:
    with ExitStack() as stack:
        client = Client("key", base_url=stack.enter_context(server.running()) + "/text-100")
        urls = start_stores(stack) | {"Django on SQLite": django_url(stack)}
        print_heading("Store", "At 50 turns", "At 5,000 turns", "Ratio")
        for name, storage in ({"Memory": MemoryStore()} | urls).items():
            windowed_turns(name, client.model(server.MODEL), storage)
        print_heading(
            "Store", "Read the last", "Read the last 21", "Replace the last 2", "Read all"
        )
        for name, url in urls.items():
            store = client.store(url)
            assert isinstance(store, IndexedStore)
            short, long = read_and_write(store, 50), read_and_write(store, 5000)
            print_row(name, *map(pair, short, long))


if __name__ == "__main__":
    main()
