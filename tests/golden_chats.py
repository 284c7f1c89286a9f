"""The chats in tests/stores/golden, which `make.py` there stored with an earlier release."""

import base64
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import redis

from google_interactions_testing import Call

GOLDEN = Path(__file__).with_name("stores") / "golden"
VERSIONS = [1, 2]
IDS = ["started", "é/completed", "é/paused"]
RECEIPT = b"%PDF-1.7 " + b"receipt " * 1600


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


def check_chats(gemini, client, storage):
    """Each chat opens whole and goes on."""
    refunded = []

    def refund(order: int) -> str:
        """Pay an order back."""
        refunded.append(order)
        return "Paid back."

    def chat(id, dialect="google_interactions"):
        return client.model("gemini-3.6-flash", dialect=dialect).chat(storage, id, tools=[refund])

    def texts(chat):
        return [message.text for message in chat.messages]

    assert {each.id: (each.title, each.status) for each in client.conversations(storage)} == {
        "é/completed": ("What is this?", "completed"),
        "é/paused": ("Hi.", "paused"),
        "started": ("Refund order 3.", "interrupted"),
    }

    completed = chat("é/completed")
    (call,) = completed.turns()[1].calls
    assert (call.arguments, call.state) == ({"order": 1}, "done")
    assert call.result.value[0].text == "Order 1 was paid back."
    assert len(completed.usage.parts) == 3
    copy = completed.fork("copy")
    gemini.script("You are welcome.", "You are welcome.")
    for each in (completed, copy):
        each.send("Thanks.")
        for sent in (base64.b64encode(RECEIPT), b"Order 1 was paid back.", b"Be brief."):
            assert sent in gemini.requests[-1].body
        assert each.messages[0].parts[1].data == RECEIPT
        assert texts(each) == [
            *("What is this?", "It is a receipt.", "Refund it.", "Refunded."),
            *("Thanks.", "You are welcome."),
        ]
        each.delete()

    paused = chat("é/paused", "google_genai")
    assert [call.arguments for call in paused.pending] == [{"order": 2}]
    gemini.script(Call("refund", {"order": 4}), "Both are refunded.")
    paused.send([], approve=lambda call: True)
    assert texts(paused) == ["Hi.", "Hello.", "Refund order 2.", "Both are refunded."]

    gemini.script("It may have been refunded.")
    assert chat("started").resume(approve=lambda call: True).text == "It may have been refunded."
    assert refunded == [2, 4]  # The call that had started did not run again.

    gemini.script("Hello.")
    chat("deleted").send("Hi.")
    assert texts(chat("deleted")) == ["Hi.", "Hello."]
    listed = client.conversations(storage, status="completed")
    assert [each.id for each in listed] == ["deleted", "started", "é/paused"]
