import base64
import json
import random

import pytest

from google_interactions import (
    ChatInput,
    Client,
    Media,
    Message,
    RequestError,
    ToolCall,
    ToolResult,
    hookimpl,
)
from wire import PNG, output, user

STATEFUL = [
    *({"store": value} for value in (True, None, 0, "false")),
    {"previous_interaction_id": "v1_abc"},
    {"previousInteractionId": "v1_abc"},
    {"background": True},
    {"agent": "research"},
    {"agent_config": {}},
    {"environment": "remote"},
    {"webhook_config": {}},
]


def body(model, given="Hi", **options):
    return json.loads(model.prepare(given, **options).body)


def blocks(model, *parts):
    return body(model, list(parts))["input"][0]["content"]


def test_the_smallest_request(gemini, model):
    gemini.script("Hello")
    assert model.generate("Hi").text == "Hello"
    [request] = gemini.requests
    assert request.path == "/v1beta/interactions"
    assert request.json == {"model": "gemini-3.6-flash", "input": [user("Hi")], "store": False}
    assert request.body == model.prepare("Hi").body


def test_every_option_is_sent_and_zero_is_a_value(model):
    config = {
        "thinking_level": "low",
        "thinking_summaries": "auto",
        "max_output_tokens": 9,
        "stop_sequences": ["END"],
        "seed": 0,
        "temperature": 0,
        "top_p": 0.0,
    }
    top = {
        "system_instruction": "Be brief.",
        "service_tier": "flex",
        "safety_settings": [{"type": "harassment", "threshold": "off"}],
        "labels": {"team": "a"},
    }
    sent = body(model, **config, **top, context=object(), timeout=5, store=False)
    assert sent == body(model) | top | {"generation_config": config}
    assert body(model, **dict.fromkeys(config | top)) == body(model)


def test_a_call_overrides_defaults_and_extra_merges_deeply(client):
    model = client.model("m", seed=1, top_p=0.5, extra={"generation_config": {"a": 1}})
    sent = body(model, seed=2, top_p=None, extra={"generation_config": {"b": None}, "c": [1]})
    assert sent["generation_config"] == {"seed": 2, "top_p": 0.5, "a": 1, "b": None}
    assert sent["c"] == [1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"temprature": 1}, "Did you mean 'temperature'"),
        ({"temperature": float("nan")}, "temperature"),
        ({"temperature": True}, "temperature"),
        ({"seed": 1.5}, "seed"),
        ({"stop_sequences": "END"}, "list of strings"),
        ({"thinking_level": "HIGH"}, "lower-case"),
        ({"labels": {"a": 1}}, "labels"),
        ({"timeout": 0}, "timeout"),
        ({"continuation": "abc"}, "continuation"),
        ({"system_instruction": "\ud800"}, "surrogate"),
        ({"extra": {"x": b"bytes"}}, "bytes"),
        ({"extra": {"model": "other"}}, "collides with model"),
        ({"extra": {"stream": True}}, "collides with stream"),
        ({"extra": {"generation_config": {"seed": 1}}}, "generation_config.seed"),
        ({"extra": {"generation_config": None}, "seed": 1}, "generation_config"),
        ({"extra": {"response_format": {}}, "output": {"type": "object"}}, "response_format"),
    ],
)
def test_a_bad_option_is_named(model, options, cause):
    with pytest.raises(RequestError, match=cause):
        model.prepare("Hi", **options)


@pytest.mark.parametrize("fields", STATEFUL, ids=str)
def test_state_is_refused_by_every_route(gemini, client, model, fields):
    class Transform:
        @hookimpl
        def transform_request(self, request):
            return request.replace(extra=fields)

    for attempt in (
        lambda: model.generate("Hi", **fields),
        lambda: model.stream("Hi", extra=fields),
        lambda: model.run("Hi", **fields),
        lambda: model.chat(**fields),
        lambda: client.model("m", **fields),
        lambda: client.model("m", extra=fields),
        lambda: Client(plugins=[Transform()]).model("m").generate("Hi"),
    ):
        with pytest.raises(RequestError, match=next(iter(fields))):
            attempt()
    assert not gemini.requests


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("", "/v1beta"),
        ("/", "/v1beta"),
        ("/v1", "/v1"),
        ("/gateway", "/gateway/v1beta"),
        ("/v1beta1/projects/p/locations/us/", "/v1beta1/projects/p/locations/us"),
    ],
)
def test_the_address(gemini, base, path):
    gemini.script("Hello")
    Client(base_url=gemini.url + base).model("m").generate("Hi")
    assert gemini.requests[0].path == f"{path}/interactions"


