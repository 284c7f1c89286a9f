import collections
import contextvars
import datetime
import pickle
import threading

import pytest

from google_interactions import (
    Client,
    Function,
    OutputError,
    RequestError,
    ServerError,
    TextDelta,
    ToolCall,
    ToolError,
    ToolLoopError,
    ToolResult,
    hookimpl,
)
from google_interactions_testing import Call, Fail, Say


@pytest.fixture
def ran():
    return []


@pytest.fixture
def double(ran):
    def double(n: int) -> int:
        """Double a number."""
        if n == 13:
            raise ToolError("Unlucky")
        if n == 99 and "crashed" not in ran:
            ran.append("crashed")
            raise OSError("the database's password")
        ran.append(n)
        return 2 * n

    return double


def calls(*numbers):
    return Say(calls=[Call("double", {"n": n}, id=f"c{n}") for n in numbers])


def results(gemini):
    steps = [s for s in gemini.requests[-1].json["input"] if s["type"] == "function_result"]
    return [(step["result"][0]["text"], step.get("is_error", False)) for step in steps]


def test_rounds_add_up_and_a_forced_choice_holds_once(gemini, model, double, stream):
    gemini.script(calls(1, 2), calls(3), "Done")
    reply = model.run("Hi", tools=[double], tool_choice="required", stream=stream)
    assert (reply.status, reply.text, len(reply.steps)) == ("completed", "Done", 7)
    assert results(gemini) == [("2", False), ("4", False), ("6", False)]
    assert reply.usage.input_tokens == sum(len(each.body) // 4 for each in gemini.requests)
    assert ["generation_config" in each.json for each in gemini.requests] == [True, False, False]


def test_events_show_each_thing_as_it_happens(gemini, model, double, ran):
    gemini.script(Say("Wait", calls=calls(1).calls), "Done")
    assert [(event, len(ran)) for event in model.run_stream("Hi", tools=[double])] == [
        (TextDelta("Wait"), 0),
        (ToolCall("c1", "double", {"n": 1}), 0),
        (ToolResult("c1", 2, name="double"), 1),
        (TextDelta("Done"), 1),
    ]


def test_the_models_mistakes_go_back_to_it(gemini, model, double, ran):
    gemini.script(Say(calls=[*calls("x", 13, 4).calls, Call("triple")]), "Sorry")
    model.run("Hi", tools=[double], approve=lambda call: call.arguments["n"] != 4)
    words = ["Invalid arguments", "Unlucky", "declined", "Unknown function"]
    for (text, is_error), word in zip(results(gemini), words, strict=True):
        assert is_error and word in text
    assert not ran


def test_only_true_approves(gemini, model, double, ran):
    gemini.script(calls(1))
    with pytest.raises(RequestError, match="approve must return"):
        model.run("Hi", tools=[double], approve=lambda call: "no")
    assert not ran


@pytest.mark.parametrize("parallel", [False, True])
def test_a_crash_reaches_the_developer_and_the_run_resumes(gemini, model, double, ran, parallel):
    gemini.script(calls(1, 99, 2), Fail(500), "Done")
    with pytest.raises(OSError, match="password") as crash:
        model.run("Hi", tools=[double], parallel=parallel)
    with pytest.raises(ServerError) as outage:
        model.run(crash.value.resume, tools=[double], tool_choice="required")
    reply = model.run(pickle.loads(pickle.dumps(outage.value)).resume, tools=[double])

    assert sorted(ran, key=str) == [1, 2, "crashed"]
    first, (unknown, is_error), last = results(gemini)
    assert (first, last) == (("2", False), ("4", False))
    assert is_error and "outcome is unknown" in unknown
    assert len(reply.usage.parts) == 2
    assert not any(b"password" in request.body for request in gemini.requests)


def test_max_rounds(gemini, model, double, ran):
    gemini.script(calls(1), calls(2), "Done")
    with pytest.raises(ToolLoopError) as caught:
        model.run("Hi", tools=[double], max_rounds=2)
    assert ran == [1]
    assert model.run(caught.value.resume, tools=[double]).text == "Done"
    assert ran == [1, 2]


def test_a_paused_call_runs_only_once_approved(gemini, model, double, ran):
    gemini.script(calls(1, 2), "Done")
    reply = model.run("Hi", tools=[double], approve=lambda call: call.id == "c1" or "pause")
    assert (reply.status, ran) == ("requires_action", [])
    with pytest.raises(RequestError, match="'c2'"):
        model.run([], continuation=reply.continuation, tools=[double])
    model.run(ToolResult("c2", "by hand"), continuation=reply.continuation, tools=[double])
    assert results(gemini) == [("2", False), ("by hand", False)]


@pytest.mark.parametrize("parallel", [False, True])
def test_threads_and_context(gemini, model, parallel):
    user, together = contextvars.ContextVar("user"), threading.Barrier(2 if parallel else 1)
    user.set("u1")
    caller = threading.get_ident()

    def where():
        together.wait(20)
        return [user.get(), threading.get_ident() == caller]

    gemini.script(Say(calls=[Call("where")] * 2), "Done")
    model.run("Hi", tools=[Function("where", handler=where)], parallel=parallel)
    assert results(gemini) == [(f'["u1", {str(not parallel).lower()}]', False)] * 2


def decline_2(call):
    return call.id != "c2"


def test_a_declined_call_stays_declined_after_a_pause(gemini, model, double, ran):
    gemini.script(calls(1, 2))
    reply = model.run("Hi", tools=[double], approve=lambda call: decline_2(call) and "pause")
    with pytest.raises(RequestError, match="'c2'"):
        model.run(ToolResult("c1", "by hand"), continuation=reply.continuation, tools=[double])
    assert not ran


@pytest.mark.parametrize("max_rounds", [1, 10], ids=["out of rounds", "a crash"])
def test_a_declined_call_stays_declined_after_a_failure(gemini, model, double, ran, max_rounds):
    gemini.script(calls(99, 2), "Done")
    with pytest.raises((OSError, ToolLoopError)) as caught:
        model.run("Hi", tools=[double], approve=decline_2, max_rounds=max_rounds)
    ran.append("crashed")
    model.run(caught.value.resume, tools=[double])
    assert results(gemini)[1] == ("The user declined this call.", True)
    assert 2 not in ran and (99 in ran) is (max_rounds == 1)


def test_nothing_is_approved_when_approve_fails(gemini, model, double, ran):
    gemini.script(calls(1))
    with pytest.raises(ZeroDivisionError) as caught:
        model.run("Hi", tools=[double], approve=lambda call: 1 / 0)
    with pytest.raises(RequestError, match="'c1'"):
        model.run(caught.value.resume, tools=[double])
    assert not ran


def test_a_pending_call_is_held_to_the_transformed_tools(gemini, model, double, ran):
    class NoTools:
        @hookimpl
        def transform_request(self, request):
            return request.replace(tools=())

    gemini.script(calls(1), "Done")
    reply = model.generate("Hi", tools=[double])
    Client(plugins=[NoTools()]).model("m").run([], continuation=reply.continuation, tools=[double])
    assert not ran and "Unknown function" in results(gemini)[0][0]


def test_a_tool_whose_result_cannot_be_sent_is_not_run_again(gemini, model, ran):
    tools = [Function("pay", handler=lambda: ran.append(1) or object())]
    gemini.script(Call("pay"), "Done")
    with pytest.raises(RequestError, match="'pay'") as caught:
        model.run("Hi", tools=tools)
    assert model.run(caught.value.resume, tools=tools).text == "Done"
    assert ran == [1]


def test_an_error_pickles_whatever_a_tool_returned(gemini, model):
    row = collections.namedtuple("Row", "city degrees")("Oslo", 4)
    tools = [Function("f", handler=lambda: {datetime.date(2027, 1, 2): row})]
    gemini.script(Call("f"), Fail(500), "Done")
    with pytest.raises(ServerError) as caught:
        model.run("Hi", tools=tools)
    model.run(pickle.loads(pickle.dumps(caught.value)).resume, tools=tools)
    assert results(gemini) == [('{"2027-01-02": {"city": "Oslo", "degrees": 4}}', False)]


def test_an_output_error_counts_every_round(gemini, model, double):
    gemini.script(calls(1), "Not JSON")
    with pytest.raises(OutputError) as caught:
        model.run("Hi", tools=[double], output={"type": "object"})
    assert (caught.value.text, len(caught.value.usage.parts)) == ("Not JSON", 2)
