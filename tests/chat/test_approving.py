"""A paused call runs once, however many requests approve it."""

import os
import signal
import time
from contextlib import suppress
from multiprocessing import get_context

import pytest

from chatting import ASK, counted, texts
from google_interactions import (
    ConflictError,
    Function,
    MemoryStore,
    RequestError,
    ServerError,
    StoreError,
    ToolResult,
)
from google_interactions_testing import Call, Fail, Say
from storages import in_processes


def yes(call):
    return True


def paused(gemini, chat, *calls):
    gemini.script(Say(calls=[Call(name) for name in calls or ["pay"]]))
    chat.send("Pay", approve=lambda call: "pause")
    return chat


def paying(handler):
    return [Function("pay", "Do it.", ASK.parameters, handler=handler)]


def test_of_simultaneous_approvals_one_runs_the_call(gemini, client, storage, tmp_path):
    def pay():
        with open(tmp_path / "runs", "a") as runs:
            return runs.write("x")

    def click(_):
        with suppress(ConflictError, RequestError):
            return chat.send([], approve=yes).text

    chat = paused(gemini, client.model("gemini-3.6-flash").chat(storage, "a", tools=paying(pay)))
    gemini.default = "Paid"
    assert list(filter(None, in_processes(4, click))) == ["Paid"]
    assert ((tmp_path / "runs").read_text(), texts(chat)) == ("x", ["Pay", "Paid"])


def test_a_request_that_loaded_the_pause_first_can_still_lose_it(gemini, model):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs)]))
    gemini.script("Paid")
    with pytest.raises(ConflictError):
        chat.send([], approve=lambda call: bool(chat.send([], approve=yes)))
    assert (runs, texts(chat)) == (["pay"], ["Pay", "Paid"])


@pytest.mark.parametrize("verdict", [True, False])
def test_no_verdict_counts_while_the_first_request_goes_on(gemini, model, verdict):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs)]))
    gemini.script("Paid")
    with chat.stream([], approve=yes) as first:
        with pytest.raises(ConflictError, match="Another request"):
            chat.send([], approve=lambda call: verdict)
        first.reply()
    assert (runs, texts(chat), chat.pending) == (["pay"], ["Pay", "Paid"], [])


def test_a_call_that_waited_for_anothers_answer_runs_once_too(gemini, model):
    runs = []
    gemini.script(Say(calls=[Call("pay"), Call("ask")]), "Done")
    chat = model.chat(tools=[counted(runs), ASK])
    answer = [ToolResult(chat.send("Both").tool_calls[1].id, "Yes")]
    with chat.stream(answer), pytest.raises(ConflictError):
        chat.send(answer)
    assert runs == ["pay"]


@pytest.mark.parametrize("retry", [[], "Never mind"])
@pytest.mark.parametrize("end", ["fails", "is abandoned"])
def test_a_call_that_ran_in_a_lost_turn_does_not_run_again(gemini, model, end, retry):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs)]))
    pending = chat.pending
    if end == "fails":
        gemini.script(Fail(500))
        with pytest.raises(ServerError):
            chat.send([], approve=yes)
    else:
        with chat.stream([], approve=yes):
            pass
    assert (chat.pending, texts(chat)) == (pending, ["Pay"])
    gemini.script("Let me check.")
    chat.send(retry, approve=yes)
    assert runs == ["pay"] and b"may have taken effect" in gemini.requests[-1].body


def test_a_call_that_did_not_finish_can_be_approved_again(gemini, model):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs), counted(runs, "mail")]), "pay", "mail")
    with pytest.raises(RequestError, match="Unanswered"):
        chat.send([], approve=lambda call: call.name == "pay" or "pause")
    with pytest.raises(ZeroDivisionError):
        chat.send([], approve=yes, tools=[*paying(lambda: 1 / 0), counted(runs, "mail")])
    gemini.script(Fail(500), "Done")
    with pytest.raises(ServerError):
        chat.send([], approve=lambda call: False)
    chat.send([], approve=yes)
    assert runs == ["pay", "mail"] and b"may have" not in gemini.requests[-1].body


@pytest.mark.parametrize("way_on", ["wait", "answer"])
def test_a_chat_goes_on_after_a_kill_in_the_call(gemini, model, tmp_path, monkeypatch, way_on):
    runs = []
    chat = paused(gemini, model.chat(f"sqlite:///{tmp_path}/db", "a", tools=[counted(runs)]))
    fatal = {"approve": yes, "tools": paying(lambda: os.kill(os.getpid(), signal.SIGKILL))}
    child = get_context("fork").Process(target=lambda: chat.send([], timeout=600, **fatal))
    child.start()
    child.join()
    with pytest.raises(ConflictError):
        chat.send([], approve=yes)
    gemini.script("Noted")
    if way_on == "wait":
        later = time.time() + 601
        monkeypatch.setattr(time, "time", lambda: later)
        chat.send([], approve=yes)
    else:
        chat.send([ToolResult(chat.pending[0].id, "The bank says that it was paid.")])
    assert (runs, texts(chat)) == ([], ["Pay", "Noted"])
    assert (b"may have taken effect" in gemini.requests[-1].body) is (way_on == "wait")


def test_a_call_that_cannot_be_marked_does_not_run(gemini, model):
    def full(*arguments):
        raise StoreError("The disk is full")

    runs = []
    chat = paused(gemini, model.chat(MemoryStore(), "a", tools=[counted(runs)]))
    chat.store.save = full
    with pytest.raises(StoreError, match="full"):
        chat.send([], approve=yes)
    assert runs == []
