"""Keeping a history within a budget of tokens."""

from itertools import pairwise

import pytest

from chatting import counted, history
from google_interactions import (
    Client,
    ContextLengthError,
    Message,
    OutputError,
    PluginError,
    RequestError,
    Selection,
    ServerError,
    hookimpl,
)
from google_interactions_testing import Call, Fail, Say


def is_summary_request(request):
    return b"Notes so far" in request.body


def answering(request):
    if is_summary_request(request):
        return "The gist."
    return Call("pay") if "Pay" in str(history(request)[-1]) else "An answer. " * 20


def talk(chat, count):
    for number in range(count):
        chat.send(f"{'Pay' if number % 5 == 0 else 'Say'} {number}. " + "Some words. " * 20)


@pytest.mark.parametrize("budget", [3500, 8000])
def test_a_budget_holds_and_is_cut_rarely(gemini, model, budget):
    gemini.default = answering
    chat = model.chat(tools=[counted([])], max_history_tokens=budget)
    talk(chat, 80)
    assert max(usage.input_tokens for usage in chat.usage.parts) <= budget * 1.05
    sent = [history(request) for request in gemini.requests]
    extends = [later[: len(earlier)] == earlier for earlier, later in pairwise(sent)]
    assert 0.9 <= sum(extends) / len(extends) < 1
    assert len(chat.turns()) == 80


def test_a_summary_is_made_once_stored_and_counted(gemini, client, model, storage):
    gemini.default = answering
    options = {"tools": [counted([])], "max_history_tokens": 2000, "summarize": "cheaper"}
    chat = model.chat(storage, "a", **options)
    talk(chat, 24)
    summaries = list(filter(is_summary_request, gemini.requests))
    assert len(summaries) >= 2 and b"cheaper" in summaries[0].body + summaries[0].path.encode()
    assert sum(request.body.count(b"user: Say 1.") for request in summaries) == 1
    assert b"tool pay" in summaries[0].body and b"The gist." in summaries[1].body
    assert b"The gist." in gemini.requests[-1].body and b"Say 1." not in gemini.requests[-1].body
    assert len(chat.usage.parts) == len(gemini.requests) and len(chat.turns()) == 24


def imported(model, **options):
    chat = model.chat(max_history_tokens=1000, summarize=True, **options)
    chat.extend(
        [Message(role, f"Old {n} " * 50) for n in range(20) for role in ("user", "assistant")]
    )
    return chat


def test_a_failed_turn_does_not_waste_its_summary(gemini, model):
    chat = imported(model)
    gemini.script("The gist.", Fail(500), "Fine")
    pytest.raises(ServerError, chat.send, "Hello")
    chat.send("Hello")
    assert gemini.requests[-1].body == gemini.requests[-2].body


@pytest.mark.parametrize("summary", [Say("The gi", status="incomplete"), Say(" ")])
def test_a_summary_that_is_cut_or_empty_replaces_no_turns(gemini, model, summary):
    chat = imported(model)
    gemini.script(summary, "The gist.", "Fine")
    with pytest.raises(OutputError, match="summary"):
        chat.send("Hello")
    assert chat.send("Hello").text == "Fine" and b"The gist." in gemini.requests[-1].body


def test_a_long_input_counts_towards_the_budget(gemini, model):
    gemini.default = "Fine"
    chat = model.chat(max_history_tokens=1000)
    chat.send("Early " * 400)
    chat.send("Short")
    assert b"Early" in gemini.requests[-1].body
    chat.send("Later " * 400)
    assert b"Early" not in gemini.requests[-1].body


def test_a_summary_goes_with_the_turns_that_it_tells_of(gemini, model):
    chat = imported(model)
    gemini.script("The gist.", "Fine", "Edited", "Fine")
    chat.send("Hello")
    chat.edit(chat.turns()[1].id, "Instead")
    chat.send("Next")
    assert not any(b"gist" in request.body for request in gemini.requests[2:])
    assert b"gist" not in b"".join(chat.store.load(chat.id).turns)


def test_an_overflow_names_the_options(gemini, model):
    gemini.script(Fail(400, "The input token count exceeds the maximum number of tokens allowed."))
    with pytest.raises(ContextLengthError, match="max_history_tokens.*summarize"):
        model.chat().send("Hello")


@pytest.mark.parametrize(
    "options",
    [{"summarize": True}, {"max_history_tokens": 0}, {"max_history_tokens": 9, "summarize": 3}],
)
def test_bad_limits_are_refused(model, options):
    with pytest.raises(RequestError):
        model.chat(**options)


def test_a_plugin_can_select_the_history(gemini):
    class LastTurn:
        extra = 0

        @hookimpl
        def select_history(self, history):
            return Selection(history.count - 1 + self.extra, f"{history.count - 1} turns are cut")

    gemini.default, plugin = "Fine", LastTurn()
    chat = Client(plugins=[plugin]).model("m").chat()
    for text in ("One", "Two", "Three"):
        chat.send(text)
    body = gemini.requests[-1].body
    assert b"1 turns are cut" in body and b"Two" in body and b"One" not in body
    plugin.extra = 2
    pytest.raises(PluginError, chat.send, "Four")


def test_text_that_looks_like_a_file_counts_in_full(gemini, model):
    gemini.default = "Fine"
    chat = model.chat(max_history_tokens=10_000)
    chat.extend([Message("user", '{"dna": "' + "ACGT" * 50_000 + '"}'), Message("assistant", "Ok")])
    chat.send("Next")
    assert b"ACGT" not in gemini.requests[-1].body
