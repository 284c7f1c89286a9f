"""What is left when a replacement is cut off, a worker does not come, or the last write fails."""

import subprocess
import sys
import threading
import time

import pytest

from chatting import counted, texts
from google_interactions import (
    Function,
    InteractionsError,
    MemoryStore,
    RateLimitError,
    StoreError,
    ToolResult,
    needs_approval,
)
from google_interactions_testing import Call, Fail, Say


@pytest.fixture
def outwait_lease(monkeypatch):
    real_time = time.time
    return lambda: monkeypatch.setattr(time, "time", lambda: real_time() + 30)


def statuses(chat):
    return [turn.status for turn in chat.turns()]


def test_a_failed_edit_of_a_paused_turn_does_not_wedge_the_chat(gemini, model):
    gemini.script(Call("pay"), Fail(429), "Fine")
    chat = model.chat(tools=[needs_approval(counted([]))])
    chat.send("Pay")
    pytest.raises(RateLimitError, chat.start("Pay less", replace=chat.turns()[0].id).reply)
    assert chat.send("Hello?").text == "Fine"


def test_a_regeneration_leaves_waiting_calls_to_the_older_turn(gemini, model):
    runs = []
    gemini.script(Say(calls=[Call("fail"), Call("pay")]), Fail(429), "Fine")
    chat = model.chat(tools=[Function("fail", handler=lambda: 1 / 0), counted(runs)])
    pytest.raises(ZeroDivisionError, chat.send, "Pay")
    (turn,) = chat.turns()
    pytest.raises(RateLimitError, chat.start(replace=turn.id).reply)
    assert (chat.start(replace=turn.id).reply().text, runs) == ("Fine", [])


def test_a_failed_regeneration_does_not_tell_the_model_of_one_call_twice(gemini, model):
    gemini.script(Call("pay"), "Paid", Call("look"), Fail(429), "Fine")
    tools = [Function("pay", handler=lambda: "RECEIPT"), Function("look", handler=lambda: "SEEN")]
    chat = model.chat(tools=tools)
    chat.send("Pay")
    pytest.raises(RateLimitError, chat.regenerate)
    chat.send("Next")
    body = gemini.requests[-1].body
    assert (body.count(b"RECEIPT"), body.count(b"SEEN")) == (1, 1)


def test_a_regeneration_that_never_got_its_answer_removes_nothing(gemini, model):
    gemini.script("A1", "A2", Call("pay"), Fail(429), "A3")
    chat = model.chat(tools=[counted([])])
    chat.send("Q1")
    chat.send("Q2")
    pytest.raises(RateLimitError, chat.start(replace=chat.turns()[0].id).reply)
    chat.send("Q3")
    assert texts(chat)[:4] == ["Q1", "A1", "Q2", "A2"]


def test_a_regeneration_after_a_declined_call_can_be_repeated(gemini, model, outwait_lease):
    gemini.script(Call("pay"), "Declined", "Again")
    chat = model.chat(tools=[counted([])], approve=lambda call: False)
    chat.send("Pay")
    chat.start(replace=chat.turns()[0].id, launch=str)
    outwait_lease()
    chat.regenerate()
    assert texts(chat) == ["Pay", "Again"]


def test_answering_the_pending_calls_of_an_interrupted_turn_is_enough(gemini, model, outwait_lease):
    gemini.script(Say(calls=[Call("pay"), Call("look")]), "Fine")
    chat = model.chat(tools=[needs_approval(counted([])), counted([], "look")])
    chat.send("Pay")
    chat.start([], launch=str)
    outwait_lease()
    results = [ToolResult(call.id, "No") for call in chat.pending]
    assert results and chat.send([*results, "Never mind"]).text == "Fine"


def test_an_empty_update_does_not_disturb_the_first_turn(gemini, model):
    chat = model.chat()
    gemini.script(lambda request: chat.update(metadata={}) or "Fine")
    assert chat.send("Hello").text == "Fine"


def test_a_follower_does_not_wait_for_a_task_that_never_comes(gemini, model, outwait_lease):
    chat = model.chat()
    stream = chat.start("Hello", launch=str)
    outwait_lease()
    pytest.raises(InteractionsError, stream.wait, 20)
    assert (statuses(chat), chat.follow()) == (["interrupted"], None)


