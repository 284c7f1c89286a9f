import hashlib

import pytest

from google_interactions import IDENTITY_SCHEMA_VERSION, Client, Function, WireRequest

AB = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}}
BA = AB | {"properties": dict(reversed(AB["properties"].items()))}


def test_the_layout_is_pinned(model):
    canonical = (
        '{"definition":{"generation_config":{"stop_sequences":["\\u00e9"],"temperature":1,'
        '"top_p":0.25},"response_format":{"mime_type":"application/json","schema":{"properties":'
        '{"b":{"type":"string"},"a":{"type":"string"}},"type":"object"},"type":"text"},'
        '"store":false},"dialect":"google_interactions","stream":true,"version":5}'
    )
    options = {"top_p": 0.25, "temperature": 1.0, "stop_sequences": ["é"], "output": BA}
    wire = model.prepare("Hi", stream=True, **options)
    assert wire.definition_hash == hashlib.sha256(canonical.encode()).hexdigest()
    assert IDENTITY_SCHEMA_VERSION == 5


def test_what_is_asked_and_of_whom_is_left_out(model):
    other = Client("other key", base_url="https://example.com/v1").model("other")
    wire = other.prepare("Other", system_instruction="S", context=1, timeout=1, stream=False)
    assert wire.definition_hash == model.prepare("Hi").definition_hash


def test_how_it_is_asked_counts(model):
    variants = [
        *({}, {"seed": 0}, {"seed": 1}, {"stream": True}, {"output": AB}, {"output": BA}),
        *({"tools": [Function("f", "", schema)]} for schema in (AB, BA)),
        *({"extra": {"x": value}} for value in (1, True)),
    ]
    assert len({model.prepare("Hi", **each).definition_hash for each in variants}) == len(variants)


@pytest.mark.parametrize(
    ("path", "body", "streams"),
    [
        ("interactions", b'{"stream":true}', True),
        ("interactions", b'{"stream":false}', False),
        ("interactions", b'{"stream":1}', False),
        ("m:streamGenerateContent?alt=sse", b"{}", True),
        ("m:generateContent?alt=sse", b"{}", True),
        ("m:generateContent", b'{"stream":true}', False),
    ],
)
def test_streaming_is_read_from_the_envelope(path, body, streams):
    plain = WireRequest("d", "https://example.com/interactions", b"{}").definition_hash
    assert (
        WireRequest("d", f"https://example.com/{path}", body).definition_hash != plain
    ) == streams
