"""A paused call runs once, however many requests approve it."""

import dataclasses
import os
import signal
import time
from contextlib import contextmanager, suppress
from multiprocessing import get_context

import pytest

from chatting import ASK, counted, texts
from google_interactions import (
    Client,
    ConflictError,
    Function,
    MemoryStore,
    RequestError,
    ServerError,
    StoreError,
    ToolResult,
    hookimpl,
    needs_approval,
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
    with pytest.raises(ConflictError) as caught:
        chat.send([], approve=lambda call: bool(chat.send([], approve=yes)))
    assert caught.value.resume is None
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
def test_a_call_that_ran_in_a_failed_turn_keeps_its_real_result(gemini, model, end, retry):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs)]))
    if end == "fails":
        gemini.script(Fail(500))
        with pytest.raises(ServerError):
            chat.send([], approve=yes)
    else:
        with chat.stream([], approve=yes):
            pass
    assert (chat.pending, texts(chat)) == ([], ["Pay"])
    gemini.script("Let me check.")
    chat.send(retry, approve=yes)
    assert runs == ["pay"] and b'"done"' in gemini.requests[-1].body


@pytest.mark.parametrize("failure", [TimeoutError, SystemExit, KeyboardInterrupt])
def test_an_approved_call_that_raised_does_not_run_again(gemini, model, failure):
    def pay():
        runs.append("pay")
        raise failure

    runs = []
    tools = [*paying(pay), counted(runs, "mail")]
    chat = paused(gemini, model.chat(tools=tools), "pay", "mail")
    with pytest.raises(RequestError, match="Unanswered"):
        chat.send([], approve=lambda call: call.name == "pay" or "pause")
    with pytest.raises(failure):
        chat.send([], approve=yes)
    assert [call.state for call in chat.turns()[0].calls] == ["started", "waiting"]
    gemini.script("Done")
    chat.send([], approve=yes)
    assert runs == ["pay", "mail"] and b"outcome is unknown" in gemini.requests[-1].body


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
    later = time.time() + 30
    monkeypatch.setattr(time, "time", lambda: later)
    (turn,) = chat.turns()
    assert (turn.status, turn.calls[0].state, chat.pending) == ("interrupted", "started", [])
    if way_on == "wait":
        chat.send([], approve=yes)
    else:
        chat.send([ToolResult(turn.calls[0].id, "The bank says that it was paid.")])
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


def down(call):
    raise ConnectionError("The policy service is down")


@pytest.mark.parametrize("in_chat", [False, True])
@pytest.mark.parametrize(
    "approve",
    [down, lambda call: "no", lambda call: "pause", lambda call: call.name == "mail" and "pause"],
    ids=["fails", "misspeaks", "pauses", "declines"],
)
def test_a_resume_runs_no_pending_call_that_lacks_consent(gemini, model, in_chat, approve):
    runs = []
    tools = [counted(runs), counted(runs, "mail"), ASK]
    gemini.script(Say(calls=[Call("pay"), Call("mail"), Call("ask")]), "Done")
    send = model.chat().send if in_chat else model.run
    first = send("All three", tools=tools)
    history = {} if in_chat else {"continuation": first.continuation}
    with pytest.raises((RequestError, ConnectionError)) as caught:
        send([ToolResult(first.tool_calls[2].id, "Yes")], tools=tools, approve=approve, **history)
    for offered in ([], tools):  # A try without the tools must not wear the hold off.
        resume = caught.value.resume
        with pytest.raises(RequestError, match=r"Unanswered.*pay.*mail") as caught:
            send(resume, tools=offered)
    assert runs == []
    assert (send(caught.value.resume, tools=tools, approve=yes).text, runs) == (
        "Done",
        ["pay", "mail"],
    )


def test_a_later_round_of_a_paused_turn_needs_consent_too(gemini, model):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs), counted(runs, "mail")]))
    gemini.script(Call("mail"), "Done")
    with pytest.raises(ConnectionError) as caught:
        chat.send([], approve=lambda call: call.name == "pay" or down(call))
    with pytest.raises(RequestError, match="Unanswered"):
        chat.send(caught.value.resume)
    assert runs == ["pay"]
    assert (chat.send(caught.value.resume, approve=yes).text, runs) == ("Done", ["pay", "mail"])


@pytest.mark.parametrize("fault", ["its result", "a plugin"])
def test_a_call_that_returned_does_not_run_again_whatever_fails_next(gemini, fault):
    @dataclasses.dataclass(init=False)
    class Detached:
        amount: int

    class Tracer:
        @hookimpl
        @contextmanager
        def around_tool(self):
            yield
            raise AttributeError

    runs = []
    tools = paying(lambda: runs.append("pay") or Detached())
    client = Client(plugins=[Tracer()] if fault == "a plugin" else [])
    chat = paused(gemini, client.model("gemini-3.6-flash").chat(tools=tools))
    with pytest.raises(AttributeError):
        chat.send([], approve=yes)
    gemini.script("Let me check.")
    chat.send([], approve=yes)
    assert runs == ["pay"]


def test_a_call_that_an_abandoned_turn_never_began_can_still_run(gemini, model):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs), counted(runs, "mail")]), "pay", "mail")
    with chat.stream([], approve=yes):
        pass
    assert runs == ["pay"]
    gemini.script("Done")
    chat.send([], approve=yes)
    assert runs == ["pay", "mail"]


def test_a_copy_made_during_a_call_is_free_and_does_not_repeat_it(gemini, model):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs)]))
    gemini.script("Paid", "Let me check.")
    with chat.stream([], approve=yes) as stream:
        copy = chat.fork("copy")
        stream.reply()
    assert (copy.send([], approve=yes).text, runs) == ("Let me check.", ["pay"])


def test_a_forked_child_leaves_its_parents_claim_alone(gemini, model, tmp_path):
    chat = paused(gemini, model.chat(f"sqlite:///{tmp_path}/db", "a", tools=[counted([])]))
    gemini.script("Paid")
    with chat.stream([], approve=yes) as stream:
        child = get_context("fork").Process(target=stream.close)
        child.start()
        child.join()
        assert stream.reply().text == "Paid"


def test_a_resume_does_not_fit_another_chat_in_memory(gemini, model):
    gemini.script(Call("pay"), Fail(500))
    with pytest.raises(ServerError) as caught:
        model.chat(tools=[counted([])]).send("Private")
    with pytest.raises(ConflictError):
        model.chat(tools=[counted([])]).send(caught.value.resume)


def test_a_paused_call_runs_only_in_the_original_of_a_fork(gemini, model):
    runs = []
    chat = paused(gemini, model.chat(tools=[counted(runs)]))
    gemini.default = "Fine"
    chat.fork("copy").send([], approve=yes)
    assert runs == [] and b"was not run" in gemini.requests[-1].body
    chat.fork("other").send([ToolResult(chat.pending[0].id, "By hand")])
    chat.send([], approve=yes)
    assert runs == ["pay"]


def test_a_tool_that_needs_approval_pauses_a_chat_that_has_no_approver(gemini, model):
    runs = []
    gemini.script(Call("pay"), "Paid")
    chat = model.chat(tools=[needs_approval(counted(runs))])
    assert chat.send("Pay").status == chat.resume().status == "requires_action"
    assert (runs, len(gemini.requests)) == ([], 1)
    assert (chat.resume(approve=yes).text, runs) == ("Paid", ["pay"])
