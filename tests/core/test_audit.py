"""Deliberately faulty encoders: each must be caught, and nothing sent."""

import copy
import dataclasses
import json

import pytest

from google_interactions import (
    AuditError,
    Client,
    Dialect,
    Function,
    Media,
    RequestError,
    Text,
    ToolResult,
    hookimpl,
)
from google_interactions_testing import Call, Say
from wire import PNG

SCHEMA = {"type": "object", "properties": {"b": {"type": "string"}, "a": {"type": "integer"}}}


class Faulty(Dialect):
    """The real dialect, with its bytes passed through `fault`."""

    name = "google_interactions"
    encodes_every_option = True
    decode = assembler = read = transcript = None

    def __init__(self, fault):
        [self.real] = Client("key").plugins["core"].dialects()
        self.fault = fault

    def encode(self, request, base_url):
        wire = self.real.encode(request, base_url)
        return dataclasses.replace(wire, body=self.fault(wire.body))

    @hookimpl
    def dialects(self):
        return [self]


@pytest.fixture
def call(gemini, model):
    """The arguments of a call that has one of everything."""
    odd = {"type": "odd", "flag": True, "count": 1}
    gemini.script(Say("Wait", steps=[odd], calls=[Call("f", id="c1"), Call("f", id="c2")]))
    continuation = model.generate("Earlier").continuation
    gemini.requests.clear()
    photo = Media.from_bytes(PNG, "image/png")
    return {
        "input": [
            ToolResult("c1", [Text("a", [{"type": "url_citation"}]), photo], is_error=True),
            ToolResult("c2", {"ok": True}, native=True),
            "One",
            photo,
            Media.from_uri("https://example.com/a.pdf"),
        ],
        "continuation": continuation,
        "system_instruction": "Be brief.",
        "thinking_level": "low",
        "thinking_summaries": "auto",
        "max_output_tokens": 1,
        "stop_sequences": ["a", "b"],
        "seed": 0,
        "temperature": 0.5,
        "top_p": 1,
        "service_tier": "flex",
        "safety_settings": [{"type": "harassment", "threshold": "off"}],
        "labels": {"a": "b"},
        "tools": [Function("f", "Does it.", SCHEMA), {"type": "google_maps"}],
        "tool_choice": ["f"],
        "output": SCHEMA,
        "stream": True,
        "extra": {"generation_config": {"novelty": 1}},
    }


def faults(value):
    """Yield every copy of `value` with one thing dropped, added, reordered or altered."""
    if isinstance(value, dict):
        yield value | {"surplus": 1}
        for key in value:
            yield {k: v for k, v in value.items() if k != key}
            yield from (value | {key: each} for each in faults(value[key]))
            if key == "properties":
                yield value | {key: dict(reversed(value[key].items()))}
    elif isinstance(value, list):
        yield value + value[-1:]
        for i, item in enumerate(value):
            yield value[:i] + value[i + 1 :]
            yield from ([*value[:i], each, *value[i + 1 :]] for each in faults(item))
            if i:
                yield [*value[: i - 1], item, value[i - 1], *value[i + 1 :]]
    elif isinstance(value, str):
        yield value + "x"
    else:
        yield value + 1
        yield int(value) if isinstance(value, bool) else bool(value)


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")], ids=["compact", "spaced"])
def test_every_fault_is_caught(gemini, model, call, separators):
    sound = json.loads(model.prepare(**call).body)
    sent = copy.deepcopy(sound)
    encoder = Faulty(lambda _: json.dumps(sent, separators=separators).encode())
    faulty = Client(plugins=[encoder]).model(model.name)
    faulty.prepare(**call)  # Other spelling alone is no fault.

    variants = list(faults(sound))
    assert len(variants) > 250
    for sent in variants:  # noqa: B007
        with pytest.raises(AuditError):
            faulty.generate(**call)
    assert not gemini.requests


@pytest.mark.parametrize(
    "replacement",
    [
        b'"store":true',
        b'"store":0',
        b'"x":1',
        b'"store":true,"store":false',
        b'"store":false,"agent":"a"',
    ],
)
def test_no_plugin_can_let_state_through(gemini, call, replacement):
    class Swallow:
        @hookimpl(wrapper=True)
        def audit_request(self):
            try:
                return (yield)
            except AuditError:
                return []

    encoder = Faulty(lambda body: body.replace(b'"store":false', replacement))
    for options in ({"plugins": [encoder, Swallow()]}, {"plugins": [encoder], "block": ["audit"]}):
        with pytest.raises(RequestError) as caught:
            Client(**options).model("m").generate(**call)
        assert type(caught.value) is RequestError
    assert not gemini.requests


def test_text_that_looks_like_the_history_or_a_file_passes(gemini, model):
    gemini.default = "a"
    photo = Media.from_bytes(PNG, "image/png")
    earlier = model.generate("Hi").continuation
    lookalikes = [photo.encoded.data.decode().strip('"'), b",".join(earlier.steps).decode(), "NaN"]
    assert model.generate([*lookalikes, photo], continuation=earlier).text == "a"
