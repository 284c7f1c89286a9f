"""What a page of conversations costs. Run it as `python benchmarks/pages.py`.

It takes a few minutes, most of which go to storing 100,000 conversations in each store.
"""

import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from google_interactions import Client
from google_interactions.store_kit import Entry, IndexedStore, IndexKey
from stores import milliseconds, start_stores

LIMIT = 20
QUERIES = {
    "all": ("", None),
    "few": ("few/", None),
    "nearly all": ("most/", None),
    "status": ("", ["paused"]),
    "usual status": ("", ["completed"]),
    "both": ("most/", ["paused", "interrupted"]),
    "1 in 100": ("most/7/", None),
    "oldest tenth": ("most/old/", None),
}


def add(store: IndexedStore, numbers: range) -> None:
    """The first 100 hold the 25 under few/ and the 25 that are paused, so those are the oldest."""
    for number in numbers:
        folder = "old" if number < 10_000 else number % 100
        id = f"few/{number}" if number < 25 else f"most/{folder}/{number}"
        key = IndexKey(updated=number, status="paused" if 25 <= number < 50 else "completed")
        store.write(id, 0, 0, [Entry(b"x" * 300, {})], key)


def main() -> None:
    print(f"Median ms by the clock for a page of {LIMIT}")
    print(f"{'store':12}{'among':>8}", *(f"{name:>13}" for name in QUERIES))
    with ExitStack() as stack:
        for name, url in start_stores(stack).items():
            store = Client("key").store(url)
            assert isinstance(store, IndexedStore)
            for numbers in (range(100), range(100, 100_000)):
                add(store, numbers)
                pages = [partial(store.page, *query, LIMIT, None) for query in QUERIES.values()]
                times = [
                    [milliseconds(each, time.perf_counter) for _ in range(31)] for each in pages
                ]
                print(f"{name:12}{numbers.stop:8,}", *(f"{median(t):13.2f}" for t in times))


if __name__ == "__main__":
    main()
