"""The checks that keep a conversation from a wrong deletion, and a call from a wrong approval."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from chatting import counted
from google_interactions import RequestError
from google_interactions_testing import Call


def test_retention_spares_a_conversation_that_is_used_after_it_was_listed(
    gemini, client, model, tmp_path, monkeypatch
):
    gemini.default, long_ago = "Fine", time.time() - 100 * 86_400
    store = client.store(f"sqlite:///{tmp_path}/chats.db")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: long_ago)
        for id in ("old", "revived"):
            model.chat(store, id).send("Hello")
    page = store.page

    def list_and_then_revive(*arguments, **options):
        listed = page(*arguments, **options)
        model.chat(store, "revived").send("Back again")
        return listed

    monkeypatch.setattr(store, "page", list_and_then_revive)
    assert client.purge(store, prefix="", before=datetime.now(UTC) - timedelta(days=90)) == 1
    assert store.ids() == ["revived"]


def test_only_true_approves_a_pending_call(gemini, model):
    runs = []
    gemini.script(Call("pay"), "Paid")
    chat = model.chat(tools=[counted(runs)], approve=lambda call: "pause")
    (call,) = chat.send("Pay").tool_calls
    for decisions in ({call.id: "false"}, {call.id: 1}, {"another": True}):
        with pytest.raises(RequestError, match="True or False"):
            chat.start([], decisions=decisions)
    assert not runs
    assert chat.start([], decisions={call.id: True}).reply().text == "Paid" and len(runs) == 1
