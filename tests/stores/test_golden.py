"""Data that an earlier release stored. Add files for a new version, and never change these."""

import pytest

from chatting import counted, texts
from golden_chats import VERSIONS, check_chats, check_index, restore, restore_chats
from google_interactions import Citation, MissingFileError, ToolCall


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_chats_are_listed_and_go_on(gemini, client, storage, version):
    restore_chats(storage, version)
    check_index(client.store(storage))
    check_chats(gemini, client, storage)


def test_a_sound_chat_from_an_earlier_release_needs_no_repair(client, tmp_path):
    restore_chats(storage := f"sqlite:///{tmp_path}/old.db", 2)
    chat = client.model("gemini-3.6-flash").chat(storage, "é/completed")
    assert chat.turns() and not chat.repair(MissingFileError("No such file"))


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
@pytest.mark.parametrize("scheme", ["sqlite", "sqlalchemy+sqlite"])
def test_a_paused_conversation_in_sqlite_goes_on(gemini, client, tmp_path, scheme, dialect):
    restore(f"sqlite:///{tmp_path}/old.db", "sqlite-1.sql")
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
    restore(empty_postgres, "postgresql-1.sql")
    check_layout(client.store(f"sqlalchemy+{empty_postgres}"))


def test_redis_keys(client, empty_redis):
    restore(empty_redis, "redis-1.jsonl")
    check_layout(client.store(empty_redis))
