"""The chats in tests/stores/golden, which `make.py` there stored with an earlier release."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import redis

GOLDEN = Path(__file__).with_name("stores") / "golden"
VERSIONS = [1]
IDS = ["started", "é/completed", "é/paused"]


def restore(storage, name):
    """Load a golden file into the empty database of a storage URL."""
    text = (GOLDEN / name).read_text(encoding="utf-8")
    if storage.startswith("redis"):
        with redis.Redis.from_url(storage) as server:
            for line in text.split("\n")[:-1]:
                server.execute_command(*json.loads(line))
    elif "sqlite" in storage:
        with closing(sqlite3.connect(storage.partition(":///")[2])) as db:
            db.executescript(text)
    else:
        with psycopg.connect("postgresql://" + storage.partition("://")[2]) as db:
            db.execute(text)


def restore_chats(storage, version):
    kind = next(kind for kind in ("postgresql", "sqlite", "redis") if kind in storage.split(":")[0])
    restore(storage, f"chats-{kind}-{version}.{'jsonl' if kind == 'redis' else 'sql'}")


def check_index(store):
    def listed(*statuses):
        return sorted(each.id for each in store.page("", statuses or None, 10, None))

    assert store.ids() == listed() == IDS
    assert [listed(status) for status in ("interrupted", "completed", "paused")] == [
        [id] for id in IDS
    ]
    for listing in store.page("é/", None, 10, None):
        assert (listing.length, [listing.last_entry]) == store.read(listing.id, -1)[1:]
    revision, length, _ = store.read("deleted")
    assert (revision > 1, length) == (True, 0)
