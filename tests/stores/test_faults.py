"""What all backends do about first use, damage, and servers that are away."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from google_interactions import Client, PluginError, StoreError
from services import free_port
from storages import TABLES, in_processes, run_sql, with_file, write

SERVERS = ["sqlalchemy+postgresql+psycopg", "redis"]


def tamper(storage, sql, command):
    if not storage.startswith("redis"):
        return run_sql(storage, sql)
    with redis.Redis.from_url(storage) as server:
        verb, pattern, *rest = command.split()
        (key,) = server.keys(f"google_interactions:chats:{pattern}")
        return server.execute_command(verb, key, *rest)


def test_processes_race_to_be_the_first_user(client, storage):
    in_processes(6, lambda number: client.store(storage).save(f"{number}", 0, 0, [b"turn"]))
    assert client.store(storage).ids() == list("012345")


@pytest.mark.parametrize(
    ("sql", "command"),
    [
        ("DELETE FROM google_interactions_store_turns WHERE position = 2", "RPOP turns:*"),
        ("DELETE FROM google_interactions_store_turns WHERE position = 0", "LPOP turns:*"),
        ("DELETE FROM google_interactions_store_turns", "DEL turns:*"),
        ("DELETE FROM google_interactions_store_heads", "DEL head:*"),
        ("UPDATE google_interactions_store_heads SET entry_count = 1", "HSET head:* revision x"),
    ],
    ids=["last turn", "first turn", "every turn", "head", "wrong head"],
)
def test_a_lost_row_is_noticed_and_delete_clears_it(client, storage, sql, command):
    store = client.store(storage)
    store.save("a", 0, 0, [b"1", b"2", b"3"])
    tamper(storage, sql, command)
    with pytest.raises(StoreError, match="damaged"):
        store.load("a")
    store.delete("a")
    assert list(store.load("a").turns) == []


def test_an_unknown_layout_is_neither_read_nor_changed(client, storage):
    client.store(storage).save("a", 0, 0, [b"1"])
    before = client.store(storage).load("a")
    tamper(storage, "UPDATE google_interactions_store_layout SET version = 3", "SET layout 3")
    store = Client().store(storage)
    for use in (store.load, store.delete, store.ids, lambda id: store.save(id, 1, 0, [])):
        with pytest.raises(StoreError, match="version 3, and this release reads versions up to 2"):
            use("a")
    tamper(storage, "UPDATE google_interactions_store_layout SET version = 2", "SET layout 2")
    assert store.load("a") == before


def test_a_prefix_need_not_be_valid_text(client, storage):
    client.store(storage).save("a", 0, 0, [b"1"])
    assert client.store(storage).ids("\ud800") == []


@pytest.mark.parametrize("scheme", SERVERS)
@pytest.mark.parametrize(
    "rest",
    [
        "me:hunter2@127.0.0.1:{port}/0",
        "me:x@hunter2@127.0.0.1:{port}/0",
        "me:hunter2/x@127.0.0.1:{port}/0",
        "me:hunter2#x@127.0.0.1:{port}/0",
        "me:hunter2@127.0.0.1:port/0",
        "me:hunter2@127.0.0.1:{port}/0?misspelt=1",
        "me@127.0.0.1:{port}/0?password=hunter2",
    ],
)
def test_no_password_shows(client, scheme, rest):
    shown = []
    with pytest.raises(StoreError) as caught:
        store = client.store(f"{scheme}://{rest.format(port=free_port())}")
        shown.append(store)
        store.load("a")
    assert "hunter2" not in repr([caught.value, *shown])
    assert (caught.value.__cause__, caught.value.__context__) == (None, None)


def test_a_silent_server_is_given_up_on(client):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        urls = [f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/0" for scheme in SERVERS]
        for load in [pool.submit(client.store(url).load, "a") for url in urls]:
            with pytest.raises(StoreError, match="(?i)timeout"):
                load.result()


@pytest.mark.parametrize("scheme", SERVERS)
def test_a_missing_library_names_its_extra(client, monkeypatch, scheme):
    library = scheme.partition("+")[0]
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(PluginError, match=rf"google-interactions\[{library}\]"):
        client.store(f"{scheme}://127.0.0.1:{free_port()}")


def test_a_client_loads_no_database_library():
    code = "import sys, google_interactions as g; g.Client('key'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "google_interactions_sqlite" in loaded
    assert not {"sqlite3", "sqlalchemy", "redis"} & set(loaded)


def test_an_empty_conversation_keeps_no_trace_of_its_id(client, storage):
    store = client.store(storage)
    for id in ("secret deleted", "secret undone"):
        write(store, id, 0, with_file(b"secret")[0])
    store.delete("secret deleted")
    write(store, "secret undone", 0)
    write(store, "secret counter", 0)
    if storage.startswith("redis"):
        server = redis.Redis.from_url(storage)
        kept = [server.hgetall(key) for key in server.scan_iter() if not key.endswith(b"layout")]
    else:
        tables = [f"google_interactions_store_{name}" for name in TABLES[1:]]
        kept = [row for table in tables for row in run_sql(storage, f"SELECT * FROM {table}")]
    assert len(kept) == 3 and "secret" not in repr(kept)
