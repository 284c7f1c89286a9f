"""Answers that outlive the request that started them."""

import multiprocessing
import os
import signal
import threading
import time
from contextvars import ContextVar
from dataclasses import dataclass

import pytest

from chatting import counted, texts
from google_interactions import (
    Client,
    ConflictError,
    Function,
    InteractionsError,
    RateLimitError,
    Reask,
    RequestError,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    hookimpl,
)
from google_interactions_testing import Call, Fail, Say
from wire import eventually

fork = multiprocessing.get_context("fork")


class Gate:
    """Lets the emulator send one more piece each time that it is opened."""

    def __init__(self):
        self._permits = threading.Semaphore(0)

    def __call__(self):
        self._permits.acquire(timeout=30)

    def open(self, pieces=100):
        self._permits.release(pieces)


@pytest.fixture
def gate():
    yield (gate := Gate())
    gate.open()


@pytest.fixture(params=["thread", "process"])
def start(request):
    """Starts a turn that a thread of this process, or another process, answers."""
    workers = []

    def start(chat, *arguments, **options):
        def work():
            try:
                chat.resume()
            except InteractionsError:
                os._exit(1)

        def launch(chat_id):
            workers.append(fork.Process(target=work))
            workers[-1].start()

        if request.param == "process":
            options["launch"] = launch
        return chat.start(*arguments, **options)

    start.workers = workers
    yield start
    for worker in workers:
        worker.kill()
        worker.join()


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/db"


def test_a_turn_is_answered_though_nobody_reads(gemini, client, storage, start, gate):
    gemini.script(Say("One two", pace=gate))
    chat = client.model("gemini-3.6-flash").chat(storage, "a")
    start(chat, "Hello").close()
    assert [(turn.status, turn.messages[0].text) for turn in chat.turns()] == [("running", "Hello")]
    pytest.raises(ConflictError, chat.start, "Again")
    gate.open()
    eventually(lambda: texts(chat) == ["Hello", "One two"])
    assert (chat.follow(), chat.stop(), len(gemini.requests)) == (None, False, 1)


def test_following_from_any_event_has_no_gap_or_repeat(gemini, model, url, start, gate):
    def summary(events):
        return [
            "".join(event.text for event in events if isinstance(event, kind))
            for kind in (ThoughtDelta, TextDelta)
        ] + [type(event) for event in events if isinstance(event, ToolCall | ToolResult)]

    gemini.script(Say("Let me.", thoughts=["Hm."], calls=[Call("pay")]), Say("A b c", pace=gate))
    chat = model.chat(url, "a", tools=[counted([])])
    stream, events, ids = start(chat, "Pay"), [], []
    for event in stream:
        events.append(event)
        ids.append(stream.last_event_id)
        if event == TextDelta("A"):
            live = [chat.follow(), chat.follow(after=ids[0]), chat.follow(after=ids[-1])]
            first_of_the_rest = len(events)
            gate.open()
    assert summary(events) == ["Hm.", "Let me.A b c", ToolCall, ToolResult]
    for follower, seen in zip(live, (0, 1, first_of_the_rest), strict=True):
        assert summary(list(follower)) == summary(events[seen:])
        assert follower.reply().text == "A b c" and follower.reply().usage == chat.usage
    for seen, id in enumerate(ids, 1):
        assert summary(list(chat.follow(after=id))) == summary(events[seen:])
    pytest.raises(RequestError, chat.follow, after="nonsense")


def test_stop_keeps_the_text_so_far_and_frees_the_chat(gemini, model, storage, start, gate):
    gemini.script(Say("First second", pace=gate), "Next answer")
    chat = model.chat(storage, "a")
    stream = start(chat, "Question")
    assert next(stream) == TextDelta("First")
    assert model.chat(storage, "a").stop()
    chat.send("Next")
    for worker in start.workers:  # It gives up though the model still says nothing.
        worker.join(20)
        assert worker.exitcode == 1
    gate.open()
    assert list(stream) == [] and (stream.reply().status, stream.reply().text) == (
        "stopped",
        "First",
    )
    assert texts(chat) == ["Question", "First", "Next", "Next answer"]
    assert [turn.status for turn in chat.turns()] == ["stopped", "completed"]
    assert b'"First"' in gemini.requests[-1].body


def test_a_failure_keeps_the_question_and_reaches_the_follower(gemini, model, url, start):
    gemini.script(Fail(429), "Fine")
    chat = model.chat(url, "a")
    pytest.raises(RateLimitError, start(chat, "Question").reply)
    assert (texts(chat), chat.turns()[0].status) == (["Question"], "interrupted")
    assert chat.resume().text == "Fine" and texts(chat) == ["Question", "Fine"]


