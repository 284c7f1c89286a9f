"""Listing, editing, importing and erasing conversations."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

import generate_content
from chatting import ASK, counted, history, texts
from google_interactions import (
    ConflictError,
    Media,
    MemoryStore,
    Message,
    MissingFileError,
    RequestError,
    ServerError,
    SignatureError,
    StoreError,
    ToolCall,
    ToolResult,
    ToolSet,
    hookimpl,
)
from google_interactions_files import upload
from google_interactions_testing import Call, Fail, Say

PDF = Media.from_bytes(b"%PDF-1.7 " + bytes(range(256)) * 400, "application/pdf")


@pytest.fixture(params=["memory", "sqlite", "postgres", "redis"])
def any_store(request, client, tmp_path):
    if request.param == "memory":
        return MemoryStore()
    if request.param == "sqlite":
        return client.store(f"sqlite:///{tmp_path}/chats.db")
    url = request.getfixturevalue(f"empty_{request.param}")
    return client.store(url if request.param == "redis" else f"sqlalchemy+{url}")


def test_conversations_are_paged_by_recency_and_filtered(gemini, client, any_store):
    gemini.default = lambda request: Call("ask") if b"Pause" in request.body else "Fine"
    model = client.model("gemini-3.6-flash")
    for id, text in [("a/1", "One"), ("a/2", "Pause"), ("b/1", "Other"), ("a/3", " Long\n" * 40)]:
        model.chat(any_store, id, tools=[ASK]).send(text)
    model.chat(any_store, "a/1").update(title="Trip", metadata={"team": "é"})

    first = client.conversations(any_store, prefix="a/", limit=2)
    (last,) = client.conversations(any_store, prefix="a/", limit=2, after=first[-1].cursor)
    assert [(each.id, each.status) for each in (*first, last)] == [
        ("a/1", "completed"),
        ("a/3", "completed"),
        ("a/2", "paused"),
    ]
    assert (first[0].title, first[0].metadata, last.title) == ("Trip", {"team": "é"}, "Pause")
    assert first[1].title.startswith("Long Long") and len(first[1].title) <= 60
    assert first[0].created < last.created < first[0].updated <= datetime.now(UTC)
    assert client.conversations(any_store, status="paused") == [last]


@pytest.mark.parametrize(
    "arguments", [{"status": "done"}, {"limit": 0}, {"after": "x"}, {"prefix": None}]
)
def test_a_bad_listing_is_refused(client, arguments):
    with pytest.raises(RequestError):
        client.conversations(MemoryStore(), **arguments)


def test_a_title_does_not_cost_a_turn_in_flight_its_answer(gemini, client, model):
    gemini.script("Fine")
    chat = model.chat()
    with chat.stream("Hello") as stream:
        chat.update(title="Named first")
        stream.reply()
    assert client.conversations(chat.store)[0].title == "Named first"
    assert texts(chat) == ["Hello", "Fine"]


def test_turns_can_be_audited(gemini, model, storage):
    gemini.script(Call("pay"), "Paid", Say("Half", status="incomplete"), "")
    chat = model.chat(storage, "a", tools=[counted([])])
    reply = chat.send(["Pay", PDF])
    chat.send("Go on")
    chat.send("And?")
    first, *rest = chat.turns()
    assert (first.model, first.usage, first.text) == (reply.model, reply.usage, "Paid")
    assert first.messages[0].parts[1] == PDF and len(first.charges) == 2
    assert [(c.name, c.state, c.result.content) for c in first.calls] == [("pay", "done", "done")]
    assert [(turn.status, turn.text) for turn in rest] == [
        ("incomplete", "Half"),
        ("completed", ""),
    ]
    assert [turn.id for turn in chat.turns(last=2)] == [turn.id for turn in rest]
    assert (chat.turns(last=0), len(chat.turns(last=9))) == ([], 3)


def test_an_attachment_is_read_only_when_it_is_needed(gemini, client, model, tmp_path, monkeypatch):
    store, reads = client.store(f"sqlite:///{tmp_path}/db"), []
    read = store.attachment
    monkeypatch.setattr(store, "attachment", lambda digest: reads.append(digest) or read(digest))
    gemini.script("Read", "Again", Call("ask"))
    chat = model.chat(store, "a", tools=[ASK], window=0)
    chat.send(["Read", PDF])
    chat.send(["Again", PDF])
    chat.send(["Ask", PDF])
    copy = chat.fork("b")
    shown = chat.pending, chat.usage, [turn.calls for turn in chat.turns()], copy.messages
    assert reads == [] and shown[-1][0].parts[1].mime_type == "application/pdf"
    chat.delete()
    assert shown[-1][0].parts[1].data == PDF.data and len(reads) == 1
    # The empty tables take about as much room as the PDF, and each copy of it takes a third more.
    assert (tmp_path / "db").stat().st_size < 3 * len(PDF.data)


def test_long_texts_and_results_come_back_whole(gemini, model, any_store):
    long = 'Quotes " and \\ and \x01 and é. ' * 2000
    gemini.script(Call("ask", {"about": long}), long + "!", "Two", "Two")
    chat = model.chat(any_store, "a", tools=[ASK])
    chat.send(long)
    assert chat.pending[0].arguments == {"about": long}
    first = chat.send([ToolResult(chat.pending[0].id, {"found": long})])
    assert texts(chat) == [long, long + "!"]
    assert chat.turns()[0].calls[0].result.content == {"found": long}
    chat.send("Next")
    model.generate("Next", continuation=first.continuation, tools=[ASK])
    assert gemini.requests[-1].body == gemini.requests[-2].body


def test_load_and_save_move_a_conversation_between_stores(gemini, client, model, storage):
    gemini.default = "Fine"
    stores = [client.store(storage), MemoryStore()]
    model.chat(stores[0], "0").send(["Read", PDF])
    for number in (0, 1):
        stores[1 - number].save(str(number + 1), 0, 0, stores[number].load(str(number)).turns)
        stores[number].delete(str(number))
    assert model.chat(stores[0], "2").messages[0].parts[1].data == PDF.data


def test_regenerate_and_edit_replace_turns_only_once_the_answer_exists(gemini, model, storage):
    gemini.script("1", "2", "3", Fail(503), Fail(503), "3b", "2b")
    chat = model.chat(storage, "a")
    for text in ("A", "B", ["C", PDF]):
        chat.send(text)
    second = chat.turns()[1].id
    pytest.raises(ServerError, chat.regenerate)
    pytest.raises(ServerError, chat.edit, second, "B2")
    assert texts(chat) == ["A", "1", "B", "2", "C", "3"]
    chat.regenerate()
    assert gemini.requests[-1].body == gemini.requests[2].body
    assert texts(chat) == ["A", "1", "B", "2", "C", "3b"]
    assert texts(chat.fork("b", at=second)) == ["A", "1", "B", "2"]
    chat.edit(second, "B2")
    assert texts(chat) == ["A", "1", "B2", "2b"] and len(history(gemini.requests[-1])) <= 4
    for use in (lambda: chat.edit(second, "Gone"), lambda: chat.fork("c", at=second)):
        with pytest.raises(RequestError, match="no turn"):
            use()


def test_regenerating_keeps_the_calls_that_ran(gemini, model):
    runs = []
    gemini.script(Call("pay"), "Paid", "It is paid")
    chat = model.chat(tools=[counted(runs)])
    chat.send("Pay")
    chat.regenerate()
    assert gemini.requests[-1].body == gemini.requests[-2].body
    assert (runs, texts(chat), len(chat.turns()[0].calls)) == (["pay"], ["Pay", "It is paid"], 1)


def test_an_edit_that_ran_a_call_loses_neither_turn_and_can_be_finished(gemini, model):
    runs = []
    gemini.script("Old", Call("pay"), Fail(500), "New")
    chat = model.chat(tools=[counted(runs)])
    chat.send("Question")
    pytest.raises(ServerError, chat.edit, chat.turns()[0].id, "Pay")
    assert texts(chat) == ["Question", "Old", "Pay"]
    chat.resume()
    assert (runs, texts(chat)) == (["pay"], ["Pay", "New"])
    assert b"Question" not in gemini.requests[-1].body


def test_an_imported_history_has_a_turn_for_each_user_message(gemini, model):
    call = ToolCall("call_1", "pay", {"order": 7})
    chat = model.chat(window=2)
    chat.extend(
        [
            Message("system", "Be brief."),
            *(Message("user", "Hello"), Message("assistant", "Hi")),
            *(Message("user", "Pay"), Message("assistant", ["Paying.", call])),
            *(Message("tool", ToolResult("call_1", {"ok": True})), Message("assistant", "Paid")),
            *(Message("user", "Thanks"), Message("assistant", "Welcome")),
        ]
    )
    assert not gemini.requests and len(chat.turns()) == 3
    (record,) = chat.turns()[1].calls
    assert (record.id, record.arguments, record.state) == ("call_1", {"order": 7}, "done")
    gemini.script("You are welcome", "Bye")
    chat.regenerate()
    chat.send("Bye")
    body = gemini.requests[-1].body
    assert b"Be brief." in body and b"call_1" in body and b"Hello" not in body
    assert chat.undo() and chat.undo() and texts(chat) == ["Hello", "Hi", "Pay", "Paying.", "Paid"]
    with pytest.raises(RequestError, match="Unanswered"):
        chat.extend([Message("user", "Pay"), Message("assistant", call)])


def test_a_purge_also_ends_a_first_turn_in_flight(gemini, client, any_store):
    gemini.default = "Fine"
    model = client.model("gemini-3.6-flash")
    model.chat(any_store, "user-42/old").send(["Read", PDF])
    with (
        model.chat(any_store, "user-42/new").stream("Private") as erased,
        model.chat(any_store, "user-421/new").stream("Other") as other,
    ):
        assert client.purge(any_store, prefix="user-42/") == 1
        pytest.raises(ConflictError, erased.reply)
        other.reply()
    assert any_store.ids() == ["user-421/new"]
    model.chat(any_store, "user-42/new").send("Back again")


def test_a_first_turn_checks_many_purges_with_few_reads(gemini, client, model):
    class Counting(MemoryStore):
        def load(self, id):
            reads.append(id)
            return super().load(id)

    gemini.default, reads, store = "Fine", [], Counting()
    client.purge(store, prefix="user-42/")
    with model.chat(store, "user-42/new").stream("Hello") as stream:
        for number in range(100):
            client.purge(store, prefix=f"gone-{number}/")
        reads.clear()
        assert stream.reply().text == "Fine"
    assert len(reads) < 250


def test_a_chat_cannot_take_the_id_of_a_purge_marker(model):
    with pytest.raises(RequestError, match="store's own"):
        model.chat(MemoryStore(), "\0purges")


def test_retention_goes_on_past_a_damaged_conversation(gemini, client, any_store):
    gemini.default = "Fine"
    for id in "abc":
        client.model("gemini-3.6-flash").chat(any_store, id).send("Hello")
    revision, (_, head) = any_store.load("c")
    any_store.save("c", revision, 1, [head.replace(b"Hello", b"Hullo")])
    with pytest.raises(StoreError, match=r"deleted 2 .* 'c'"):
        client.purge(any_store, prefix="", before=datetime.now(UTC))
    assert any_store.ids() == ["c"]


def test_retention_removes_only_what_is_old(gemini, client, any_store, monkeypatch):
    gemini.default = "Fine"
    model, long_ago = client.model("gemini-3.6-flash"), time.time() - 100 * 86_400
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: long_ago)
        for id in ("old", "revived"):
            model.chat(any_store, id).send("Hello")
    for id in ("revived", "new"):
        model.chat(any_store, id).send("Hello")
    assert client.purge(any_store, prefix="", before=datetime.now(UTC) - timedelta(days=90)) == 1
    assert any_store.ids() == ["new", "revived"]
    with pytest.raises(RequestError, match="time zone"):
        client.purge(any_store, prefix="", before=datetime.now())


def test_a_default_instruction_is_followed_and_a_given_one_lasts(gemini, client, model):
    def chat_with(default, id):
        configured = client.model(model.name, dialect=model.dialect, system_instruction=default)
        return configured.chat(store, id)

    def sent_by(chat):
        chat.send("Hello")
        return [
            each for each in ("$500", "$5.", "Own") if each.encode() in gemini.requests[-1].body
        ]

    gemini.default, store = "Fine", MemoryStore()
    chat_with("Limit $500", "default").send("Hello")
    chat_with("Limit $500", "given").send("Hello", system_instruction="Own")
    assert sent_by(chat_with("Limit $5.", "default")) == ["$5."]
    assert sent_by(chat_with("Limit $5.", "given")) == ["Own"]
    chat_with("Limit $5.", "given").reset_instruction()
    assert sent_by(chat_with("Limit $5.", "given")) == ["$5."]


def test_repair_mends_signatures_and_missing_files_and_keeps_the_text(gemini, model):
    def link(id):
        return Media.from_uri(f"https://example.com/v1beta/files/{id}", "application/pdf")

    gemini.strict = False
    gemini.script(Say(thoughts=["Hm."], calls=[Call("pay")]), "Paid")
    chat = model.chat(tools=[counted([])])
    signed = chat.send(["Pay", link("gone1"), link("alive"), PDF]).steps[0]
    signature = (signed.get("signature") or signed["parts"][-1]["thoughtSignature"]).encode()
    gemini.script(Fail(400, "Corrupted thought signature."))
    gemini.script(
        Fail(403, "You do not have permission to access the File gone1 or it may not exist.")
    )
    for kind in (SignatureError, MissingFileError):
        with pytest.raises(kind) as caught:
            chat.send("Next")
        assert chat.repair(caught.value) and not chat.repair(caught.value)
    gemini.script("Fine")
    chat.send("Next")
    assert signature in gemini.requests[2].body and signature not in gemini.requests[-1].body
    assert [part.uri for part in chat.messages[0].parts[2:]] == [link("alive").uri, None]
    assert texts(chat)[0].startswith("Pay[A file is no") and texts(chat)[1] == "Paid"


def test_repair_replaces_only_the_links_that_are_dead(gemini, client, model):
    def links():
        return [part.uri for part in chat.messages[0].parts if isinstance(part, Media)]

    alive = upload(client, PDF).uri
    named, gone = f"{alive}-2", f"{client.base_url}/files/gone"
    foreign = ["https://example.com/files/e", "https://example.com/v1/files/report"]
    files = [Media.from_uri(uri, "application/pdf") for uri in (alive, named, gone, *foreign)]
    chat = model.chat()
    chat.extend([Message("user", files), Message("assistant", "Read")])
    id = named.rpartition("/")[2]
    assert chat.repair(MissingFileError(f"No access to the File {id} or it may not exist."))
    assert links() == [alive, gone, *foreign]
    assert chat.repair()
    assert links() == [alive, *foreign]


def test_repair_signs_a_call_that_had_no_signature(gemini, model):
    if model.dialect == "google_genai":
        reply = generate_content.last(*[generate_content.call("pay", id=id) for id in "12"])
    else:
        calls = [{"type": "function_call", "id": id, "name": "pay", "arguments": {}} for id in "12"]
        reply = {"status": "requires_action", "steps": calls}
    gemini.script(generate_content.whole(reply), "Done")
    chat = model.chat(tools=[counted(runs := [])])
    with pytest.raises(SignatureError) as caught:
        chat.send("Pay")
    assert chat.repair(caught.value)
    assert (chat.resume().text, runs) == ("Done", ["pay", "pay"])


def test_an_imported_pdf_over_the_inline_limit_is_refused_before_it_is_sent(gemini, model):
    chat, pdf = model.chat(), Media.from_bytes(bytes(50_000_001), "application/pdf")
    chat.extend([Message("user", pdf), Message("assistant", "Read")])
    with pytest.raises(RequestError, match="50 MB"):
        chat.send("And?")
    assert not gemini.requests


@pytest.mark.parametrize("write", ["send", "extend", "fork", "resume"])
def test_a_purge_ends_any_first_write_that_began_before_it(gemini, client, write):
    class PurgedMeanwhile(MemoryStore):
        def save(self, id, *change):
            if id == "user/new" and write == "fork":
                client.purge(self, prefix="user/")
            super().save(id, *change)

    class SlowTools(ToolSet):
        def tools(self, deadline=None):
            if write == "send":
                client.purge(store, prefix="user/")
            return [counted([])]

    class SlowRedaction:
        @hookimpl
        def transform_request(self):
            if write == "extend":
                client.purge(store, prefix="user/")

    def fail(call):
        raise KeyError

    gemini.default, store = "Fine", PurgedMeanwhile()
    model, said = client.model("m"), [Message("user", "Private"), Message("assistant", "Ok")]
    (old := model.chat(store, "user/old")).extend(said)
    chat = model.with_plugins([SlowRedaction()]).chat(store, "user/new", tools=[SlowTools()])
    if write == "resume":
        gemini.script(Call("pay"))
        point = pytest.raises(KeyError, chat.send, "Private", approve=fail).value.resume
        client.purge(store, prefix="user/")
    writes = {
        "send": lambda: chat.send("Private"),
        "extend": lambda: chat.extend(said),
        "fork": lambda: old.fork("user/new"),
        "resume": lambda: chat.send(point, approve=lambda call: True),
    }
    with pytest.raises(ConflictError, match="purged"):
        writes[write]()
    assert store.ids() == []


def test_the_async_forms(gemini, client, model):
    async def main():
        await chat.aextend([Message("user", "A"), Message("assistant", "1")])
        await chat.aregenerate()
        (turn,) = await chat.aturns()
        await chat.aedit(turn.id, "B")
        await chat.aupdate(title="Trip")
        assert [piece async for piece in (await chat.astart("C")).aiter_text()] == ["4"]
        assert (await chat.afollow(), await chat.astop()) == (None, False)
        assert [each.title for each in await client.aconversations(chat.store)] == ["Trip"]
        assert [each.text for each in await chat.amessages()] == ["B", "3", "C", "4"]
        assert await client.apurge(chat.store, prefix="") == 1

    gemini.script("2", "3", "4")
    chat = model.chat()
    asyncio.run(main())


def test_async_forms_of_resume_repair_and_reset_instruction(gemini, model):
    def pay() -> str:
        raise KeyError

    async def main():
        assert (await chat.aresume()).text == "Unsure"
        assert (await chat.arepair(), await chat.arepair()) == (True, False)
        await chat.areset_instruction()
        await chat.asend("And?")

    gemini.script(Call("pay"), "Unsure", "Nothing")
    chat = model.chat(tools=[pay])
    pytest.raises(KeyError, chat.send, "Pay", system_instruction="Be brief")
    asyncio.run(main())
    assert [b"Be brief" in each.body for each in gemini.requests] == [True, True, False]
