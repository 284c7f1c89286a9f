"""The recordings in `captures-more`: hosted tools, media, long replies and odd streams."""

import json

import pytest
import requests

import google_interactions as gi
from recorded import Recording, names

COLLECTION = "captures-more"
ERRORS = {
    "arize-error-429": gi.RateLimitError,
    "rubyllm-error-429-vertex": gi.RateLimitError,
    "rubyllm-error-400-context-too-long": gi.ContextLengthError,
}
OTHER_APIS = ("-files-upload", "chatlas-files", "-count-tokens", "-embeddings", "-models-list")
REPLIES = [
    name
    for name in names(COLLECTION)
    if name not in ERRORS and not any(word in name for word in (*OTHER_APIS, "long-output"))
]


@pytest.fixture
def recording(recordings):
    return lambda name: Recording(recordings / COLLECTION / name)


@pytest.fixture
def replay(recording, gemini, client):
    def replay(*names, **options):
        first = recording(names[0])
        gemini.script(*(recording(name).response(seed=name) for name in names))
        dialect = "google_interactions" if is_interactions(first) else "google_genai"
        model = client.model("m", dialect=dialect)
        return model.generate(options.pop("input", "Hello"), stream=first.streamed, **options)

    return replay


def documents(recording):
    if not recording.streamed:
        return [recording.json("response")]
    lines = (recording.folder / "response.sse").read_bytes().splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith(b"data: {")]


def is_interactions(recording):
    return "enerateContent" not in (recording.json("meta").get("url_path") or "") and not any(
        "candidates" in each for each in documents(recording)
    )


def candidates(recording):
    return [each["candidates"][0] for each in documents(recording)]


@pytest.mark.parametrize("name", REPLIES)
def test_each_reply_is_read_whole(recording, replay, name):
    reply, found = replay(name), recording(name)
    assert gi.loads(gi.dumps(reply)) == reply
    end = documents(found)[-1]
    if is_interactions(found):
        assert reply.usage.total_tokens == end.get("interaction", end)["usage"]["total_tokens"]
        if not (found.folder / "expected.json").exists():
            assert reply.media or reply.citations
            return
        expected = found.json("expected")
        assert (reply.status, reply.text) == (expected["status"], expected["text"])
        spans = [[each.url, reply.text[each.start : each.end]] for each in reply.citations]
        assert spans == expected["citations"]
        return
    assert reply.usage.total_tokens == end["usageMetadata"]["totalTokenCount"]
    parts = [part for each in candidates(found) for part in each["content"].get("parts", ())]
    assert reply.text == "".join(p.get("text", "") for p in parts if not p.get("thought"))
    assert len(reply.media) == sum("inlineData" in part for part in parts)
    assert [reply.text[each.start : each.end] for each in reply.citations] == [
        support["segment"]["text"]
        for each in candidates(found)
        for support in each.get("groundingMetadata", {}).get("groundingSupports", ())
        for _ in support["groundingChunkIndices"]
    ]


@pytest.mark.parametrize(("name", "kind"), ERRORS.items())
def test_each_error(replay, name, kind):
    with pytest.raises(gi.APIError) as caught:
        replay(name)
    assert type(caught.value) is kind


@pytest.mark.parametrize(
    ("name", "tools"),
    [
        ("pydantic-maps", ["google_maps"]),
        ("pydantic-maps-generate-content", ["google_maps"]),
        ("pydantic-file-search-stream", ["file_search"]),
        ("pydantic-file-search-generate-content", ["file_search"]),
        ("maruel-url-context-success-stream", ["url_context"]),
        ("rig-text-after-stop-2", ["code_execution"] * 2),
        ("pydantic-mcp-media-stream", ["mcp_server_tool"] * 3),
    ],
)
def test_each_hosted_use_has_its_own_name(replay, name, tools):
    assert [use.tool for use in replay(name).hosted] == tools


def test_sources_keep_their_details(replay):
    for name in ("pydantic-maps", "pydantic-maps-generate-content"):
        reply = replay(name)
        places = {place["place_id"] for place in reply.hosted[0].result[0]["places"]}
        assert reply.citations[0].details["place_id"] in places
    (source,) = replay("pydantic-file-search-stream").citations
    assert source.title == "secret.txt" and "emerald tiger" in source.passage
    (source,) = replay("pydantic-file-search-generate-content").citations
    assert list(source.metadata) == ["source_url"] and "Eiffel" in source.passage
    (use,) = replay("pydantic-mcp-stream").hosted
    assert (use.server, use.name, use.is_error) == ("deepwiki", "read_wiki_structure", False)


def test_only_the_mcp_result_with_a_reference_is_mended(replay):
    reply = replay("pydantic-mcp-media-stream")
    replayed = list(map(json.loads, reply.continuation.steps[1:]))
    (changed,) = [new for new, old in zip(replayed, reply.steps, strict=True) if new != old]
    assert (changed["name"], list(changed["result"])) == (
        "probe:get_image",
        ["call_tool_result_json"],
    )


def test_a_replay_is_what_the_service_accepted(recording, gemini, replay):
    gemini.strict = False  # The signatures are Google's, not the emulator's.
    accepted = recording("pydantic-url-context-success-2").json("request")["input"]
    first, second = (accepted[n]["content"][0]["text"] for n in (0, -1))
    reply = replay("pydantic-url-context-success-1", input=first)
    replay("pydantic-url-context-success-2", input=second, continuation=reply.continuation)
    assert gemini.requests[1].json["input"] == accepted


def test_a_long_stream_goes_on_from_its_checkpoint(gemini, replay):
    reply = replay("vercel-long-output-stream-1", "vercel-long-output-stream-2")
    assert (reply.status, reply.usage.output_tokens) == ("completed", 57_796 + 16_385)
    assert "[(1e-3, 20.0)" in reply.text  # The cut fell inside this number.
    tokens = [request.json.get("continuation_token") for request in gemini.requests]
    assert tokens == [None, "long-decode-stream-token-6"]


def test_a_long_reply_ends_when_its_budget_is_spent(recording, gemini, replay):
    reply = replay("vercel-long-output-1", "vercel-long-output-2")
    token = recording("vercel-long-output-1").json("response")["continuation_token"]
    assert (reply.status, gemini.requests[1].json["continuation_token"]) == ("incomplete", token)


@pytest.mark.parametrize("name", ["rig-emulator-null-fields", "rubyllm-emulator-unsigned-call"])
def test_the_emulator_accepts_what_the_service_accepted(recording, gemini, name):
    body = recording(name).json("request")
    signed = [p for each in body["contents"] for p in each["parts"] if "thoughtSignature" in p]
    for part in signed:
        part["thoughtSignature"] = "skip_thought_signature_validator"
    gemini.script("Fine.")
    url = gemini.url + recording(name).json("meta")["url_path"]
    assert requests.post(url, json=body, headers={"x-goog-api-key": "k"}).status_code == 200
