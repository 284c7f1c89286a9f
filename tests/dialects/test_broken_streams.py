"""Streams that stop early, seem to stop, or split a character."""

import json
import threading

import pytest

import generate_content
import google_interactions as gi
from generate_content import chunk, last
from google_interactions_testing import Call, Fail, HangUp, Raw, Say, sse
from wire import completed, delta, start, stop, text_events

CODE = {"executableCode": {"language": "PYTHON", "code": "print(1)"}}
RESULT = {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1\n"}}
HIGH, LOW = "\ud83c", "\udf0d"


@pytest.fixture
def model(client, dialect):
    return client.model("gemini-3.6-flash", dialect=dialect)


@pytest.fixture
def genai(client):
    return client.model("gemini-2.5-flash", dialect="google_genai")


def checkpoint(token):
    return {"event_type": "interaction.status_update", "continuation_token": token}


def token_of(request):
    return request.json.get("continuation_token") or request.json.get("continuationToken")


def escaped(*events):
    return Raw(b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events))


@pytest.mark.parametrize("end", [HangUp(), Fail(504)])
def test_a_stream_that_is_cut_at_a_checkpoint_goes_on(gemini, model, end):
    usage = {"total_output_tokens": 5, "candidatesTokenCount": 5}
    gemini.script(
        Say("One, ", checkpoint=True, then=end, usage=usage),
        Say("two, ", checkpoint=True, then=end, usage=usage),
        Say("three.", usage=usage),
        "Fine.",
    )
    with model.stream("Count") as stream:
        assert "".join(stream.iter_text()) == "One, two, three."
        reply = stream.reply()
    assert (reply.text, reply.status) == ("One, two, three.", "completed")
    assert reply.usage.output_tokens == 15
    first, *later = map(token_of, gemini.requests)
    assert first is None and len(set(filter(None, later))) == 2
    assert model.generate("More", continuation=reply.continuation).text == "Fine."


def test_text_after_the_checkpoint_is_never_repeated(gemini, model, dialect):
    events = {
        "google_interactions": [*text_events("a")[:2], checkpoint("t"), delta(0, "text", text="b")],
        "google_genai": [chunk("a", continuationToken="t"), chunk("b")],
    }
    gemini.script(Raw(sse(*events[dialect]), cut=True))
    with pytest.raises(gi.TransportError) as caught:
        list(model.stream("Hi"))
    assert (caught.value.partial_text, len(gemini.requests)) == ("ab", 1)


def test_half_a_call_is_no_checkpoint(gemini, client):
    call = start(0, "function_call", id="c", name="f")
    gemini.script(Raw(sse(call, delta(0, "arguments_delta", arguments='{"a'), checkpoint("t"))))
    with pytest.raises(gi.TransportError):
        client.model("m").generate("Hi", stream=True)
    assert len(gemini.requests) == 1


def test_a_follow_up_that_gets_no_further_is_retried_from_the_same_token(gemini, monkeypatch):
    monkeypatch.setattr("google_interactions.Deadline.sleep", lambda self, seconds: None)
    gemini.script(
        Raw(sse(*text_events("a")[:2], checkpoint("t")) + b'data: {"index": 0, "del'),
        Raw(sse(checkpoint("t"))),
        "b",
    )
    with gi.Client(max_retries=1) as client:
        assert "".join(client.model("m").stream("Hi").iter_text()) == "ab"
    assert list(map(token_of, gemini.requests)) == [None, "t", "t"]


def test_the_answer_after_a_stop_on_a_hosted_call_is_read(gemini, genai):
    gemini.script(Say("It is 1.", steps=[CODE, RESULT]))
    reply = genai.generate("Run", stream=True)
    assert (reply.text, reply.status, reply.hosted[0].result) == ("It is 1.", "completed", "1\n")


def test_a_hosted_tool_may_take_its_time_after_the_stop(gemini, genai):
    def slowly():
        yield sse(last(CODE))
        threading.Event().wait(1.8)  # Longer than the client waits after a final event.
        yield sse(chunk(RESULT), last("It is 1."))

    gemini.script(Raw(slowly()))
    assert genai.generate("Run", stream=True).text == "It is 1."


def test_a_reply_may_really_end_on_a_hosted_call(gemini, genai):
    gemini.script(generate_content.events(last("Running.", CODE)))
    assert genai.generate("Run", stream=True).status == "completed"


@pytest.mark.parametrize(
    "reply",
    [Raw(sse(last(CODE)), cut=True), Raw(sse(last(CODE), chunk(RESULT), chunk("It is")))],
)
def test_a_cut_after_such_a_stop_is_not_an_answer(gemini, genai, reply):
    gemini.script(reply)
    with pytest.raises(gi.TransportError):
        genai.generate("Run", stream=True)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["a", HIGH, LOW, "b"], "a🌍b"),
        (["a" + HIGH, "", LOW + HIGH, LOW], "a🌍🌍"),
        (["a", HIGH, "b", HIGH], f"a{HIGH}b{HIGH}"),
    ],
)
def test_a_split_surrogate_pair_is_one_character(gemini, model, dialect, pieces, expected):
    summaries = [delta(0, "thought_summary", content={"type": "text", "text": p}) for p in pieces]
    events = {
        "google_interactions": [
            *(start(0, "thought"), *summaries, stop(0)),
            *(*text_events(*pieces, index=1), completed()),
        ],
        "google_genai": [
            *(chunk({"text": piece, "thought": True}) for piece in pieces),
            *(*map(chunk, pieces), last()),
        ],
    }
    gemini.script(escaped(*events[dialect]))
    stream = model.stream("Hi")
    shown = "".join(stream.iter_text())
    assert shown == stream.reply().text == "".join(stream.reply().thoughts) == expected


def test_a_split_pair_in_arguments_is_one_character(gemini, client):
    halves = [delta(0, "arguments_delta", arguments=x) for x in ('{"a": "' + HIGH, LOW + '"}')]
    gemini.script(
        escaped(start(0, "function_call", id="c", name="f"), *halves, stop(0), completed())
    )
    assert client.model("m").generate("Hi", stream=True).tool_calls[0].arguments == {"a": "🌍"}


def test_the_prompts_tokens_come_from_the_total_if_they_are_not_named(gemini, model, dialect):
    names = {
        "google_interactions": "total_tokens total_output_tokens total_tool_use_tokens",
        "google_genai": "totalTokenCount candidatesTokenCount toolUsePromptTokenCount",
    }
    usage = dict(zip(names[dialect].split(), (100, 30, 20), strict=True))
    gemini.script(Say(calls=[Call("f")], usage=usage))
    usage = model.generate("Hi").usage
    assert (usage.input_tokens, usage.output_tokens, usage.tool_use_tokens) == (70, 30, 20)