@pytest.mark.parametrize("start", ["process"], indirect=True)
def test_a_dead_workers_turn_starts_its_reply_again(gemini, model, url, start, gate, monkeypatch):
    gemini.script(Say("Lost words", pace=gate), "Whole answer")
    chat = model.chat(url, "a")
    stream = start(chat, "Question")
    next(stream)
    os.kill(start.workers[0].pid, signal.SIGKILL)
    start.workers[0].join()
    pytest.raises(ConflictError, chat.resume)
    later = time.time() + 30
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(InteractionsError, match="worker died"):
        stream.reply()
    chat.resume()
    restart, text = chat.follow(after=stream.last_event_id)
    assert isinstance(restart, Reask) and text == TextDelta("Whole answer")


def test_a_task_that_comes_after_a_stop_sends_nothing(gemini, model):
    launched = []
    chat = model.chat(id="a")
    chat.start("Question", launch=launched.append)
    assert chat.stop() and launched == ["a"]
    pytest.raises(RequestError, chat.resume)
    assert not gemini.requests and texts(chat) == ["Question"]


def test_a_launch_that_fails_leaves_a_turn_to_resume(gemini, model):
    gemini.script("Fine")
    chat = model.chat()
    pytest.raises(ZeroDivisionError, chat.start, "Question", launch=lambda id: 1 / 0)
    assert chat.resume().text == "Fine"


def test_a_worker_without_the_approver_runs_no_call(gemini, model):
    runs = []
    gemini.script(Call("pay"))
    chat = model.chat(tools=[counted(runs)], approve=lambda call: "pause")
    with pytest.raises(RequestError, match="cannot reach the task"):
        chat.start("Pay", launch=str, seed=1)
    chat.start("Pay", launch=str)
    reply = model.chat(chat.store, chat.id, tools=[counted(runs)]).resume()
    assert (reply.status, runs) == ("requires_action", [])


def test_an_approval_goes_on_in_the_background_with_the_callers_context(gemini, model):
    user = ContextVar("user")
    user.set("u1")
    gemini.script(Call("who"), "Done")
    chat = model.chat(tools=[Function("who", handler=lambda: user.get())])
    assert chat.start("Who?", approve=lambda call: "pause").reply().tool_calls == chat.pending
    result, text = chat.start([], approve=lambda call: True)
    assert (result.content, text) == ("u1", TextDelta("Done"))


def test_a_regeneration_that_is_stopped_or_fails_keeps_the_old_answer(gemini, model, gate):
    gemini.script("Good", Say("Half way", pace=gate), Fail(429), "Better", "Other")
    chat = model.chat()
    chat.send("Question")
    (turn,) = chat.turns()
    next(chat.start(replace=turn.id))
    assert chat.stop()
    pytest.raises(RateLimitError, chat.start(replace=turn.id).reply)
    assert texts(chat) == ["Question", "Good"]
    assert chat.start(replace=turn.id).reply().text == "Better"
    chat.start("Edited", replace=chat.turns()[0].id).reply()
    assert texts(chat) == ["Edited", "Other"]


def test_a_follower_sees_a_reask_and_gets_typed_output(gemini, model, url, start, gate):
    @dataclass
    class Count:
        n: int

    gemini.script(Say(["Not ", "JSON"], pace=gate), '{"n": 1}')
    chat = model.chat(url, "a", output=Count, reasks=1)
    stream, shown = start(chat, "Count"), ""
    for event in stream:
        shown = "" if isinstance(event, Reask) else shown + event.text
        gate.open()
    assert (shown, stream.reply().parsed, texts(chat)) == ('{"n": 1}', Count(1), ["Count", shown])


def test_wait_says_whether_an_event_is_ready(gemini, model, gate):
    gemini.script(Say("One two", pace=gate))
    stream = model.chat().start("Hello")
    assert stream.wait(20) and next(stream) == TextDelta("One") and not stream.wait(0)
    gate.open()
    assert stream.wait(20) and "".join(stream.iter_text()) == " two" and stream.wait(0)


def test_a_follower_learns_why_the_turn_waits_and_when_it_goes_on(gemini, url, start, gate):
    class Holder:
        @hookimpl
        def exchange_starting(self, deadline):
            with deadline.waiting("rate_limit"):
                released.wait(30)

    released = fork.Event()
    gemini.script(lambda request: gate() or "Hello")
    stream = start(Client(plugins=[Holder()]).model("gemini-3.6-flash").chat(url, "a"), "Hi")
    eventually(lambda: not stream.wait(0) and stream.waiting_for == "rate_limit")
    released.set()
    eventually(lambda: not stream.wait(0) and stream.waiting_for is None)
    gate.open()
    assert stream.reply().text == "Hello"


def test_a_turns_id_follows_it_from_its_beginning_after_it_has_ended(gemini, model):
    gemini.script("One", "Two")
    chat = model.chat()
    chat.start("Hi").reply()
    chat.send("Again")
    assert "".join(chat.follow(chat.turns()[0].id).iter_text()) == "One"
    assert chat.follow("0" * 16) is None
