import pytest
from google import genai
from google.genai import types

import google_interactions as gi
from google_interactions import Function, Media, ToolResult
from google_interactions_genai import count_tokens, list_models
from google_interactions_testing import Call, Fail, Raw, Say

DIALECTS = ("google_interactions", "google_genai")
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
IMAGE = Media.from_bytes(b"png", "image/png", resolution="low")
OPTIONS = {
    "system_instruction": "Be brief.",
    "tools": [Function("weather", "Looks it up.", SCHEMA), "google_search"],
    "output": SCHEMA,
}


def counted(gemini):
    return gemini.requests[-1].json["generateContentRequest"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_part_of_a_request_adds_to_the_count(gemini, client, dialect):
    model = client.model("m", dialect=dialect)
    assert count_tokens(model, "12345678") == 2
    assert gemini.requests[-1].path == "/v1beta/models/m:countTokens"
    assert count_tokens(model, ["12345678", IMAGE]) == 260
    for name, value in OPTIONS.items():
        assert count_tokens(client.model("m", dialect=dialect, **{name: value}), "12345678") > 2
    gemini.script("abcd")
    history = model.generate("1234").continuation
    assert count_tokens(model, "12345678", continuation=history) == 4


def test_an_interaction_is_counted_as_the_same_generate_content_request(gemini, client):
    clip = Media.from_uri("https://example.com/a.mp4", start_offset=1.5, fps=2)
    sound = Media.from_bytes(b"\0\0", "audio/l16", sample_rate=8000, channels=1)
    results = [ToolResult("b", ["Map:", IMAGE]), ToolResult("a", "No", is_error=True)]
    bodies = []
    for dialect in DIALECTS:
        model = client.model("m", dialect=dialect, **OPTIONS)
        calls = [Call("weather", {"city": "Oslo"}, id) for id in "ab"]
        gemini.script(Say("Looking.", calls=calls))
        reply = model.generate(["Where?", IMAGE, clip, sound])
        count_tokens(model, [*results, "And?"], continuation=reply.continuation)
        body = counted(gemini)
        body.pop("toolConfig", None)
        for content in body["contents"]:
            types.Content.model_validate(content)  # The official SDK knows every field.
        signatures = [part.pop("thoughtSignature", None) for part in body["contents"][1]["parts"]]
        assert signatures[1], "The first call must be signed"
        bodies.append(body)
    assert bodies[0] == bodies[1]


def test_a_hosted_use_in_the_history_is_counted(gemini, client):
    model = client.model("m", tools=["google_search"])
    gemini.script(Say("Spain.", searches=["who won the final"]))
    count_tokens(model, "Sure?", continuation=model.generate("Who won?").continuation)
    assert "who won the final" in counted(gemini)["contents"][1]["parts"][0]["text"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_count_sees_only_what_the_plugins_let_through(gemini, dialect):
    class Redact:
        @gi.hookimpl
        def transform_request(self, request):
            return request.map_text(lambda text: "hidden").replace(model="other")

    count_tokens(gi.Client(plugins=[Redact()]).model("m", dialect=dialect), "secret")
    [request] = gemini.requests
    assert b"secret" not in request.body and request.path.endswith("/other:countTokens")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_vertex_takes_the_fields_unwrapped(gemini, client, dialect):
    vertex = client.with_options(base_url=f"{gemini.url}/v1/projects/p/locations/global")
    assert count_tokens(vertex.model("m", dialect=dialect, **OPTIONS), "Hi") > 1
    [request] = gemini.requests
    assert request.path.endswith("/global/publishers/google/models/m:countTokens")
    assert request.json.keys() == {"contents", "systemInstruction", "tools", "generationConfig"}
    with pytest.raises(gi.CapabilityError, match="Vertex"):
        list_models(vertex)


def test_a_failed_count_raises(gemini, model):
    gemini.script(Fail(404, "models/m is not found"), Raw(b"{}"))
    for kind in (gi.APIError, gi.ProtocolError):
        with pytest.raises(kind):
            count_tokens(model, "Hi")


def test_every_page_of_models_is_listed(gemini, client):
    gemini.models = [{"name": f"models/m{n}", "inputTokenLimit": n} for n in range(1001)]
    listed = [(model.name, model.input_token_limit) for model in list_models(client)]
    assert listed == [(f"m{n}", n) for n in range(1001)] and len(gemini.requests) == 2


def test_a_list_without_an_end_is_refused(gemini, client):
    gemini.route("GET", "/models", lambda request: {"nextPageToken": "again"})
    with pytest.raises(gi.ProtocolError, match="no end"):
        list_models(client)


def test_the_official_sdk_can_count_and_list(gemini, client, model):
    sdk = genai.Client(api_key="key", http_options={"base_url": gemini.url})
    theirs = sdk.models.count_tokens(model=model.name, contents="Why is the sky blue?")
    assert theirs.total_tokens == count_tokens(model, "Why is the sky blue?") == 5
    names = [each.name for each in sdk.models.list(config={"page_size": 2})]
    assert names == [f"models/{each.name}" for each in list_models(client)]
    assert sdk.models.get(model=model.name).input_token_limit == 1_048_576


def test_recorded_traffic(gemini, client, model, recordings):
    for name in ("rubyllm-count-tokens", "maruel-models-list"):
        gemini.script(Raw((recordings / "captures-more" / name / "response.json").read_bytes()))
    assert count_tokens(model, "What is the capital of France?") == 8
    first = list_models(client)[0]
    assert (first.name, first.output_token_limit) == ("gemini-2.5-flash", 65536)
    assert first.thinking and "countTokens" in first.methods
