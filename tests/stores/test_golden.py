"""Data that an earlier release stored. Add files for a new version, and never change these."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import redis

from chatting import counted, texts
from google_interactions import Citation, ToolCall
from storages import run_sql

GOLDEN = Path(__file__).with_name("golden")


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
@pytest.mark.parametrize("scheme", ["sqlite", "sqlalchemy+sqlite"])
def test_a_paused_conversation_in_sqlite_goes_on(gemini, client, tmp_path, scheme, dialect):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript((GOLDEN / "sqlite-1.sql").read_text())
    runs = []
    model = client.model("gemini-3.6-flash", dialect=dialect)
    chat = model.chat(f"{scheme}:///{tmp_path}/old.db", f"é/{dialect}", tools=[counted(runs)])
    assert chat.store.ids("é") == ["é/google_genai", "é/google_interactions"]
    assert chat.pending == [ToolCall("call-1", "pay", {})]
    assert len(chat.usage.parts) == 2
    assert chat.messages[1].citations == (Citation("https://example.com/", "Weather", 12, 18),)
    assert chat.messages[1].hosted[0].arguments == {"queries": ["rain"]}
    gemini.script("Bought.")
    chat.send([], approve=lambda call: True)
    assert runs == ["pay"] and b"Be brief." in gemini.requests[0].body
    assert texts(chat) == ["Weather?", "It rains in Tromsø.", "Buy an umbrella.", "Bought."]


def check_layout(store):
    assert (store.ids(), store.load("deleted").turns) == (["é/1"], [])
    assert store.load("deleted").revision > 0
    store.save("é/1", 1, 2, [b"three"])
    assert store.load("é/1") == (2, [b"one", b"two", b"three"])


def test_postgresql_tables(client, empty_postgres):
    run_sql(empty_postgres, (GOLDEN / "postgresql-1.sql").read_text())
    check_layout(client.store(f"sqlalchemy+{empty_postgres}"))


def test_redis_keys(client, empty_redis):
    with redis.Redis.from_url(empty_redis) as server:
        for line in (GOLDEN / "redis-1.jsonl").read_bytes().splitlines():
            server.execute_command(*json.loads(line))
    check_layout(client.store(empty_redis))