def test_the_key_comes_from_the_environment_in_order(gemini, monkeypatch):
    gemini.default = "Hello"
    monkeypatch.setenv("GEMINI_API_KEY", "second")
    monkeypatch.setenv("GOOGLE_API_KEY", "first")
    Client().model("m").generate("Hi")
    monkeypatch.delenv("GOOGLE_API_KEY")
    client = Client()
    client.model("m").generate("Hi")
    client.with_options(api_key=" customer\n").model("m").generate("Hi")
    keys = [request.headers["x-goog-api-key"] for request in gemini.requests]
    assert keys == ["first", "second", "customer"]
    assert gemini.requests[1].connection == gemini.requests[2].connection
    with pytest.raises(RequestError, match="empty"):
        client.with_options(api_key=None)
    for attempt in (lambda: Client(api_key=""), lambda: client.with_options(api_key=" ")):
        with pytest.raises(RequestError, match="empty"):
            attempt()
    monkeypatch.delenv("GEMINI_API_KEY")
    with pytest.raises(RequestError, match="GOOGLE_API_KEY"):
        Client()


@pytest.mark.parametrize(
    ("name", "kind", "mime_type"),
    [
        ("a.PNG", "image", "image/png"),
        ("a.jpg", "image", "image/jpeg"),
        ("a.wav", "audio", "audio/wav"),
        ("a.mp4", "video", "video/mp4"),
        ("a.pdf", "document", "application/pdf"),
    ],
)
def test_media_inline_and_by_uri(model, tmp_path, name, kind, mime_type):
    (tmp_path / name).write_bytes(PNG)
    uri = f"https://example.com/{name}?signed=1"
    assert blocks(model, Media.from_path(tmp_path / name), name, Media.from_uri(uri)) == [
        {"type": kind, "mime_type": mime_type, "data": base64.b64encode(PNG).decode()},
        {"type": "text", "text": name},
        {"type": kind, "mime_type": mime_type, "uri": uri},
    ]


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.json", "a.py", "a.yaml", "a.html", "a.csv"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_text_file_goes_as_text(model, tmp_path, name, encoding):
    (tmp_path / name).write_text("blåbær", encoding)
    assert blocks(model, Media.from_path(tmp_path / name)) == [{"type": "text", "text": "blåbær"}]


def test_another_encoding_must_be_named(model):
    data = "blåbær".encode("cp1252")
    with pytest.raises(RequestError, match="charset=cp1252"):
        model.prepare([Media.from_bytes(data, "text/plain")])
    assert (
        blocks(model, Media.from_bytes(data, "text/plain; charset=cp1252"))[0]["text"] == "blåbær"
    )


def test_bad_media_is_explained(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "odd.qqq").write_bytes(b"x\0")
    with open(tmp_path / "huge.mp4", "wb") as file:
        file.truncate(2**31)
    causes = {
        "gone.png": "No such",
        "empty.png": "empty",
        "odd.qqq": "mime_type",
        "huge.mp4": "100 MB",
    }
    for name, cause in causes.items():
        with pytest.raises(RequestError, match=cause):
            Media.from_path(tmp_path / name)
    with pytest.raises(RequestError, match="from_path"):
        Media.from_uri("photo.png")


def test_a_request_over_the_limit_is_refused(model):
    with pytest.raises(RequestError, match="100 MB"):
        model.prepare(["x" * 51_000_000] * 2)


def test_a_history_from_elsewhere(gemini, model):
    gemini.script("Warm.")
    history = [
        Message("system", "Be brief."),
        Message("user", "Weather?"),
        Message("assistant", ["Looking.", ToolCall("c1", "weather", {"city": "Lima"})]),
        Message("tool", ToolResult("c1", "21")),
    ]
    assert model.generate(ChatInput(history)).text == "Warm."
    sent = gemini.requests[0].json
    assert sent["system_instruction"] == "Be brief."
    assert sent["input"][:2] == [user("Weather?"), output("Looking.")]
    assert [step["name"] for step in sent["input"][2:]] == ["weather", "weather"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("", "empty"),
        ([], "empty"),
        (b"bytes", "bytes"),
        (None, "NoneType"),
        ([Message("user", "a"), "b"], "mixture"),
        ([Message("user", "a"), Message("assistant", "b")], "prefill"),
    ],
)
def test_bad_input_is_explained(model, given, cause):
    with pytest.raises(RequestError, match=cause):
        model.prepare(given)


@pytest.mark.parametrize("size", [1, 98_303, 98_304, 1_000_001])
def test_a_file_of_any_size_arrives_whole(model, size):
    data = random.Random(size).randbytes(size)
    [step] = json.loads(model.prepare(Media.from_bytes(data, "image/png")).body)["input"]
    assert step["content"][0]["data"] == base64.b64encode(data).decode()