def test_a_follower_gets_the_rest_of_its_turn_though_another_has_followed(gemini, model):
    was_read = threading.Event()
    gemini.script(Say("One two three", pace=lambda: was_read.wait(20)), "Next")
    chat = model.chat()
    stream = chat.start("Hello")
    assert next(stream).text == "One"
    id = stream.last_event_id
    was_read.set()
    stream.reply()
    chat.send("More")
    assert "".join(chat.follow(after=id).iter_text()) == " two three"


def test_the_stream_of_a_start_has_the_timeout_of_that_start(gemini, model):
    gemini.script(Say("Slow", delay=0.1))
    assert model.chat(timeout=0.01).start("Hello", timeout=60).reply().text == "Slow"


def test_a_draft_that_was_saved_despite_an_error_leaves_no_gap(gemini, model):
    class Flaky(MemoryStore):
        def save(self, id, revision, keep, turns):
            super().save(id, revision, keep, turns)
            if b'{"draft"' in turns[0]:
                self.drafts.append(self.load(id).turns[1:-1])
                progress.release()
                if len(self.drafts) == 1:
                    assert more_text.wait(20)
                    raise StoreError("The connection broke during the commit")

    def pace():
        assert more_text.is_set() or progress.acquire(timeout=20)

    progress, more_text, store = threading.Semaphore(0), threading.Event(), Flaky()
    store.drafts, may_end = [], threading.Event()
    paces = iter([pace, lambda: may_end.wait(20)])
    gemini.script(Say("One two", pace=lambda: next(paces)()))
    stream = model.chat(store, "a").start("Hello")
    assert next(stream).text + next(stream).text == "One two"
    more_text.set()
    assert progress.acquire(timeout=20)
    may_end.set()
    stream.reply()
    # A follower in another process counts the pieces, so one that it has read must not grow.
    assert store.drafts[1][0] == store.drafts[0][0]


def test_parallel_results_are_saved_though_nobody_reads_on(gemini, model):
    gemini.script(Say(calls=[Call("pay"), Call("pay")]))
    chat = model.chat(tools=[counted([])], parallel=True)
    with chat.stream("Pay") as stream:
        next(event for event in stream if isinstance(event, ToolResult))
        assert [call.state for call in chat.turns()[0].calls] == ["done", "done"]


def test_a_signal_during_the_last_write_frees_the_chat(gemini, model):
    class Signalled(MemoryStore):
        def save(self, id, revision, keep, turns):
            if len(gemini.requests) == 2:
                raise KeyboardInterrupt
            super().save(id, revision, keep, turns)

    gemini.script(Call("pay"), Fail(429), "Fine")
    chat = model.chat(Signalled(), "a", tools=[counted([])])
    pytest.raises(KeyboardInterrupt, chat.send, "Pay")
    assert chat.send("Next").text == "Fine"


def test_a_script_that_ends_after_start_still_runs_parallel_calls(gemini, client, tmp_path):
    gemini.script(Say(calls=[Call("pay"), Call("pay")], delay=0.3), "Paid")
    url = f"sqlite:///{tmp_path}/db"
    script = f"""
from google_interactions import Client, Function
tools = [Function("pay", handler=lambda: "done")]
Client().model("gemini-3.6-flash").chat({url!r}, "a", tools=tools, parallel=True).start("Pay")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert texts(client.model("gemini-3.6-flash").chat(url, "a")) == ["Pay", "Paid"]


def test_regenerating_a_failed_regeneration_replaces_its_original_too(gemini, model):
    gemini.script(Call("pay"), "Paid", Call("look"), Fail(429), "Next answer", "Again")
    chat = model.chat(tools=[Function("pay", handler=lambda: "RECEIPT"), counted([], "look")])
    chat.send("Pay")
    pytest.raises(RateLimitError, chat.regenerate)
    chat.send("Next")
    chat.start(replace=chat.turns()[1].id).reply()
    assert (gemini.requests[-1].body.count(b"RECEIPT"), texts(chat)) == (1, ["Pay", "Again"])
