import dataclasses
import datetime
import json

import pytest

from google_interactions import (
    Function,
    Media,
    ProtocolError,
    RequestError,
    Text,
    ToolCall,
    ToolChoiceError,
    ToolResult,
)
from google_interactions_testing import Call, Say
from wire import PNG, completed, delta, document, events, start, stop, user

TOOLS = [Function("f", "Does it.", {"type": "object"}), Function("g")]


@dataclasses.dataclass
class Day:
    date: datetime.date


@pytest.fixture
def two_calls(gemini, model):
    gemini.script(Say(calls=[Call("f", id="c1"), Call("default_api:g", id="c2")]))
    reply = model.generate("Hi", tools=TOOLS)
    assert [call.name for call in reply.tool_calls] == ["f", "g"]
    return reply.continuation


def as_text(text):
    return [{"type": "text", "text": text}]


@pytest.mark.parametrize(
    ("choice", "sent"),
    [
        ("auto", "auto"),
        ("required", "any"),
        ("none", "none"),
        ("validated", "validated"),
        (["g"], {"allowed_tools": {"mode": "any", "tools": ["g"]}}),
    ],
)
def test_declarations_and_choices(model, choice, sent):
    body = json.loads(model.prepare("Hi", tools=TOOLS, tool_choice=choice).body)
    assert body["generation_config"] == {"tool_choice": sent}
    assert body["tools"] == [
        {
            "type": "function",
            "name": "f",
            "description": "Does it.",
            "parameters": {"type": "object"},
        },
        {"type": "function", "name": "g"},
    ]


@pytest.mark.parametrize(
    ("content", "options", "sent"),
    [
        ("21", {}, {"result": as_text("21")}),
        (None, {}, {"result": as_text("null")}),
        (["é", 1], {}, {"result": as_text('["é", 1]')}),
        ([], {}, {"result": as_text("[]")}),
        (Day(datetime.date(2027, 1, 2)), {}, {"result": as_text('{"date": "2027-01-02"}')}),
        ({"a": None}, {"native": True}, {"result": {"a": None}}),
        ("No", {"is_error": True}, {"result": as_text("No"), "is_error": True}),
        (
            Text("a", [{"type": "url_citation"}]),
            {},
            {"result": [{"type": "text", "text": "a", "annotations": [{"type": "url_citation"}]}]},
        ),
        (
            ["a", Media.from_bytes(b"\1\2", "image/png")],
            {},
            {
                "result": [
                    *as_text("a"),
                    {"type": "image", "mime_type": "image/png", "data": "AQI="},
                ]
            },
        ),
    ],
)
def test_each_kind_of_result(gemini, model, two_calls, content, options, sent):
    gemini.script("Done")
    given = ["And more", ToolResult("c1", content, **options), ToolResult("c2", 1, name="g")]
    model.generate(given, continuation=two_calls)
    first, second, third = gemini.requests[-1].json["input"][-3:]
    assert first == {"type": "function_result", "call_id": "c1", "name": "f", **sent}
    assert (second["name"], third) == ("default_api:g", user("And more"))


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        (lambda: [ToolResult("c9", 1)], "'c9'.*no call"),
        (lambda: [ToolResult("c1", 1), ToolResult("c1", 2)], "'c1' has a second"),
        (lambda: [ToolResult("c1", 1)], "Unanswered.*'c2'"),
        (lambda: "Never mind", "Unanswered.*'c1'"),
        (lambda: [ToolResult("c1", 1, name="g")], "'c1' is to 'f'"),
        (lambda: [ToolResult("c1", PNG)], "'c1'.*bytes"),
        (lambda: [ToolResult("c1", [1], native=True)], "'c1'.*object"),
        (lambda: [ToolResult("c1", [Text("a"), 1])], "'c1'.*int"),
        (lambda: [ToolResult("c1", Text("a", [{"url": "u"}]))], "'c1'.*'type'"),
        (
            lambda: [ToolResult("c1", Text("a", [{"type": "t", "end_index": -1}]))],
            "'c1'.*end_index",
        ),
    ],
)
def test_bad_results_are_refused_naming_the_call(model, two_calls, results, cause):
    with pytest.raises(RequestError, match=cause):
        model.prepare(results(), continuation=two_calls)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [*TOOLS, Function("f")]}, "named 'f'"),
        ({"tools": TOOLS, "tool_choice": ["h"]}, "'h'"),
        ({"tools": TOOLS, "tool_choice": "f"}, "list of function names"),
        ({"tool_choice": "required"}, "at least one"),
        ({"tools": ["telepathy"]}, "'telepathy'"),
        ({"tools": [{"type": "function", "name": "f"}]}, "Function"),
    ],
)
def test_bad_tools_are_refused(model, options, cause):
    with pytest.raises(RequestError, match=cause):
        model.prepare("Hi", **options)


def test_interleaved_fragments_and_a_call_without_arguments(gemini, model):
    gemini.script(
        events(
            *(start(i, "function_call", id=f"c{i}", name="f") for i in range(3)),
            delta(1, "arguments_delta", arguments='{"b"'),
            delta(0, "arguments_delta", arguments='{"a":'),
            delta(1, "arguments_delta", arguments=":2}"),
            delta(0, "arguments_delta", arguments="1}"),
            *map(stop, range(3)),
            completed("requires_action"),
        )
    )
    assert list(model.stream("Hi")) == [
        ToolCall("c0", "f", {"a": 1}),
        ToolCall("c1", "f", {"b": 2}),
        ToolCall("c2", "f", {}),
    ]


@pytest.mark.parametrize("choice", ["none", ["g"]])
def test_a_forbidden_call_runs_nothing(gemini, model, stream, choice):
    ran = []
    gemini.script(Say(calls=[Call("g"), Call("f")]))
    tools = [Function(name, handler=lambda: ran.append(1)) for name in "fg"]
    with pytest.raises(ToolChoiceError) as caught:
        model.run("Hi", tools=tools, tool_choice=choice, stream=stream)
    assert caught.value.reply.usage.total_tokens
    assert not ran


@pytest.mark.parametrize("ending", [[stop(0)], []], ids=["closed", "unclosed"])
def test_a_cut_call_is_never_offered_and_the_conversation_goes_on(gemini, model, ending):
    cut = [
        start(0, "function_call", id="c", name="f"),
        delta(0, "arguments_delta", arguments='{"a'),
    ]
    gemini.script(events(*cut, *ending, completed("incomplete")), "Fine")
    stream = model.stream("Hi", tools=TOOLS)
    assert list(stream) == []
    reply = stream.reply()
    assert (reply.status, reply.tool_calls) == ("incomplete", [])
    model.generate("Again", continuation=reply.continuation)
    assert gemini.requests[-1].json["input"] == [user("Hi"), user("Again")]


def test_a_call_that_the_service_answered_itself_is_not_offered(gemini, model):
    call = {"type": "function_call", "id": "c", "name": "server:f", "arguments": {}}
    gemini.script(document(call, {"type": "function_result", "call_id": "c", "result": "1"}))
    reply = model.generate("Hi")
    assert (reply.status, reply.tool_calls) == ("completed", [])
    assert [(use.tool, use.result) for use in reply.hosted] == [("server:f", "1")]


def test_calls_that_cannot_be_answered(gemini, model):
    gemini.script(Say(calls=[Call("f", id="c")] * 2), Say(status="requires_action"))
    for cause in ("share an id", "no call"):
        with pytest.raises(ProtocolError, match=cause):
            model.generate("Hi")
