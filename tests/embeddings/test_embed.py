import json
import runpy
from pathlib import Path

import pytest
from google import genai

import google_interactions as gi
from google_interactions_embeddings import embed, iter_embeddings
from google_interactions_testing import Fail, Raw

OLD = "gemini-embedding-001"


def entries(gemini):
    return [entry for request in gemini.requests for entry in request.json["requests"]]


def test_any_number_of_texts_come_back_in_order(gemini, client):
    def echo(request):
        texts = [entry["content"]["parts"][0]["text"] for entry in request.json["requests"]]
        return {"embeddings": [{"values": [int(text), 0.5]} for text in texts]}

    gemini.route("POST", "/models/gemini-embedding-2:batchEmbedContents", echo)
    assert embed(client, map(str, range(201))) == [[number, 0.5] for number in range(201)]
    assert [len(request.json["requests"]) for request in gemini.requests] == [100, 100, 1]
    assert embed(client, []) == [] and len(gemini.requests) == 3


@pytest.mark.parametrize(
    ("task", "task_type", "prefixed"),
    [
        (None, None, "cats"),
        ("query", "RETRIEVAL_QUERY", "task: search result | query: cats"),
        ("RETRIEVAL_QUERY", "RETRIEVAL_QUERY", "task: search result | query: cats"),
        ("document", "RETRIEVAL_DOCUMENT", "title: none | text: cats"),
        ("semantic_similarity", "SEMANTIC_SIMILARITY", "task: sentence similarity | query: cats"),
    ],
)
def test_each_model_gets_the_task_in_its_own_way(gemini, client, task, task_type, prefixed):
    for model in (OLD, "models/gemini-embedding-2"):
        assert len(embed(client, ["cats"], model=model, task=task, dimensions=8)[0]) == 8
    old, new = entries(gemini)
    assert (old["content"]["parts"], old.get("taskType")) == ([{"text": "cats"}], task_type)
    assert new == {
        "model": "models/gemini-embedding-2",
        "content": {"parts": [{"text": prefixed}]},
        "outputDimensionality": 8,
    }


def test_titles(gemini, client):
    for model in (OLD, "gemini-embedding-2"):
        embed(client, ["a", "b"], model=model, task="document", titles=["Pets", None])
    sent = entries(gemini)
    assert [entry.get("title") for entry in sent] == ["Pets", None, None, None]
    assert sent[2]["content"]["parts"] == [{"text": "title: Pets | text: a"}]


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        ("one text", {}, "a list of strings"),
        ({"a", "b"}, {}, "a list of strings"),
        (["a"] * 150 + [""], {}, r"texts\[150\] is empty"),
        (["a", float("nan")], {}, r"texts\[1\].*float"),
        (["\ud800"], {}, "surrogate"),
        (["a"], {"task": "search"}, "'query'"),
        (["a"], {"dimensions": 0}, "positive"),
        (["a"], {"titles": ["t"]}, "document"),
        (["a"], {"titles": [], "task": "document"}, "0 titles for 1"),
    ],
)
def test_bad_input_is_refused_before_anything_is_paid_for(gemini, client, texts, options, cause):
    with pytest.raises(gi.RequestError, match=cause):
        embed(client, texts, **options)
    assert not gemini.requests


@pytest.mark.parametrize(
    "vectors", [[[1, 2]], [[1, 2], [1]], [[1, 2, 3]] * 2, [[1, 2], [1, None]], [[], []]]
)
def test_a_wrong_reply_never_passes_for_vectors(gemini, client, vectors):
    gemini.script(Raw(json.dumps({"embeddings": [{"values": v} for v in vectors]}).encode()))
    with pytest.raises(gi.ProtocolError):
        embed(client, ["a", "b"], dimensions=2)


def test_empty_vectors_are_refused_when_no_size_was_asked_for(gemini, client):
    gemini.script(Raw(b'{"embeddings": [{"values": []}]}'))
    with pytest.raises(gi.ProtocolError, match="list of numbers"):
        embed(client, ["a"])


def test_the_iterator_keeps_what_came_before_a_failure(gemini, client):
    vectors = iter_embeddings(client, ["a"] * 101, dimensions=4)
    kept = [next(vectors)]
    gemini.script(Fail(402))
    with pytest.raises(gi.QuotaError):
        for vector in vectors:
            kept.append(vector)
    assert len(kept) == 100


def test_each_request_is_retried_and_metered(gemini, monkeypatch):
    monkeypatch.setattr(gi.Deadline, "sleep", lambda self, seconds: None)
    seen = []

    class Meter:
        @gi.hookimpl
        def exchange_finished(self, request, charge):
            seen.append((request.context, charge))

    gemini.script(Fail(503))
    with gi.Client(plugins=[Meter()]) as client:
        embed(client, ["four"] * 3, context="ann")
        embed(client, ["four"], model=OLD)
    (_, refused), (context, counted), (_, guessed) = seen
    assert refused.usage is None and context == "ann"
    assert (counted.model, counted.usage.input_tokens) == ("gemini-embedding-2", 3)
    assert not counted.estimated and guessed.estimated and guessed.usage.input_tokens > 0


@pytest.mark.parametrize("on_vertex", [False, True])
def test_the_official_sdk_sends_the_same_and_gets_the_same(gemini, client, on_vertex):
    config = {"task_type": "RETRIEVAL_QUERY", "output_dimensionality": 16}
    sdk = genai.Client(vertexai=on_vertex, api_key="key", http_options={"base_url": gemini.url})
    theirs = sdk.models.embed_content(model=OLD, contents=["a b", "c"], config=config)
    if on_vertex:
        client = client.with_options(base_url=f"{gemini.url}/v1/projects/p/locations/global")
    ours = embed(client, ["a b", "c"], model=OLD, task="query", dimensions=16)
    assert ours == [each.values for each in theirs.embeddings]
    sent = entries(gemini)
    for entry in sent:
        entry["content"].pop("role", None)
    assert sent[:2] == sent[2:]


def test_recorded_traffic(gemini, client, recordings):
    for name, status in (("rig-embeddings", 200), ("rig-embeddings-error-404", 404)):
        body = (recordings / "captures-more" / name / "response.json").read_bytes()
        gemini.script(Raw(body, status=status))
    vectors = embed(client, ["a", "b", "c"], model=OLD, dimensions=256)
    assert [len(vector) for vector in vectors] == [256] * 3
    with pytest.raises(gi.APIError) as caught:
        embed(client, ["a"])
    assert caught.value.affects_model


def test_the_retrieval_example(gemini, capsys):
    gemini.script("Five days.")
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "retrieval.py"))
    assert capsys.readouterr().out == "Five days.\n"
    [*notes, _] = [block["text"] for block in gemini.requests[-1].json["input"][0]["content"]]
    assert "five working days" in notes[0] and "receipt" in notes[1]
