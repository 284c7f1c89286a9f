"""What a turn sends, and what it leaves in the store."""

import asyncio
import json
import threading

import pytest

from chatting import counted, history, texts
from google_interactions import (
    Client,
    ClosedError,
    InteractionsError,
    Media,
    MemoryStore,
    Message,
    RequestError,
    StoreError,
    hookimpl,
)
from google_interactions_testing import Call, Fail, HangUp, Say


def test_a_stored_chat_sends_what_a_continuation_would(gemini, model, storage, stream):
    options = {"tools": [counted([])], "system_instruction": "Be brief.", "stream": stream}
    gemini.script(Call("pay"), Say("Paid.\n\u2028é", thoughts=["Hm."]), "Two", "Two")
    photo = Media.from_bytes(b"\x89PNG", "image/png")
    first = model.chat(storage, "a", **options).send(["Pay\r\n", photo])
    model.chat(storage, "a", **options).send("Next")
    model.generate("Next", continuation=first.continuation, **options)
    assert gemini.requests[2].body == gemini.requests[3].body
    assert texts(model.chat(storage, "a")) == ["Pay\r\n", "Paid.\n\u2028é", "Next", "Two"]
    assert model.chat(storage, "b").messages == []


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ([Fail(500)], {}),
        ([Say("Half an", then=HangUp())], {}),
        ([Say("Half an", then=Fail(500))], {}),
        ([Call("unknown"), Fail(500)], {}),
        ([Call("pay"), Fail(500)], {"approve": lambda call: False}),
        ([Call("pay")], {"max_rounds": 1}),
        (["Not JSON"], {"output": {"type": "object"}}),
        ([Say("Late", delay=5)], {"timeout": 0.05}),
    ],
)
def test_a_turn_that_fails_before_a_call_starts_changes_nothing(
    gemini, model, stream, script, options
):
    gemini.script("One", *script)
    chat = model.chat(tools=[counted([])], stream=stream)
    chat.send("First")
    before = chat.store.load(chat.id)
    with pytest.raises(InteractionsError):
        chat.send("Second", **options)
    assert chat.store.load(chat.id) == before


def test_a_stream_is_saved_only_at_its_end(gemini, model):
    gemini.default = "One two three"
    chat = model.chat()
    with chat.stream("Abandoned") as stream:
        assert next(stream.iter_text()) == "One"
    with pytest.raises(ClosedError):
        stream.reply()
    with chat.stream("Read") as stream:
        assert [chat.messages for _ in stream.iter_text()] == [[]] * 3
    assert texts(chat) == ["Read", "One two three"]


@pytest.mark.parametrize(
    "cut",
    [
        Say("Half an", status="incomplete"),
        Say(status="incomplete"),
        Say(thoughts=["Hm."], status="incomplete"),
        Say(calls=[Call("pay")], status="incomplete"),
    ],
)
@pytest.mark.parametrize("rounds_before", [0, 1])
def test_a_chat_goes_on_after_an_incomplete_reply(gemini, model, stream, cut, rounds_before):
    runs = []
    gemini.script(*[Call("pay")] * rounds_before, cut, "The rest")
    chat = model.chat(tools=[counted(runs)], stream=stream)
    assert chat.send("Start").status == "incomplete"
    assert (chat.pending, len(runs)) == ([], rounds_before)
    chat.send("Go on")
    assert texts(chat) == ["Start", *filter(None, [cut.text]), "Go on", "The rest"]


def test_a_reply_that_cannot_be_saved_is_in_the_error(gemini, model):
    class Full(MemoryStore):
        def save(self, *args):
            raise StoreError("The disk is full")

    gemini.script("Paid for")
    with pytest.raises(StoreError) as caught:
        model.chat(Full(), "a").send("Hello")
    assert caught.value.reply.text == caught.value.partial_text == "Paid for"


def test_a_turn_costs_only_its_own_size(gemini, model):
    gemini.default = Say("Answer", usage={})
    chat = model.chat(system_instruction="A long instruction. " * 500)
    for _ in range(20):
        chat.send("Question")
    first, *later = map(len, chat.store.load(chat.id).turns)
    assert first > 10_000 and max(later) < 1_000
    assert gemini.requests[-1].body.count(b"A long instruction.") == 500


@pytest.mark.parametrize("window", [None, 0])
def test_the_instruction_lasts_until_another_replaces_it(gemini, model, window):
    gemini.default = "Yes"
    chat = model.chat(window=window)
    chat.send([Message("system", "Be brief."), Message("user", "1")])
    chat.send("2")
    chat.send("3")
    chat.send("4", system_instruction="Be kind.")
    chat.send("5")
    chat.undo()
    chat.undo()
    chat.send("6")
    found = [(b"Be brief." in each.body, b"Be kind." in each.body) for each in gemini.requests]
    assert found == [(True, False)] * 3 + [(False, True)] * 2 + [(True, False)]


def test_what_a_transform_returns_is_what_is_saved(gemini, model):
    class Redact:
        @hookimpl
        def transform_request(self, request):
            said = [Message("user", each.text.replace("1234", "#")) for each in request.messages]
            return request.replace(messages=said, system_instruction="Code #")

    gemini.script("Noted")
    with Client(plugins=[Redact()]) as redacting:
        chat = redacting.model(model.name, dialect=model.dialect).chat()
        chat.send("My PIN is 1234", system_instruction="Code 1234")
    turn = b"".join(chat.store.load(chat.id).turns)
    assert b"is 1234" not in turn and b"Code 1234" not in turn
    assert texts(chat) == ["My PIN is #", "Noted"]


