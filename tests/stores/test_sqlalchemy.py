"""The `sqlalchemy` store on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from google_interactions import Client, StoreError
from google_interactions_sqlalchemy import SQLAlchemyStore
from storages import run_sql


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
    tables = [f"google_interactions_store_{name}" for name in ("layout", "heads", "turns")]
    run_sql(empty_postgres, f"DROP TABLE {', '.join(tables)}")
    with pytest.raises(StoreError, match="does not exist"):
        store.load("a")
    assert store.load("a") == (0, [])
