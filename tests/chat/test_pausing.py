"""Turns that wait for the app, and turns that fail midway and are resumed."""

import pickle

import pytest

from chatting import ASK, counted, texts
from google_interactions import (
    Client,
    ConflictError,
    Function,
    RequestError,
    ServerError,
    ToolResult,
)
from google_interactions_testing import Call, Fail, Say
from storages import in_processes


def test_another_process_answers_a_paused_turn(gemini, model, storage):
    def go_on(_):
        chat = Client().model(model.name, dialect=model.dialect).chat(storage, "a", tools=[ASK])
        (call,) = chat.pending
        return call, chat.send([ToolResult(call.id, "Blue")])

    gemini.script(Say("Let me ask.", calls=[Call("ask", {"about": "colour"})]), "Blue it is.")
    chat = model.chat(storage, "a", tools=[ASK])
    paused = chat.send("Paint it")
    assert paused.status == "requires_action"
    ((call, reply),) = in_processes(1, go_on)
    assert [call] == paused.tool_calls
    assert texts(chat) == ["Paint it", "Let me ask.", "Blue it is."]
    assert (chat.pending, chat.usage) == ([], paused.usage + reply.usage)
    assert chat.undo() and chat.messages == []


@pytest.mark.parametrize("verdict", [True, False])
def test_only_approval_releases_a_held_call(gemini, model, stream, verdict):
    runs = []
    gemini.script(Call("pay"), "Settled")
    chat = model.chat(tools=[counted(runs)], stream=stream)
    chat.send("Pay", approve=lambda call: "pause")
    for attempt in ([], "Never mind"):
        with pytest.raises(RequestError, match="Unanswered"):
            chat.send(attempt)
    assert ([call.name for call in chat.pending], runs) == (["pay"], [])
    assert chat.send([], approve=lambda call: verdict).text == "Settled"
    assert runs == ["pay"] * verdict
    assert (b"declined" in gemini.requests[-1].body) is not verdict


def test_the_other_calls_of_a_paused_round_run_when_it_goes_on(gemini, model):
    runs = []
    gemini.script(Say(calls=[Call("pay"), Call("ask")]), "Done")
    chat = model.chat(tools=[counted(runs), ASK])
    chat.send("Both")
    assert runs == []
    chat.send([ToolResult(chat.pending[1].id, "Yes")])
    assert (runs, texts(chat)) == (["pay"], ["Both", "Done"])


@pytest.mark.parametrize("window", [None, 0, 1])
@pytest.mark.parametrize("earlier", [0, 2])
def test_a_turn_that_pauses_twice_is_one_turn(gemini, model, window, earlier):
    gemini.script(*["Old"] * earlier, Call("ask"), Call("ask"), "Done", "Next")
    chat = model.chat(window=window, tools=[ASK], system_instruction="Be brief.")
    for _ in range(earlier):
        chat.send("Earlier")
    chat.send("Start")
    while chat.pending:
        chat.send([ToolResult(chat.pending[0].id, "Yes")])
    shown = earlier if window is None else min(window, earlier)
    assert gemini.requests[-1].body.count(b"Earlier") == shown
    model.chat(chat.store, chat.id).send("More")
    assert b"Be brief." in gemini.requests[-1].body
    assert texts(chat) == ["Earlier", "Old"] * earlier + ["Start", "Done", "More", "Next"]
    assert len(chat.turns()) == earlier + 2


def test_a_pause_survives_wrong_answers_and_failures(gemini, model):
    gemini.script(Call("ask"), Fail(500), "Fine")
    chat = model.chat(tools=[ASK])
    (call,) = chat.send("Start").tool_calls
    with pytest.raises(RequestError, match="no call with that id"):
        chat.send([ToolResult("another", "Yes")])
    with pytest.raises(ServerError):
        chat.send([ToolResult(call.id, "Yes")])
    chat.send([ToolResult(call.id, "Skipped", is_error=True), "Do something else"])
    assert texts(chat) == ["Start", "Do something else", "Fine"]


@pytest.mark.parametrize("again", [None, "required"])
def test_a_forced_choice_holds_once_in_a_paused_turn(gemini, model, again):
    gemini.script(Call("ask"), Call("ask"))
    chat = model.chat(tools=[ASK], tool_choice="required")
    (call,) = chat.send("Start").tool_calls
    chat.send([ToolResult(call.id, "Yes")], tool_choice=again)
    assert [b'"any"' in each.body.lower() for each in gemini.requests] == [True, bool(again)]


def failed(chat, input):
    with pytest.raises(ServerError) as caught:
        chat.send(input)
    return pickle.loads(pickle.dumps(caught.value)).resume


@pytest.mark.parametrize("window", [None, 0, 1])
def test_resuming_repeats_no_tool_and_saves_one_turn(gemini, model, window):
    runs = []
    gemini.script("1", "2", Call("pay"), Fail(500), Fail(500), "Paid")
    chat = model.chat(window=window, tools=[counted(runs)])
    earlier = chat.send("A").usage + chat.send("B").usage
    reply = chat.send(failed(chat, failed(chat, "Pay")))
    assert (runs, texts(chat)) == (["pay"], ["A", "1", "B", "2", "Pay", "Paid"])
    assert chat.usage == earlier + reply.usage and len(chat.usage.parts) == 4


def test_an_approved_call_is_not_repeated_after_a_failure(gemini, model):
    runs = []
    gemini.script(Call("pay"), Fail(500), "Paid")
    chat = model.chat(tools=[counted(runs)], approve=lambda call: True)
    chat.send("Pay", approve=lambda call: "pause")
    chat.send(failed(chat, []))
    assert (runs, texts(chat)) == (["pay"], ["Pay", "Paid"])


def test_a_tools_own_exception_can_be_resumed(gemini, model):
    broken = Function("pay", "Do it.", ASK.parameters, handler=lambda: 1 / 0)
    gemini.script(Call("pay"), "Paid")
    chat = model.chat()
    with pytest.raises(ZeroDivisionError) as caught:
        chat.send("Pay", tools=[broken])
    assert texts(chat) == ["Pay"]
    chat.send(caught.value.resume, tools=[counted([])])
    assert texts(chat) == ["Pay", "Paid"]


@pytest.mark.parametrize("window", [None, 0])
@pytest.mark.parametrize("change", ["undo", "delete", "send", "resume", "fork"])
def test_a_resume_fits_only_the_conversation_that_it_left(gemini, model, window, change):
    gemini.script("1", Call("pay"), Fail(500), "2")
    chat = model.chat(window=window, tools=[counted([])])
    chat.send("A")
    resume = failed(chat, "Pay")
    if change == "fork":
        chat = chat.fork("other")
    elif change in ("send", "resume"):
        chat.send(resume if change == "resume" else "B")
    else:
        getattr(chat, change)()
    before = chat.messages
    with pytest.raises(ConflictError):
        chat.send(resume)
    assert chat.messages == before


def test_a_runs_resume_is_refused(gemini, model):
    gemini.script(Call("pay"), Fail(500))
    with pytest.raises(ServerError) as caught:
        model.run("Pay", tools=[counted([])])
    with pytest.raises(RequestError, match="its own"):
        model.chat().send(caught.value.resume)
