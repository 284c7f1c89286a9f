"""Reading the usual events directly, and keeping large bodies in pieces, changes no result."""

import base64
import json
import pickle
import random
import tracemalloc

import pytest
import responses
from hypothesis import given
from hypothesis import strategies as st
from sseclient import SSEClient

from google_interactions import AuditError, Client, Media, RequestError
from google_interactions._connection.events import EventReader
from google_interactions.dialect_kit import Encoded, encode_json, skim_json
from sockets import serving
from wire import document, output

LINES = [
    b"data: a",
    b"data: \xc3\xa9 ",
    b"data:b",
    b"data: ",
    b"data",
    b"event: x",
    b": c",
    b"id: 1",
]


def cut(data, places):
    places = sorted(place % (len(data) + 1) for place in places)
    return [data[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


@given(
    st.lists(st.lists(st.sampled_from(LINES), max_size=3), max_size=12),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.lists(st.integers(0, 999), max_size=4),
)
def test_events_are_those_that_sseclient_reads(events, newline, places):
    texts = [b"".join(line + newline for line in lines) + newline for lines in events]
    expected = [event.data for event in SSEClient([b"".join(texts)]).events()]
    assert list(EventReader(texts)) == expected
    assert list(EventReader(filter(None, cut(b"".join(texts), places)))) == expected


@given(
    st.lists(st.tuples(st.sampled_from([0, 3, 300, 300_000]), st.booleans()), max_size=5),
    st.lists(st.integers(0, 999_999), max_size=3),
)
def test_json_in_pieces_is_the_same_json(shapes, places):
    values = [f"{n}" * size + "." for n, (size, _) in enumerate(shapes)]
    spans = [Encoded(*cut(encode_json(value), places)) for value in values]
    # A span is either spliced in itself, or lies inside a step that was encoded earlier.
    items = [
        Encoded(encode_json([span])) if nested else [span]
        for span, (_, nested) in zip(spans, shapes, strict=True)
    ]
    body = Encoded.of({"items": items})
    assert json.loads(body.data) == {"items": [[value] for value in values]}
    assert len(body) == len(body.data)
    for form in (body, body.data, Encoded(*cut(body.data, places))):
        assert encode_json(skim_json(form, spans)) == body.data
    for form in (body, body.data):
        assert skim_json(form, spans) == {"items": [[span] for span in spans]}


def test_a_span_that_was_altered_is_not_taken_for_the_original():
    span = Encoded(b'"', b"a" * 300_000, b'"')
    altered = Encoded(b'"', b"a" * 299_999 + b"b", b'"')
    for body in (Encoded.of([altered]), encode_json([altered])):
        assert skim_json(body, [span]) == [json.loads(altered.data)]


IMAGE = Media.from_bytes(bytes(range(256)) * 4_000, "image/png")


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
def test_a_large_body_arrives_as_plugins_see_it(gemini, session, dialect):
    gemini.default = "a"
    model = Client(session=session).model("gemini-3.6-flash", dialect=dialect)
    continuation = None
    for prompt in (["One", IMAGE], "Two", [IMAGE, "Three", IMAGE], "Four"):
        wire = model.prepare(prompt, continuation=continuation)
        continuation = model.generate(prompt, continuation=continuation).continuation
        assert gemini.requests[-1].body == wire.body == pickle.loads(pickle.dumps(wire)).body
    assert wire.body.count(base64.b64encode(IMAGE.data)) == 3
    assert b",".join(continuation.steps[:-3]) in wire.body


@pytest.mark.parametrize("size", [49_000, 120_000, 120_001, 120_002])
def test_a_file_is_sent_as_the_same_base64_each_time(gemini, model, size):
    gemini.default = "a"
    image = Media.from_bytes(random.Random(size).randbytes(size), "image/png")
    for _ in range(3):
        model.generate(image)
        (block,) = gemini.requests[-1].json["input"][0]["content"]
        assert block["data"] == base64.b64encode(image.data).decode()


def test_a_buffer_that_is_reused_after_the_call_leaves_the_history_alone(gemini, model):
    gemini.default, buffer = "a", bytearray(IMAGE.data)
    history = model.generate(Media("image", "image/png", buffer)).continuation
    buffer[:3] = b"new"
    assert base64.b64encode(IMAGE.data) in history.steps[0]


@pytest.mark.parametrize("place", ["input", "history"])
def test_a_large_file_is_not_copied(gemini, model, place):
    def handle(connection):  # Unlike the emulator, this keeps nothing in memory.
        while not connection.recv(1 << 16).endswith(b"}"):
            pass
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + answer)

    gemini.script("a")
    answer = document(output("b"), usage={"total_input_tokens": 1, "total_output_tokens": 1}).body
    prompt, history = Media.from_bytes(bytes(9_000_000), "image/png"), None
    if place == "history":
        prompt, history = "And?", model.generate(prompt).continuation
        assert len(history.steps[0]) > 12_000_000
    with serving(handle) as port:
        model = Client(base_url=f"http://127.0.0.1:{port}").model(model.name)
        tracemalloc.start()
        try:
            assert model.generate(prompt, continuation=history).text == "b"
            assert tracemalloc.get_traced_memory()[1] < 3_000_000
        finally:
            tracemalloc.stop()


def test_a_mock_gets_a_large_body_as_bytes(gemini, client, model):
    with responses.RequestsMock() as mock:
        mock.post(f"{client.base_url}/interactions", document(output("a")).body)
        assert model.generate(IMAGE).text == "a"
        assert mock.calls[0].request.body == model.prepare(IMAGE).body


@pytest.mark.parametrize(
    ("old", "new", "blocked", "error"),
    [(b"AAEC", b"AAED", [], AuditError), (b":false", b":true", ["audit"], RequestError)],
)
def test_the_checks_read_every_piece(gemini, monkeypatch, old, new, blocked, error):
    def altered(value):
        return Encoded(*[piece.replace(old, new) for piece in encode(value)])

    encode = Encoded.of
    monkeypatch.setattr(Encoded, "of", altered)
    with pytest.raises(error):
        Client(block=blocked).model("gemini-3.6-flash").generate(IMAGE)
    assert not gemini.requests
