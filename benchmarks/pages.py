"""What a page of conversations costs. Run it as `python benchmarks/pages.py`.

It takes a few minutes, most of which go to storing 100,000 conversations in each store.
"""

import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from tables import pair, print_heading, print_row

from google_interactions import Client
from google_interactions.store_kit import Entry, IndexedStore, IndexKey
from stores import milliseconds, start_stores

LIMIT = 20
QUERIES = {
    "None": ("", None),
    "A prefix that matches 25": ("few/", None),
    "A prefix that matches all but 25": ("most/", None),
    "A status that 25 have": ("", ["paused"]),
    "A status that all but 25 have": ("", ["completed"]),
    "A wide prefix and two rare statuses": ("most/", ["paused", "interrupted"]),
    "A prefix that matches 1 in 100": ("most/7/", None),
    "A prefix that matches the oldest tenth": ("most/old/", None),
}


def add(store: IndexedStore, numbers: range) -> None:
    """The first 100 hold the 25 under few/ and the 25 that are paused, so those are the oldest."""
    for number in numbers:
        folder = "old" if number < 10_000 else number % 100
        id = f"few/{number}" if number < 25 else f"most/{folder}/{number}"
        key = IndexKey(updated=number, status="paused" if 25 <= number < 50 else "completed")
        store.write(id, 0, 0, [Entry(b"x" * 300, {})], key)


def page_times(store: IndexedStore) -> list[float]:
    pages = [partial(store.page, *query, LIMIT, None) for query in QUERIES.values()]
    return [median(milliseconds(each, time.perf_counter) for _ in range(31)) for each in pages]


def main() -> None:
    columns = {}
    with ExitStack() as stack:
        for name, url in start_stores(stack).items():
            store = Client("key").store(url)
            assert isinstance(store, IndexedStore)
            add(store, range(100))
            small = page_times(store)
            add(store, range(100, 100_000))
            columns[name] = list(map(pair, small, page_times(store)))
    print_heading("Filter", *columns)
    for row in zip(QUERIES, *columns.values(), strict=True):
        print_row(*row)


if __name__ == "__main__":
    main()
