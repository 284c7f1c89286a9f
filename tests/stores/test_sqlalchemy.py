"""The `sqlalchemy` store on PostgreSQL."""

import select
import socket
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from google_interactions import Client, StoreError
from google_interactions_sqlalchemy import SQLAlchemyStore
from google_interactions_testing import Say
from storages import TABLES, run_sql, with_file, write


def sessions(url, name, what="pid"):
    return run_sql(url, f"SELECT {what} FROM pg_stat_activity WHERE application_name = '{name}'")


def test_a_client_for_each_request_shares_one_connection(gemini, empty_postgres):
    url = f"sqlalchemy+{empty_postgres}?application_name=shared"
    stores, seen = [], set()
    for _ in range(5):
        stores.append(Client().store(url))
        with ThreadPoolExecutor(1) as thread:
            thread.submit(stores[-1].load, "a").result()
        seen.update(sessions(empty_postgres, "shared"))
    assert len(seen) == 1


def test_a_script_that_ends_after_start_saves_the_answer(gemini, model, empty_postgres):
    gemini.script(Say("Hello", delay=2.5))  # The watchdog's thread ends meanwhile.
    url = f"sqlalchemy+{empty_postgres}"
    script = f"""
from google_interactions import Client
Client().model("gemini-3.6-flash").chat({url!r}, "a").start("Hi")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert [turn.text for turn in model.chat(url, "a").turns()] == ["Hello"]


def test_a_dropped_connection_is_replaced(empty_postgres):
    store = SQLAlchemyStore(f"{empty_postgres}?application_name=dropped")
    store.save("a", 0, 0, [b"1"])
    assert sessions(empty_postgres, "dropped", "pg_terminate_backend(pid, 5000)") == [(True,)]
    assert store.load("a").turns == [b"1"]


def test_a_failed_save_is_undone_and_not_quoted_even_under_autocommit(empty_postgres):
    engine = sa.create_engine(empty_postgres, isolation_level="AUTOCOMMIT")
    store = SQLAlchemyStore(engine)
    store.save("a", 0, 0, [b"1"])
    run_sql(
        empty_postgres,
        "ALTER TABLE google_interactions_store_turns ADD CONSTRAINT room CHECK (length(data) < 4)",
    )
    with pytest.raises(StoreError, match="room") as caught:
        store.save("a", 1, 0, [b"2", b"private"])
    assert "private" not in str(caught.value) and b"private".hex() not in str(caught.value)
    assert store.load("a") == (1, [b"1"])
    with engine.connect() as db:
        assert db.connection.dbapi_connection.autocommit
        assert db.exec_driver_sql("SHOW lock_timeout").scalar() == "0"
    engine.dispose()


def test_waits_for_locks_are_limited(empty_postgres):
    store = SQLAlchemyStore(empty_postgres)
    store.ids()
    table = "google_interactions_store_turns"
    run_sql(
        empty_postgres, f"ALTER TABLE {table} ADD l text DEFAULT current_setting('lock_timeout')"
    )
    store.save("a", 0, 0, [b"1"])
    assert run_sql(empty_postgres, f"SELECT l FROM {table}") == [("10s",)]


@contextmanager
def relay(url, hangs_at):
    """Yield the URL of a relay, which passes nothing more once a client sends any of `hangs_at`."""
    url = sa.make_url(url)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((url.host, url.port)) as server:
                other = {self.request: server, server: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    if ready is self.request and any(each in data for each in hangs_at):
                        break
                    other[ready].sendall(data)
            while data and self.request.recv(65536):
                pass

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as listener:
        listener.daemon_threads, listener.block_on_close = True, False
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        try:
            yield url.set(port=listener.server_address[1])
        finally:
            listener.shutdown()


def test_a_server_that_hangs_is_given_up_on_and_used_again(empty_postgres):
    def save_through_a_hang(statement, warm):
        hangs_at, id = [], statement.decode()
        with relay(empty_postgres, hangs_at) as url:
            store = SQLAlchemyStore(url)
            if warm:
                store.ids()
            hangs_at.append(statement)
            with pytest.raises(StoreError, match="did not answer within 20 s"):
                store.save(id, 0, 0, [b"lost"])
            hangs_at.clear()
            store.save(id, 0, 0, [b"kept"])

    SQLAlchemyStore(empty_postgres).ids()
    # The engine's first statement, a pooled connection's ping, and the save's middle and end.
    statements = [b"version()", b"", b"INSERT", b"COMMIT"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save_through_a_hang, statements, [False, True, True, True]))


def test_deletes_of_a_new_id_can_race(empty_postgres):
    store = SQLAlchemyStore(empty_postgres)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.delete, sorted("abcdefgh" * 4)))
    assert min(store.load(id).revision for id in "abcdefgh") >= 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("nonesuch://", "driver is missing"),
        ("postgresql+asyncpg://", "asynchronous"),
        ("not a URL", "malformed"),
        (None, "Engine or a URL"),
    ],
)
def test_what_cannot_be_opened_is_explained(given, message):
    with pytest.raises(StoreError, match=message):
        SQLAlchemyStore(given)


def test_dropped_tables_are_reported_and_then_made_again(empty_postgres):
    store = SQLAlchemyStore(empty_postgres)
    store.save("a", 0, 0, [b"1"])
    tables = [f"google_interactions_store_{name}" for name in TABLES]
    run_sql(empty_postgres, f"DROP TABLE {', '.join(tables)}")
    with pytest.raises(StoreError, match="does not exist"):
        store.load("a")
    assert store.load("a") == (0, [])


def test_an_attachment_is_sent_once(empty_postgres):
    engine, sent = sa.create_engine(empty_postgres), []
    sa.event.listen(engine, "before_cursor_execute", lambda *call: sent.append(repr(call[3])))
    for id in "aab":
        write(SQLAlchemyStore(engine), id, 0, with_file(b"content")[0])
    assert sum("content" in parameters for parameters in sent) == 1
    engine.dispose()


def test_operations_share_one_watchdog_thread(empty_postgres, monkeypatch):
    store, started, start = SQLAlchemyStore(empty_postgres), [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: started.append(start(self)))
    for _ in range(50):
        store.read("a")
    assert len(started) < 25  # It ends whenever it wakes to find nothing under way.
