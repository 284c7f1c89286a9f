import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from google_interactions import InteractionsError, StoreError, ToolResult, dumps, loads
from google_interactions_testing import Call, Cite, Raw, Say, sse
from recorded import chop
from wire import completed, delta, document, start, stop

text = st.text(min_size=1, max_size=12)
scalars = st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.floats(-1e9, 1e9) | text
values = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(text, v), max_leaves=5)
objects = st.dictionaries(text, values, max_size=3)


def record(type, optional=None, **fields):
    return st.fixed_dictionaries({"type": st.just(type), **fields}, optional=optional)


offset = st.integers(0, 50)
notes = st.lists(
    record("url_citation", {"url": text, "start_index": offset, "end_index": offset}), min_size=1
)
summary = st.lists(record("text", text=text), min_size=1)
step = st.one_of(
    record("thought", {"signature": text, "summary": summary}),
    record(
        "model_output",
        content=st.tuples(record("text", {"annotations": notes}, text=text)).map(list),
    ),
    record("function_call", id=st.uuids().map(str), name=text, arguments=objects),
    record("maps_call", {"signature": text}, id=text, arguments=objects),
    record("novelty", field=values),
)
step_lists = st.lists(step, max_size=5)


def cut(string, random):
    stops = sorted(random.choices(range(len(string) + 1), k=3))
    return [string[a:b] for a, b in zip([0, *stops], [*stops, None], strict=True)]


def events_of(index, step, random):
    kind, rest = step["type"], {key: value for key, value in step.items() if key != "type"}
    yield start(index, kind, **{key: rest[key] for key in ("id", "name") if key in rest})
    if kind == "thought":
        yield from (
            delta(index, "thought_summary", content=item) for item in rest.get("summary", ())
        )
        if "signature" in rest:
            yield delta(index, "thought_signature", signature=rest["signature"])
    elif kind == "model_output":
        [block] = rest["content"]
        yield from (delta(index, "text", text=piece) for piece in cut(block["text"], random))
        yield delta(index, "text_annotation_delta", annotations=block.get("annotations"))
    elif kind == "function_call":
        pieces = cut(json.dumps(rest["arguments"]), random)
        yield from (delta(index, "arguments_delta", arguments=piece) for piece in pieces)
    else:
        yield delta(index, kind, **rest)
    yield stop(index)


@given(
    step_lists,
    st.randoms(use_true_random=True),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.booleans(),
)
def test_a_stream_assembles_to_the_unstreamed_reply(gemini, model, steps, random, newline, listed):
    events = [event for pair in enumerate(steps) for event in events_of(*pair, random)]
    body = sse(*events, completed(steps=steps if listed else [])).replace(b"\n", newline)
    gemini.script(Raw(chop(body, random.random())), document(*steps))
    stream = model.stream("Hi")
    pieces = list(stream.iter_text())
    streamed, whole = vars(stream.reply()).copy(), vars(model.generate("Hi")).copy()
    replays = [list(map(json.loads, each.pop("continuation").steps)) for each in (streamed, whole)]
    assert streamed == whole
    assert "".join(pieces) == whole["text"]
    assert replays[0] == replays[1]


@given(step_lists)
def test_a_reply_survives_saving_and_keeps_its_steps_verbatim(gemini, model, steps):
    gemini.script(document(*steps, usage={"total_input_tokens": 10**30, "new": None}))
    reply = model.generate("Hi")
    for each in (reply, reply.continuation, reply.usage):
        assert loads(dumps(each)) == each
    assert json.dumps(reply.steps) == json.dumps(steps)


@given(step_lists)
def test_the_service_takes_back_any_reply_with_all_that_it_said(gemini, model, steps):
    gemini.script(Say(steps=steps))  # This teaches the emulator the signatures.
    model.generate("Hi")
    gemini.script(document(*steps), "Fine.")
    reply = model.generate("Hi")
    replayed = list(map(json.loads, reply.continuation.steps[1:]))
    gemini.strict = not reply.tool_calls  # A generated call may well be unsigned.
    results = [ToolResult(call.id, "") for call in reply.tool_calls]
    model.generate([*results, "More"], continuation=reply.continuation)

    gemini.script(document(*replayed))
    again = model.generate("Hi")
    assert again.continuation == reply.continuation
    assert (again.text, again.tool_calls, again.hosted) == (
        reply.text,
        reply.tool_calls,
        reply.hosted,
    )
    assert "".join(again.thoughts) == "".join(reply.thoughts)


def damage(value, data):
    """Replace one value, anywhere inside, with any other."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        value = value.copy()
        value[key] = damage(value[key], data)
        return value
    return data.draw(values)


@given(step_lists, st.data(), st.binary(), st.sampled_from([200, 400, 429]))
def test_any_bytes_give_a_reply_or_one_of_our_errors(gemini, model, steps, data, noise, status):
    random = data.draw(st.randoms(use_true_random=True))
    events = [event for pair in enumerate(steps) for event in events_of(*pair, random)]
    error = {
        "error": {
            "code": 429,
            "message": "m",
            "details": [{"retryDelay": "1s", "violations": [{}]}],
        }
    }
    damaged = damage([*events, completed(steps=steps)], data)
    frames = damaged if isinstance(damaged, list) else [damaged]
    for stream, body in [
        (True, b"".join(b"data: %b\n\n" % json.dumps(frame).encode() for frame in frames)),
        (False, json.dumps(damage({"status": "completed", "steps": steps}, data)).encode()),
        (False, json.dumps(damage(error, data)).encode()),
        (True, noise),
        (False, noise),
    ]:
        gemini.script(Raw(body, status=status if b"error" in body else 200))
        try:
            reply = model.generate("Hi", stream=stream)
        except InteractionsError:
            continue
        assert loads(dumps(reply)) == reply


@pytest.fixture
def saved(gemini, model):
    gemini.script(Say("a", citations=[Cite("a", "u")], searches=["q"], calls=[Call("f")]))
    return json.loads(dumps(model.generate("Hi")))


@given(st.data())
def test_any_saved_text_loads_or_is_a_store_error(saved, data):
    assert loads(json.dumps(saved)).text == "a"
    try:
        record = loads(json.dumps(damage(saved, data)))
    except StoreError:
        return
    assert loads(dumps(record)) == record
