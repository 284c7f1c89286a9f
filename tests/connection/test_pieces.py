"""Reading the usual events directly, and keeping large bodies in pieces, changes no result."""

import json

from hypothesis import given
from hypothesis import strategies as st
from sseclient import SSEClient

from google_interactions._connection.events import EventReader
from google_interactions.dialect_kit import Encoded, encode_json, skim_json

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
