"""Faulty encoders, each of which the audit must stop before anything is sent."""

import dataclasses
import json

import pytest

import google_interactions as gi
from google_interactions import Function, Media, ToolResult
from google_interactions_genai import GenerateContent
from google_interactions_testing import Call, Say

SCHEMA = {"type": "object", "properties": {"b": {"type": "string"}, "a": {"type": "integer"}}}
OPTIONS = {
    "system_instruction": "Be brief.",
    "thinking_level": "low",
    "thinking_summaries": "none",
    "max_output_tokens": 9,
    "stop_sequences": ["END"],
    "seed": 0,
    "temperature": 0,
    "top_p": 1,
    "service_tier": "flex",
    "safety_settings": [{"type": "harassment", "threshold": "off"}],
    "tools": [Function("f", "Does it.", SCHEMA), "google_search"],
    "tool_choice": ["f"],
    "labels": {"team": "a"},
    "output": SCHEMA,
    "extra": {"cachedContent": "c"},
}


class Faulty(GenerateContent):
    change_body = change_url = None

    @gi.hookimpl
    def dialects(self):
        return [self]

    def encode(self, request, base_url):
        wire = super().encode(request, base_url)
        body = json.loads(wire.body)
        if self.change_body:
            self.change_body(body)
        url = wire.url.replace(*self.change_url) if self.change_url else wire.url
        return dataclasses.replace(wire, url=url, body=json.dumps(body).encode())


@pytest.fixture
def encoder():
    return Faulty()


@pytest.fixture
def send(gemini, encoder):
    """Sends the second request of a tool turn, with every option set."""
    gemini.script(Say(calls=[Call("f", {"a": 1}, id=""), Call("f", {"a": 2}, id="c2")]))
    gemini.default = "{}"
    with gi.Client(plugins=[encoder]) as client:
        model = client.model("m", dialect="google_genai", **OPTIONS)
        reply = model.generate("Go")
        image = Media.from_bytes(b"png", "image/png")
        input = [
            ToolResult("c2", "SECRET", is_error=True),
            ToolResult(reply.tool_calls[0].id, ["one", image]),
            Media.from_uri("https://example.com/a.pdf"),
        ]
        yield lambda **options: model.generate(input, continuation=reply.continuation, **options)


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


def results(body):
    return body["contents"][2]["parts"]


def test_dropping_or_altering_any_one_field_is_caught(gemini, encoder, send):
    assert send().parsed == {}  # Another spelling of the same JSON is no fault.
    places = list(paths(gemini.requests[-1].json))
    assert len(places) > 90
    for *owner, key in places:
        for fault in (
            lambda body, owner=owner, key=key: at(body, owner).__delitem__(key),
            lambda body, owner=owner, key=key: at(body, owner).__setitem__(key, "other"),
        ):
            encoder.change_body = fault
            with pytest.raises(gi.AuditError) as caught:
                send()
            assert "SECRET" not in str(caught.value)
    assert len(gemini.requests) == 2


FAULTS = {
    "results out of order": lambda body: results(body).reverse(),
    "results in two contents": lambda body: body["contents"].insert(
        3, {"role": "user", "parts": [results(body).pop()]}
    ),
    "an id that Google never gave": lambda body: results(body)[0]["functionResponse"].update(
        id="x"
    ),
    "a copied signature": lambda body: (parts := body["contents"][1]["parts"])[1].update(
        thoughtSignature=parts[0]["thoughtSignature"]
    ),
    "sorted properties": lambda body: body["generationConfig"]["responseJsonSchema"].update(
        properties=dict(sorted(SCHEMA["properties"].items()))
    ),
    "false for zero": lambda body: body["generationConfig"].update(seed=False),
    "a field that nobody asked for": lambda body: body["generationConfig"].update(topK=1),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_subtler_faults_are_caught(encoder, send, fault):
    encoder.change_body = FAULTS[fault]
    with pytest.raises(gi.AuditError):
        send()


@pytest.mark.parametrize(
    "change",
    [
        ("/m:", "/n:"),
        ("/m:", "/x/m:"),
        ("?alt=sse", ""),
        ("streamGenerateContent", "generateContent"),
    ],
)
def test_a_wrong_address_is_caught(encoder, send, change):
    encoder.change_url = change
    with pytest.raises(gi.AuditError, match="address"):
        send(stream=True)
