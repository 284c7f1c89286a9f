"""Showing, counting, undoing, forking and deleting, and what damage does to them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatting import ASK, counted, texts
from google_interactions import (
    ConflictError,
    Media,
    MemoryStore,
    ServerError,
    StoreError,
    ToolResult,
    Usage,
)
from google_interactions_testing import Call, Cite, Fail, Say


def test_messages_hold_text_files_and_sources(gemini, model):
    cite = Cite("it rains", "https://example.com/oslo", "Oslo")
    answer = Say("In Tromsø it rains.", thoughts=["Hm."], searches=["rain"], citations=[cite])
    gemini.script(Say("Checking.", calls=[Call("pay")]), answer)
    photo = Media.from_bytes(b"\x89PNG", "image/png")
    chat = model.chat(tools=[counted([]), "google_search"])
    reply = chat.send(["Where?", photo])
    asked, aside, answered = chat.messages
    assert [each.role for each in chat.messages] == ["user", "assistant", "assistant"]
    assert (asked.text, asked.parts[1].data, aside.text) == ("Where?", photo.data, "Checking.")
    (source,) = answered.citations
    assert (answered.text[source.start : source.end], source.url) == (cite.span, cite.url)
    assert list(answered.hosted) == reply.hosted != []


def test_each_reply_of_a_turn_keeps_its_own_sources(gemini, model):
    def citing(word, *calls):
        return Say(f"It {word}.", citations=[Cite(word, "https://example.com/")], calls=calls)

    gemini.script("Hello", citing("rains", Call("ask")), citing("snows", Call("pay")))
    gemini.script(Call("pay"), Fail(500), citing("clears"))
    chat = model.chat(tools=[ASK, counted([]), "google_search"])
    chat.send("Hello")
    (call,) = chat.send("Weather?").tool_calls
    with pytest.raises(ServerError) as caught:
        chat.send([ToolResult(call.id, "Yes")])
    chat.send(caught.value.resume)
    spans = [[each.text[c.start : c.end] for c in each.citations] for each in chat.messages]
    assert spans == [[], [], [], ["rains"], ["snows"], ["clears"]]


def test_usage_sums_every_request_of_the_saved_turns(gemini, model):
    gemini.script(Call("pay"), "One", "Two")
    chat = model.chat(tools=[counted([])])
    assert chat.usage is None
    first, second = chat.send("First").usage, chat.send("Second").usage
    assert chat.usage == Usage.sum([first, second]) and len(chat.usage.parts) == 3
    chat.undo()
    assert chat.usage == first


def test_undo_fork_and_delete(gemini, model, storage):
    gemini.script("One", "Two", "Other")
    chat = model.chat(storage, "user/1", temperature=0)
    chat.send("First")
    chat.send("Second")
    twin = chat.fork("user/2")
    assert twin.undo()
    twin.send("Instead")
    assert b"Second" not in gemini.requests[-1].body and b"temperature" in gemini.requests[-1].body
    for taken in ("user/1", "user/2"):
        with pytest.raises(ConflictError):
            chat.fork(taken)
    assert texts(chat) == ["First", "One", "Second", "Two"]
    chat.delete()
    assert (chat.messages, chat.undo(), chat.store.ids("user/")) == ([], False, ["user/2"])
    assert texts(twin.fork("user/1")) == ["First", "One", "Instead", "Other"]


@pytest.fixture
def saved(gemini, model):
    gemini.default = "Answer"
    chat = model.chat()
    chat.send("First")
    chat.send("Second")
    return chat.store.load(chat.id).turns


def holding(model, *turns):
    store = MemoryStore()
    store.save("a", 0, 0, turns)
    return model.chat(store, "a")


@given(data=st.data())
def test_any_damage_is_reported_and_can_be_undone(gemini, model, saved, data):
    first, second, head = saved
    at = data.draw(st.floats(0, 0.999).map(lambda share: int(share * len(second))))
    flipped = second[:at] + bytes([second[at] ^ data.draw(st.integers(1, 255))]) + second[at + 1 :]
    chat = holding(model, first, data.draw(st.sampled_from([flipped, second[:at], first])), head)
    for read in ("messages", "usage", "pending"):
        with pytest.raises(StoreError, match="turn 2"):
            getattr(chat, read)
    for use in (chat.send, chat.fork):
        with pytest.raises(StoreError, match="turn 2"):
            use("Third")
    assert len(gemini.requests) == 2
    assert chat.undo() and texts(chat) == ["First", "Answer"]


def test_undoing_a_damaged_head_loses_no_turn(model, saved):
    chat = holding(model, *saved[:2], saved[2][:-9])
    with pytest.raises(StoreError, match="damaged"):
        chat.send("Third")
    assert chat.undo()
    chat.send("Third")
    assert texts(chat)[::2] == ["First", "Second", "Third"]


def test_an_unknown_format_is_named_and_left_alone(model, saved):
    chat = holding(model, *(b"3" + entry[1:] for entry in saved))
    for use in (lambda: chat.send("Third"), chat.undo):
        with pytest.raises(StoreError, match="has format version 3, and this release reads"):
            use()
    assert len(chat.store.load("a").turns) == 3


def test_a_file_that_the_model_made_stays_a_file(gemini, client):
    table = {"type": "document", "mime_type": "text/csv", "data": "/2EsYg=="}  # Not UTF-8.
    gemini.script(Say("Done", steps=[{"type": "model_output", "content": [table]}]))
    chat = client.model("m").chat()
    chat.send("A table, please")
    answer = chat.messages[1]
    assert (answer.text, answer.parts[0].data) == ("Done", b"\xffa,b")
