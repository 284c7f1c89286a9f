import base64
import gc
import threading

import pytest
import responses

from google_interactions import (
    Client,
    ClosedError,
    ProtocolError,
    TextDelta,
    ThoughtDelta,
    TransportError,
    hookimpl,
)
from google_interactions_testing import HangUp, Raw, Say, sse
from wire import completed, delta, document, events, eventually, output, start, stop, text_events

THOUGHT = [start(0, "thought"), delta(0, "thought_signature", signature="s"), stop(0)]
CALL = {"type": "function_call", "id": "c", "name": "f", "arguments": {"a": 1}}
NOTE = {"type": "url_citation", "url": "u", "start_index": 3, "end_index": 5}


def test_each_piece_arrives_before_the_next_is_sent(gemini, model):
    received = threading.Semaphore(0)
    in_step = []
    gemini.script(
        Say("a b c", thoughts=["Hm"], pace=lambda: in_step.append(received.acquire(timeout=20)))
    )
    seen = []
    with model.stream("Hi") as stream:
        for event in stream:
            seen.append(event)
            if isinstance(event, TextDelta):
                received.release()
        assert stream.reply().text == "a b c"
    assert seen == [ThoughtDelta("Hm"), TextDelta("a"), TextDelta(" b"), TextDelta(" c")]
    assert in_step == [True] * 3


def test_the_reply_reads_whatever_is_left(gemini, model):
    gemini.script("a b c")
    stream = model.stream("Hi")
    assert next(stream.iter_text()) == "a"
    assert stream.reply() is stream.reply()
    assert (stream.reply().text, list(stream)) == ("a b c", [])


def test_a_failed_stream_stays_failed(gemini, model):
    gemini.script(Say("a b", then=HangUp()))
    stream = model.stream("Hi")
    for read in (list, list, type(stream).reply):
        with pytest.raises(TransportError) as caught:
            read(stream)
        assert caught.value.partial_text == "a b"


@pytest.mark.parametrize("how", ["close", "drop"])
def test_leaving_early_closes_the_connection(gemini, model, how):
    gemini.script(Say("a " * 10_000, pace=0.01))
    gc.disable()
    try:
        stream = model.stream("Hi")
        next(stream)
        if how == "close":
            stream.close()
            with pytest.raises(ClosedError):
                stream.reply()
        del stream
        eventually(lambda: gemini.open_connections == 0)
    finally:
        gc.enable()


def test_another_thread_can_close_a_stream_that_waits(gemini, model):
    gemini.script(Say("a b", pace=100))
    stream = model.stream("Hi")
    next(stream)
    threading.Timer(0.1, stream.close).start()
    with pytest.raises(ClosedError):
        next(stream)


def test_reading_while_another_thread_is_closing(gemini):
    closing, done = threading.Event(), threading.Event()

    class Slow:
        @hookimpl
        def exchange_finished(self):
            closing.set()
            done.wait(20)

    gemini.script("a b")
    stream = Client(plugins=[Slow()]).model("m").stream("Hi")
    next(stream)
    threading.Thread(target=stream.close).start()
    closing.wait(20)
    with pytest.raises(ClosedError):
        next(stream)
    done.set()


@pytest.mark.parametrize("closed", [False, True])
def test_a_stream_outlives_its_client(gemini, closed):
    gemini.script(Say("a b c", pace=0.02))
    client = Client()
    stream = client.model("m").stream("Hi")
    next(stream)
    if closed:
        client.close()
    del client
    gc.collect()
    assert stream.reply().text == "a b c"


def test_deltas_fold_into_steps(gemini, model):
    def sound(data, **fields):
        return delta(1, "audio", data=base64.b64encode(data).decode(), **fields)

    gemini.script(
        events(
            {"event_type": "interaction.novelty", "index": "?"},
            start(0, "thought", signature=""),
            start(1, "model_output", content=[{"type": "text", "text": "A"}]),
            delta(1, "text", text="B", novelty=1),
            delta(0, "thought_signature", signature="s"),
            delta(0, "thought_signature", signature=""),
            sound(b"1", mime_type="audio/l16"),
            sound(b"2"),
            delta(1, "text", text="C"),
            stop(1),
            stop(0),
            completed(),
        )
    )
    stream = model.stream("Hi")
    assert list(stream.iter_text()) == ["A", "B", "C"]
    thought, answer = stream.reply().steps
    assert thought == {"type": "thought", "signature": "s"}
    assert answer["content"][::2] == [
        {"type": "text", "text": "AB", "novelty": 1},
        {"type": "text", "text": "C"},
    ]
    assert [media.data for media in stream.reply().media] == [b"12"]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ([start(0, "model_output"), THOUGHT[1]], "thought_signature delta came for a model_output"),
        ([start(0, "thought"), delta(0, "text", text="x")], "text delta came for a thought"),
        ([delta(0, "text", text="x")], "not open"),
        ([*text_events("a"), delta(0, "text", text="x")], "not open"),
        ([*THOUGHT, *THOUGHT], "started twice"),
        (THOUGHT[:2], "never closed"),
        ([start(0, "model_output"), delta(0, "smell")], "unknown type 'smell'"),
        ([*text_events("a")[:2], delta(0, "model_output", content=[1])], "would replace"),
        ([*text_events("a")[:2], delta(0, "text_annotation_delta", content=[])], "would replace"),
        (text_events("a", 5), "must be a string"),
        ([*text_events("a")[:2], delta(False, "text", text="x")], "index"),
        ([start(0, **CALL), delta(0, "arguments_delta", arguments='{"a"'), stop(0)], "Malformed"),
        ([start(0, **CALL), delta(0, "arguments_delta", arguments="[]"), stop(0)], "an object"),
        ([completed(), *THOUGHT], "after interaction.completed"),
    ],
)
def test_a_broken_stream_is_a_protocol_error(gemini, model, broken, cause):
    gemini.script(events(*broken, completed()))
    with pytest.raises(ProtocolError, match=cause):
        model.generate("Hi", stream=True)


