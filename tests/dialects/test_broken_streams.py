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


def failing_at_a_checkpoint(dialect, code, message="Try again."):
    error = {"error": {"code": code, "message": message}}
    events = {
        "google_interactions": [*text_events("a")[:2], checkpoint("t")],
        "google_genai": [chunk("a", continuationToken="t")],
    }
    return Raw(sse(*events[dialect], error))


@pytest.mark.parametrize("shown", [False, True])
@pytest.mark.parametrize(
    ("code", "message", "least", "most"),
    [
        ("aborted", "Try again.", 0, 0),
        ("too_many_requests", "Try again.", 0.3, 0.7),
        ("too_many_requests", "Please retry in 3s.", 3, 6),
        ("unavailable", "Please retry in 3s.", 3, 6),
    ],
)
def test_any_retryable_error_goes_on_from_the_checkpoint(
    gemini, model, dialect, monkeypatch, shown, code, message, least, most
):
    waits = []
    monkeypatch.setattr(gi.Deadline, "sleep", lambda self, seconds: waits.append(seconds))
    gemini.script(failing_at_a_checkpoint(dialect, code, message), "b")
    if shown:
        assert "".join(model.stream("Hi").iter_text()) == "ab"
    else:
        assert model.generate("Hi", stream=True).text == "ab"
    assert list(map(token_of, gemini.requests)) == [None, "t"]
    assert least <= sum(waits) <= most


@pytest.mark.parametrize(
    ("code", "message", "retry_after"),
    [
        ("too_many_requests", "Please retry in 30s.", 30),
        ("unavailable", "Please retry in 30s.", 30),
        ("permission_denied", "No.", None),
    ],
)
def test_an_error_that_cannot_be_waited_out_is_raised_at_a_checkpoint(
    gemini, model, dialect, code, message, retry_after
):
    gemini.script(failing_at_a_checkpoint(dialect, code, message))
    with pytest.raises(gi.APIError) as caught:
        model.generate("Hi", stream=True, timeout=10)
    assert (caught.value.partial_text, caught.value.retry_after) == ("a", retry_after)
    assert len(gemini.requests) == 1


def test_the_token_of_a_chunk_that_fails_is_no_checkpoint(gemini, genai):
    failure = last("b", finishReason="MALFORMED_FUNCTION_CALL", continuationToken="t")
    gemini.script(Raw(sse(chunk("a"), failure)))
    with pytest.raises(gi.APIError, match="MALFORMED"):
        list(genai.stream("Hi"))
    assert len(gemini.requests) == 1


@pytest.mark.parametrize(
    ("before", "after"), [([CODE, "Wait. "], [RESULT]), ([CODE, RESULT, "\n"], [])]
)
def test_text_before_the_stop_does_not_end_a_hosted_use(gemini, genai, before, after):
    def slowly():
        yield sse(last(*before))
        threading.Event().wait(1.8)
        yield sse(last(*after, "It is 1."))

    gemini.script(Raw(slowly()))
    assert genai.generate("Run", stream=True).text == before[-1] + "It is 1."


@pytest.mark.parametrize(
    "use",
    [[CODE, RESULT], [{"executableCode": {"code": 'print(file_search.query(query="q"))'}}]],
)
def test_a_stop_is_final_when_no_result_is_due(gemini, genai, use):
    gemini.script(Raw(sse(last(*use, "It is 1.")), cut=True))
    assert genai.generate("Run", stream=True).text == "It is 1."


def test_a_pair_may_begin_in_the_event_that_starts_a_step(gemini, client):
    half, rest = ({"type": "text", "text": text} for text in ("a" + HIGH, LOW))
    thought = start(0, "thought", summary=[half]), delta(0, "thought_summary", content=rest)
    output = start(1, "model_output", content=[half]), delta(1, "text", text=LOW)
    gemini.script(escaped(*thought, stop(0), *output, stop(1), completed()))
    stream = client.model("m").stream("Hi")
    shown = [e.text for e in stream if isinstance(e, gi.TextDelta | gi.ThoughtDelta)]
    assert shown == ["a", "🌍", "a", "🌍"]
    assert stream.reply().text == "".join(stream.reply().thoughts) == "a🌍"


def saying(dialect, stream, text, *, thought=False, token=None):
    if dialect == "google_genai":
        ending = {"finishReason": "CONTINUATION", "continuationToken": token} if token else {}
        whole = last({"text": text, "thought": thought}, **ending)
        return escaped(whole) if stream else Raw(json.dumps(whole).encode())
    kind, field = ("thought", "summary") if thought else ("model_output", "content")
    blocks = {field: [{"type": "text", "text": text}]}
    state = {"status": "requires_continuation" if token else "completed"}
    state["continuation_token"] = token
    if stream:
        closing = {"event_type": "interaction.completed", "interaction": state}
        return escaped(start(0, kind, **blocks), stop(0), closing)
    return Raw(json.dumps({**state, "steps": [{"type": kind, **blocks}]}).encode())


class PassingOn:
    @gi.hookimpl
    def wrap_request(self, request, send):
        return (yield from send(request))


@pytest.mark.parametrize("thought", [False, True])
@pytest.mark.parametrize("first", ["a" + HIGH, HIGH], ids=["after text", "alone"])
def test_a_pair_may_be_split_by_a_follow_up(gemini, dialect, stream, thought, first):
    gemini.script(
        saying(dialect, stream, first, thought=thought, token="t"),
        saying(dialect, stream, LOW + "b", thought=thought),
        "Fine.",
    )
    with gi.Client(plugins=[PassingOn()]) as client:
        chat = client.model("gemini-3.6-flash", dialect=dialect).chat()
        reply = chat.stream("Hi").reply() if stream else chat.send("Hi")
        chat.send("More")
    assert ("".join(reply.thoughts) if thought else reply.text) == first[:-1] + "🌍b"
    assert b"\\ud" not in gemini.requests[-1].body


def test_the_partial_text_of_a_failed_follow_up_has_whole_characters(gemini, genai):
    gemini.script(saying("google_genai", True, "a" + HIGH, token="t"), escaped(chunk(LOW)))
    with pytest.raises(gi.TransportError) as caught:
        list(genai.stream("Hi"))
    assert caught.value.partial_text == "a🌍"