@pytest.mark.parametrize("window", [0, 1, 2, 9])
def test_a_window_sends_whole_turns_and_deletes_none(gemini, model, window):
    gemini.script(*[Call("pay"), "Paid"] * 3, "End")
    chat = model.chat(tools=[counted([])])
    for number in range(3):
        reply = chat.send(f"Turn {number}")
    model.chat(chat.store, chat.id, window=window).send("Last")
    *sent, _ = history(gemini.requests[-1])
    whole = [json.loads(step) for step in reply.continuation.steps]
    assert len(sent) == len(whole) // 3 * min(window, 3)
    assert sent == whole[len(whole) - len(sent) :]
    assert len(chat.messages) == 8


def test_a_chat_cannot_change_dialect_but_can_be_shown_in_either(gemini, client):
    gemini.script("One")
    store = MemoryStore()
    client.model("gemini-3.6-flash", dialect="google_genai").chat(store, "a").send("First")
    other = client.model("gemini-3.6-flash").chat(store, "a")
    with pytest.raises(RequestError, match="dialect"):
        other.send("Second")
    assert texts(other) == ["First", "One"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"storage": MemoryStore()}, "non-empty string"),
        ({"storage": MemoryStore(), "id": ""}, "non-empty string"),
        ({"storage": MemoryStore(), "id": 42}, "non-empty string"),
        ({"id": "\ud800"}, "surrogate"),
        ({"storage": MemoryStore, "id": "a"}, "must be a Store"),
        ({"storage": {}, "id": "a"}, "must be a Store"),
        ({"window": -1}, "window"),
        ({"window": True}, "window"),
        ({"store": True}, "store"),
    ],
)
def test_bad_arguments_are_refused(model, arguments, message):
    with pytest.raises(RequestError, match=message):
        model.chat(**arguments)


def test_a_chat_takes_no_continuation(gemini, model):
    gemini.script("One")
    with pytest.raises(RequestError, match="own history"):
        model.chat().send("Second", continuation=model.generate("First").continuation)


def test_the_async_forms_keep_the_store_off_the_event_loop(gemini, model):
    threads = set()

    class Watched(MemoryStore):
        def load(self, id):
            threads.add(threading.current_thread())
            return super().load(id)

    async def main():
        chat = model.chat(Watched(), "a")
        reply = await chat.asend("First")
        assert await chat.ausage() == reply.usage
        async with chat.stream("Second") as stream:
            assert [piece async for piece in stream.aiter_text()] == ["Two"]
        twin = await chat.afork("b")
        assert await twin.aundo()
        await chat.adelete()
        assert await chat.amessages() == await twin.apending() == []
        assert [message.text for message in await twin.amessages()] == ["First", "One"]

    gemini.script("One", "Two")
    asyncio.run(main())
    assert threads and threading.current_thread() not in threads


def test_a_cancelled_turn_is_not_saved(gemini, model):
    arrived, cancelled, ended = threading.Event(), threading.Event(), threading.Event()

    class Stall:  # Holds the call after the whole reply has come.
        @hookimpl
        def exchange_finished(self):
            arrived.set()
            cancelled.wait(30)
            threading.Thread(target=watch, args=(threading.current_thread(),)).start()

    def watch(thread):
        thread.join(30)
        ended.set()

    async def main():
        task = asyncio.create_task(chat.asend("Hello"))
        await asyncio.to_thread(arrived.wait, 30)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()
        assert await asyncio.to_thread(ended.wait, 30)

    gemini.script("One")
    chat = Client(plugins=[Stall()]).model(model.name, dialect=model.dialect).chat()
    asyncio.run(main())
    assert chat.messages == []


@pytest.mark.parametrize("failing_write", [1, 2, 3])
@pytest.mark.parametrize("is_written", [False, True])
def test_a_turn_resumes_after_any_failed_write(gemini, model, failing_write, is_written):
    class Faulty(MemoryStore):
        writes = 0

        def save(self, *arguments):
            self.writes += 1
            if self.writes != failing_write or is_written:
                super().save(*arguments)
            if self.writes == failing_write:
                raise StoreError("The disk is full")

    runs = []
    gemini.script(Call("pay"), "Paid")
    chat = model.chat(Faulty(), "a", tools=[counted(runs)])
    with pytest.raises(StoreError) as caught:
        chat.send("Pay")
    assert (runs == [] and chat.turns() == []) is (failing_write == 1)
    assert chat.send(caught.value.resume).text == "Paid"
    assert (runs, texts(chat), len(gemini.requests)) == (["pay"], ["Pay", "Paid"], 2)


def test_a_turn_without_tools_costs_one_write(gemini, model, stream):
    gemini.default = "Fine"
    chat = model.chat(stream=stream)
    for number in (1, 2):
        chat.send("Hello")
        assert chat.store.load(chat.id).revision == number


@pytest.mark.parametrize(
    ("input", "options"),
    [("", {}), ([Message("assistant", "Hi")], {}), (42, {}), ("Hi", {"tools": ["nothing"]})],
)
def test_bad_input_raises_at_the_call_that_makes_a_stream(model, input, options):
    for make_stream in (model.stream, model.run_stream, model.chat().stream, model.chat().start):
        with pytest.raises(RequestError):
            make_stream(input, **options)
