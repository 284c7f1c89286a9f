"""From layout version 1: beside other workers, through a kill, and beside the old release."""

import itertools
import json
import multiprocessing
import os
import signal
import sqlite3
from hashlib import sha256

import pytest
import redis
import sqlalchemy as sa

from golden_chats import IDS, check_index, restore_chats
from google_interactions import Client
from google_interactions.store_kit import Entry, IndexKey
from storages import TABLES, in_processes, run_sql

NAMESPACE = "google_interactions:chats"


@pytest.fixture
def old(gemini, storage):
    restore_chats(storage, 1)
    return storage


def add_old_conversations(storage, entries):
    """Store each id with one entry, as layout version 1 did."""
    digests = {id: sha256(id.encode()).digest() for id in entries}
    if storage.startswith("redis"):
        with redis.Redis.from_url(storage) as server, server.pipeline() as commands:
            for id, digest in digests.items():
                head = {"revision": 1, "turn_count": 1, "token": "", "expiring": 0}
                commands.hset(f"{NAMESPACE}:head:{digest.hex()}", mapping=head)
                commands.rpush(f"{NAMESPACE}:turns:{digest.hex()}", entries[id])
                commands.zadd(f"{NAMESPACE}:ids", {id: 0})
            commands.execute()
        return
    rows = [{"digest": digests[id], "id": id.encode(), "data": entries[id]} for id in entries]
    engine = sa.create_engine(storage.removeprefix("sqlalchemy+"), poolclass=sa.NullPool)
    with engine.begin() as db:
        for values in (
            "heads VALUES (:digest, :id, 1, 1, :id)",
            "turns VALUES (:digest, 0, :data)",
        ):
            db.execute(sa.text(f"INSERT INTO google_interactions_store_{values}"), rows)


def old_entry(pending, steps=b"{}"):
    return b"1 00000000\n%b\n%b" % (json.dumps({"pending": pending}).encode(), steps)


def test_workers_that_start_together_share_the_work(old):
    add_old_conversations(old, {f"many/{n}": old_entry([]) for n in range(1200)})

    def work(number):
        store = Client().store(old)
        store.write(f"many/{number}", 1, 1, [Entry(b"new", {})], IndexKey(number + 1, "running"))
        return len(store.page("", None, 2000, None))

    assert in_processes(5, work) == [1200 + len(IDS)] * 5
    store = Client().store(old)
    assert [each.updated for each in store.page("", ["running"], 10, None)] == [5, 4, 3, 2, 1]
    assert len(store.page("many/", ["completed"], 2000, None)) == 1195


def test_large_and_damaged_entries_are_indexed(old):
    entries = {
        "x/long notes": old_entry(["call" * 10_000]),
        "x/long steps": old_entry([], b"x" * 1_500_000),
        "x/more": old_entry([]),
        "x/damaged": b"\xff",
    }
    add_old_conversations(old, entries)
    store = Client().store(old)
    for status, ids in {"paused": ["x/long notes"], "": ["x/damaged"]}.items():
        assert [each.id for each in store.page("x/", [status], 10, None)] == ids
    assert {each.id: each.last_entry for each in store.page("x/", None, 10, None)} == entries


def list_until_killed(storage, statements):
    """List a page in a process that is killed just before its statement with that number."""
    counter = itertools.count()

    def count(*_):
        if next(counter) == statements:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced_connect(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lambda sql: sql.startswith(("SELECT", "PRAGMA")) or count())
        return db

    def traced_command(*arguments, send=redis.Redis.execute_command, **options):
        count()
        return send(*arguments, **options)

    def on_statement(db, cursor, sql, *_):
        if "postgresql" in storage and not sql.lstrip().startswith(("SELECT", "SET")):
            count()

    def main():
        sqlite3.connect, redis.Redis.execute_command = traced_connect, traced_command
        sa.event.listen(sa.Engine, "before_cursor_execute", on_statement)
        Client().store(storage).page("", None, 10, None)

    child = multiprocessing.get_context("fork").Process(target=main)
    child.start()
    child.join()
    return child.exitcode


def test_a_worker_may_be_killed_at_any_statement(gemini, storage):
    for statements in itertools.count():
        if storage.startswith("redis"):
            redis.Redis.from_url(storage).flushdb()
        else:
            run_sql(
                storage, *(f"DROP TABLE IF EXISTS google_interactions_store_{t}" for t in TABLES)
            )
        restore_chats(storage, 1)
        exit_code = list_until_killed(storage, statements)
        in_processes(1, lambda _: check_index(Client().store(storage)))
        if exit_code != -signal.SIGKILL:
            break
    assert (exit_code, statements > 4) == (0, True)


@pytest.mark.parametrize("change", ["write", "delete", "page"])
def test_the_old_release_can_write_no_more(old, change):
    store = Client().store(old)
    arguments = {"write": ("a", 0, 0, [], IndexKey(0, "")), "delete": ("a",)}
    getattr(store, change)(*arguments.get(change, ("", None, 1, None)))
    if old.startswith("redis"):  # Each of its scripts checks the version.
        assert redis.Redis.from_url(old).get(f"{NAMESPACE}:layout") == b"2"
    else:  # It may have checked the version long ago, but each of its writes sets this column.
        with pytest.raises(sa.exc.DBAPIError, match="turn_count"):
            run_sql(old, "UPDATE google_interactions_store_heads SET turn_count = 0")
