"""Recorded replies, compared with what Google's own SDK reads in the same bytes."""

import json

import pytest
from google.genai.types import GenerateContentResponse

import google_interactions as gi
from google_interactions_search import search_suggestions
from recorded import Recording, names

COLLECTION = "captures-generate-content"
ERRORS = {
    "maruel-error-400-stream": (gi.APIError, "LogProbs", None),
    "pydantic-safety-block": (gi.BlockedError, "SAFETY", None),
    "rubyllm-error-400-bad-key": (gi.AuthenticationError, "API key not valid", None),
    "rubyllm-error-429-per-minute": (gi.RateLimitError, "exceeded your current quota", 48),
}


@pytest.fixture
def replay(recordings, gemini, model):
    def replay(name, input="Hello", **options):
        recording = Recording(recordings / COLLECTION / name)
        gemini.script(recording.response(seed=name))
        return model.generate(input, stream=name.count("-stream") > 0, **options)

    gemini.strict = False  # The signatures are Google's, not the emulator's.
    return replay


def documents(recording):
    if not recording.streamed:
        return [recording.json("response")]
    lines = (recording.folder / "response.sse").read_bytes().splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]


@pytest.mark.parametrize("name", [name for name in names(COLLECTION) if name not in ERRORS])
def test_each_reply_says_what_the_sdk_reads(recordings, replay, name):
    reply = replay(name)
    raw = documents(Recording(recordings / COLLECTION / name))
    read = [GenerateContentResponse._from_response(response=each, kwargs={}) for each in raw]
    parts = [part for each in read for part in each.parts]
    calls = [(call.name, call.args) for each in read for call in each.function_calls or ()]
    end = read[-1].candidates[0]

    assert reply.text == "".join(each.text or "" for each in read)
    assert reply.thoughts == [part.text for part in parts if part.thought]
    assert [(call.name, call.arguments) for call in reply.tool_calls] == calls
    ending = {"STOP": "completed", "MAX_TOKENS": "incomplete"}[end.finish_reason]
    assert reply.status == ("requires_action" if calls else ending)
    assert reply.usage.total_tokens == read[-1].usage_metadata.total_token_count
    assert reply.model == read[-1].model_version
    grounding = end.grounding_metadata
    assert [(each.url, reply.text[each.start : each.end]) for each in reply.citations] == [
        (grounding.grounding_chunks[index].web.uri, support.segment.text)
        for support in (grounding.grounding_supports if grounding else ())
        for index in support.grounding_chunk_indices
    ]
    entry_point = grounding and grounding.search_entry_point
    assert search_suggestions(reply) == (entry_point.rendered_content if entry_point else "")
    sent = [part for each in raw for part in each["candidates"][0]["content"]["parts"]]
    kept = json.loads(reply.continuation.steps[-1])["parts"]
    assert [p for p in kept if p.keys() != {"text"}] == [p for p in sent if p.keys() != {"text"}]
    assert gi.loads(gi.dumps(reply)) == reply


@pytest.mark.parametrize("name", ERRORS)
def test_each_error(replay, name):
    kind, words, wait = ERRORS[name]
    with pytest.raises(kind, match=words) as caught:
        replay(name)
    assert (type(caught.value), caught.value.retry_after) == (kind, wait)


def test_hosted_uses(replay):
    (search,) = replay("pydantic-google-search-tool-parts").hosted
    assert search.arguments == {"queries": ["largest city in Mexico"]}
    (visit,) = replay("maruel-url-context-stream").hosted
    assert (visit.tool, [page["status"] for page in visit.result]) == ("url_context", ["success"])
    for name in ("pydantic-code-execution-stream", "rubyllm-code-execution"):
        reply = replay(name)
        code, result = reply.steps[0]["parts"][:2]
        arguments = {"code": code["executableCode"]["code"], "language": "python"}
        output = result["codeExecutionResult"]["output"]
        assert reply.hosted == [gi.HostedUse("code_execution", arguments, output)]


@pytest.mark.parametrize(
    "name", ["pydantic-tool-call", "pydantic-tool-call-stream", "pydantic-parallel-calls"]
)
def test_follow_ups_replay_what_the_service_accepted(recordings, gemini, replay, name):
    _, calls, answers = Recording(recordings / COLLECTION / f"{name}-2").json("request")["contents"]
    # The recording's client made up ids, had its own key for results, and respelt base64.
    values = []
    for part in calls["parts"] + answers["parts"]:
        fields = part.get("functionCall") or part["functionResponse"]
        if fields["id"].startswith("pyd_ai_"):
            del fields["id"]
        if "response" in fields:
            values.append(fields["response"]["return_value"])
            fields["response"] = {"output": values[-1]}
    first = calls["parts"][0]
    first["thoughtSignature"] = first["thoughtSignature"].replace("-", "+").replace("_", "/")

    reply = replay(f"{name}-1")
    results = list(map(gi.ToolResult, [call.id for call in reply.tool_calls], values))
    replay(f"{name}-2", results, continuation=reply.continuation)
    assert gemini.requests[1].json["contents"][1:] == [calls, answers]