@pytest.mark.parametrize(
    "data", [b"{oops", b'{"a":NaN}', b"[1]", b"{} {}", b'"\xff"', b"[" * 10**5]
)
def test_bad_json_is_a_protocol_error_in_both_modes(gemini, model, stream, data):
    good = sse(*text_events("so far"))
    gemini.script(Raw(good + b"data: " + data + b"\n\n" if stream else data))
    with pytest.raises(ProtocolError) as caught:
        model.generate("Hi", stream=stream)
    assert caught.value.partial_text == ("so far" if stream else "")


def test_a_stream_cut_at_any_byte_is_never_a_short_answer(gemini, model):
    whole = sse(*text_events("blå"), completed())
    for length in range(len(whole)):
        gemini.script(Raw(whole[:length]))
        with pytest.raises(TransportError, match="closing event"):
            model.generate("Hi", stream=True)


def test_a_server_that_lingers_after_the_end_does_not_hold_the_reply(gemini, model):
    released = threading.Event()

    def body():
        yield sse(*text_events("a"), completed())
        released.wait(100)

    gemini.script(Raw(body()))
    assert model.generate("Hi", stream=True, timeout=200).text == "a"
    released.set()


def test_steps_in_the_closing_event_alone_are_the_reply(gemini, model):
    gemini.script(events(completed(steps=[output("Hi")])))
    stream = model.stream("Hi")
    assert list(stream.iter_text()) == ["Hi"]
    assert stream.reply().steps == [output("Hi")]


def both_accounts(text="world", summary="Hm.", arguments=1, note=NOTE, signature="s"):
    streamed = [
        start(0, "thought"),
        *(
            delta(0, "thought_summary", content={"type": "text", "text": each})
            for each in ("H", "m.")
        ),
        *THOUGHT[1:],
        *text_events("Hello ", "wo", "rld", index=1)[:-1],
        delta(1, "text_annotation_delta", annotations=[NOTE | {"start_index": 9, "end_index": 11}]),
        stop(1),
        start(2, **CALL),
        stop(2),
    ]
    listed = [
        {"type": "thought", "signature": signature, "summary": output(summary)["content"]},
        output("Hello "),
        {
            "type": "model_output",
            "content": [{"type": "text", "text": text, "annotations": [note]}],
        },
        CALL | {"arguments": {"a": arguments}, "signature": "only here"},
    ]
    return events(*streamed, completed("requires_action", steps=listed))


def test_both_accounts_agree_however_they_are_cut(gemini, model):
    gemini.script(both_accounts())
    reply = model.generate("Hi", stream=True)
    assert reply.text == "Hello world"
    assert b"only here" in reply.continuation.steps[-1]


def test_a_thought_that_only_the_closing_event_lists_is_kept(gemini, model):
    listed = [{"type": "thought", "signature": "s"}, output("a")]
    gemini.script(events(*text_events("a"), completed(steps=listed)))
    assert model.generate("Hi", stream=True).steps == listed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": "World"}, "text"),
        ({"summary": "Hm"}, "summaries"),
        ({"arguments": True}, "calls"),
        ({"note": NOTE | {"url": "other"}}, "citations"),
        ({"signature": "other"}, "signatures"),
    ],
)
def test_accounts_that_disagree(gemini, model, change, cause):
    gemini.script(both_accounts(**change))
    with pytest.raises(ProtocolError, match=f"disagree on the {cause}"):
        model.generate("Hi", stream=True)


def test_a_file_that_only_the_closing_event_lists_is_not_lost_in_silence(gemini, model):
    picture = {"type": "model_output", "content": [{"type": "image", "data": "AAAA"}]}
    gemini.script(events(*text_events("a"), completed(steps=[output("a"), picture])))
    with pytest.raises(ProtocolError, match="disagree on the files"):
        model.generate("Hi", stream=True)


@responses.activate
def test_users_can_mock_with_responses(stream):
    url = "https://generativelanguage.googleapis.com/v1beta/interactions"
    body = sse(*text_events("a"), completed()) if stream else document(output("a")).body
    responses.post(url, body=body)
    assert Client("key").model("m").generate("Hi", stream=stream).text == "a"
