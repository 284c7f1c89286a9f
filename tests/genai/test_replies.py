import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import google_interactions as gi
from generate_content import call, chunk, events, last, whole
from google_interactions_testing import Raw, sse

CODE = {"executableCode": {"language": "PYTHON", "code": "1", "id": "x"}}
RESULT = {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1", "id": "x"}}


def replayed(model, reply):
    return json.loads(model.prepare("On", continuation=reply.continuation).body)["contents"][1:-1]


def sound(data, mime_type="audio/L16;rate=24000"):
    return {"inlineData": {"mimeType": mime_type, "data": data}}


def test_a_stream_is_joined_but_no_signature_moves(gemini, model):
    thought, signed = {"text": "Hm", "thought": True}, {"text": "c", "thoughtSignature": "s1"}
    unknown, end = {"hologram": {"x": 1}}, {"text": "", "thoughtSignature": "s2"}
    pieces = [thought, thought, "a", "", "b", signed, "d", "e", unknown, ""]
    gemini.script(events(*map(chunk, pieces), last(end)))
    reply = model.generate("Hi", stream=True)
    parts = [thought, thought, {"text": "ab"}, signed, {"text": "de"}, unknown, end]
    assert reply.steps == replayed(model, reply) == [{"role": "model", "parts": parts}]
    assert (reply.text, reply.thoughts) == ("abcde", ["Hm", "Hm"])


def test_streamed_sound_is_one_recording_and_files_stay_apart(gemini, model):
    parts = [sound("YQ=="), sound("Yg=="), sound("Yw==", "audio/wav"), sound("ZA==", "audio/wav")]
    draft = sound("ZQ==", "image/png") | {"thought": True}
    gemini.script(events(*map(chunk, parts), last(draft)))
    assert [each.data for each in model.generate("Hi", stream=True).media] == [b"ab", b"c", b"d"]


def test_changing_a_reply_never_changes_its_continuation(gemini, model):
    gemini.script(whole(last(call(id="c", args={"a": [1]}))))
    reply = model.generate("Hi")
    reply.tool_calls[0].arguments["a"].append(2)
    assert reply.steps[0]["parts"] == [call(id="c", args={"a": [1]})]
    reply.steps[0]["parts"].clear()
    assert b'"a":[1]' in model.prepare(gi.ToolResult("c", 1), continuation=reply.continuation).body


@pytest.mark.parametrize(
    "response",
    [
        {"candidates": [{"finishReason": "STOP"}]},
        {"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}]},
        last(""),
        last({}, {"text": "", "thought": True}),
        last(call(args="{cut"), "", finishReason="MAX_TOKENS"),
    ],
)
def test_an_empty_content_is_never_replayed(gemini, model, stream, response):
    gemini.script(whole(response))
    reply = model.generate("Hi", stream=stream)
    assert (reply.text, reply.tool_calls, reply.usage) == ("", [], None)
    assert replayed(model, reply) == []


def test_the_last_usage_stands_even_after_the_finish(gemini, model):
    gemini.script(
        events(
            chunk("a", usage={"promptTokenCount": 9, "thoughtsTokenCount": 9}),
            {"somethingNew": 1},
            last(),
            {"usageMetadata": {"promptTokenCount": 5, "novelCount": -1}},
            {"usageMetadata": {"trafficType": "ON_DEMAND"}},
        )
    )
    usage = model.generate("Hi", stream=True).usage
    assert usage == gi.Usage(5, 0, raw={"promptTokenCount": 5, "novelCount": -1})


def test_follow_ups_make_one_content(gemini, model, stream):
    early = last("a", call(id="c"), finishReason="CONTINUATION", continuationToken="t1")
    gemini.script(whole(early), whole(last(call(id="d"))))
    reply = model.generate("Hi", stream=stream)
    assert gemini.requests[1].json["continuationToken"] == "t1"
    assert [each.id for each in reply.tool_calls] == ["c", "d"]
    assert reply.steps == [{"role": "model", "parts": [{"text": "a"}, call(id="c"), call(id="d")]}]


@pytest.mark.parametrize(("reason", "text"), [("CONTINUATION", "abcd"), ("STOP", "abc")])
def test_a_follow_up_takes_the_latest_token_of_the_stream(gemini, model, reason, text):
    marks = [chunk("a", continuationToken="t1"), chunk("b", continuationToken="t2")]
    gemini.script(events(*marks, last("c", finishReason=reason)), events(last("d")))
    assert model.generate("Hi", stream=True).text == text
    assert [each.json["continuationToken"] for each in gemini.requests[1:]] == ["t2"] * (
        "d" in text
    )


def test_structured_output_may_follow_a_preamble(gemini, model, stream):
    gemini.script(whole(last("Let me see.", CODE, RESULT, '{"a":', " 1}")))
    assert model.generate("Hi", output={"type": "object"}, stream=stream).parsed == {"a": 1}


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("SAFETY", gi.BlockedError),
        ("RECITATION", gi.BlockedError),
        ("MODEL_ARMOR", gi.BlockedError),
        ("MALFORMED_FUNCTION_CALL", gi.APIError),
        ("A_NEW_REASON", gi.APIError),
    ],
)
def test_any_other_finish_raises_and_keeps_the_text(gemini, model, stream, reason, kind):
    gemini.script(whole(last("So far", finishReason=reason, finishMessage="Because.")))
    with pytest.raises(kind, match=f"{reason}.*Because") as caught:
        model.generate("Hi", stream=stream)
    error = caught.value
    assert (type(error), error.code, error.partial_text) == (kind, reason.lower(), "So far")


def test_a_blocked_prompt(gemini, model, stream):
    gemini.script(whole({"promptFeedback": {"blockReason": "OTHER"}}))
    with pytest.raises(gi.BlockedError, match="prompt was blocked"):
        model.generate("Hi", stream=stream)


@pytest.mark.parametrize(
    "response",
    [
        *(last("a", usage={"promptTokenCount": bad}) for bad in (-1, 1.5, "1", True, None)),
        last("a", usage={"promptTokensDetails": [{"tokenCount": "1"}]}),
        last("a", usage=[1]),
        last("a", {"text": 1}),
        last("a", {"text": "b", "thought": "yes"}),
        last("a", {"thoughtSignature": 1}),
        last("a", sound("not base64!", "image/png")),
        last("a", {"fileData": {}}),
        last("a", call("")),
        last("a", call(args=[])),
        last("a", call(willContinue=True)),
        last("a", call(id="c"), call(id="c")),
        last("a", finishReason="CONTINUATION"),
        last("a", groundingMetadata={"groundingSupports": [{"segment": {"endIndex": "1"}}]}),
    ],
)
def test_a_wrong_shape_raises_and_keeps_the_text(gemini, model, stream, response):
    gemini.script(whole(response))
    with pytest.raises(gi.ProtocolError) as caught:
        model.generate("Hi", stream=stream)
    assert caught.value.partial_text == "a"


@pytest.mark.parametrize(
    "response",
    [
        last("a", index=1),
        {"candidates": last("a")["candidates"] * 2},
        {"candidates": [{"content": {"role": "user"}, "finishReason": "STOP"}]},
    ],
)
def test_an_answer_that_is_not_the_one_asked_for_raises(gemini, model, stream, response):
    gemini.script(whole(response))
    with pytest.raises(gi.ProtocolError):
        model.generate("Hi", stream=stream)


def test_a_reply_without_a_finish_is_not_taken_for_whole(gemini, model, stream):
    gemini.script(whole(chunk("Half")))
    with pytest.raises(gi.TransportError if stream else gi.ProtocolError) as caught:
        model.generate("Hi", stream=stream)
    assert caught.value.partial_text == "Half"


def test_text_after_a_finish_is_kept(gemini, model):
    gemini.script(events(last("a"), last("b", finishReason="MAX_TOKENS")))
    reply = model.generate("Hi", stream=True)
    assert (reply.text, reply.status) == ("ab", "incomplete")


def test_text_after_a_finish_needs_a_finish_of_its_own(gemini, model):
    gemini.script(events(last("a"), chunk("b")))
    with pytest.raises(gi.TransportError, match="before its closing event") as caught:
        model.generate("Hi", stream=True)
    assert caught.value.partial_text == "ab"


def test_a_bare_error_ends_a_stream(gemini, model):
    error = {"error": {"code": 503, "message": "Busy.", "status": "UNAVAILABLE"}}
    gemini.script(Raw(sse(chunk("Half")) + json.dumps(error, indent=2).encode()))
    with pytest.raises(gi.ServerError, match="Busy") as caught:
        model.generate("Hi", stream=True)
    assert caught.value.partial_text == "Half"


SUPPORT = {
    "segment": {"partIndex": 1, "startIndex": 0, "endIndex": 2, "text": "é"},
    "groundingChunkIndices": [0],
}
GROUNDED = last(
    *({"text": "Hm", "thought": True}, {"text": "é", "thoughtSignature": "s"}, CODE, RESULT),
    *(sound("YQ=="), {"fileData": {"mimeType": "image/png", "fileUri": "u"}}),
    groundingMetadata={
        "webSearchQueries": ["q"],
        "searchEntryPoint": {"renderedContent": "<p>"},
        "groundingChunks": [{"web": {"uri": "u", "title": "t"}}],
        "groundingSupports": [SUPPORT],
    },
    urlContextMetadata={"urlMetadata": [{"retrievedUrl": "u", "urlRetrievalStatus": "s"}]},
    citationMetadata={"citationSources": [{"uri": "u", "endIndex": 1}]},
    usage={"promptTokenCount": 1, "serviceTier": "s", "promptTokensDetails": [{"tokenCount": 1}]},
)
CALLING = last(
    {"toolCall": {"id": "a", "toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["q"]}}},
    {"toolResponse": {"id": "a", "response": {"search_suggestions": "<p>"}}},
    {"toolCall": {"id": "b", "toolType": "URL_CONTEXT", "args": {"urls": ["u"]}}},
    {"toolResponse": {"id": "b", "response": {"pages": [{"retrieved_url": "u"}]}}},
    call(id="c", args={"a": 1}),
) | {"modelVersion": "m", "promptFeedback": {"blockReason": ""}}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def slots(owner):
    for key in owner if isinstance(owner, dict) else range(len(owner)):
        yield owner, key
        if isinstance(owner[key], dict | list):
            yield from slots(owner[key])


def take_a_turn(gemini, model, response, stream):
    """Whatever is accepted must also be good to save and to show."""
    gemini.script(whole(response))
    chat = model.chat(tools=[gi.Function("f")])
    try:
        reply = chat.send("Hi", stream=stream)
    except (gi.APIError, gi.ProtocolError, gi.TransportError):
        return None
    assert gi.loads(gi.dumps(reply)) == reply
    assert all(0 <= each.start <= each.end <= len(reply.text) for each in reply.citations)
    assert "".join(each.text for each in chat.messages) == "Hi" + reply.text
    return reply


@pytest.mark.parametrize("sample", [GROUNDED, CALLING], ids=["grounded", "calling"])
def test_any_type_in_any_place_gives_a_reply_or_our_error(gemini, model, stream, sample):
    response = copy.deepcopy(sample)
    assert take_a_turn(gemini, model, response, stream)
    for owner, key in list(slots(response)):
        sound_value = owner[key]
        for owner[key] in (None, True, -(10**30), "x", [], [[]], {}):
            take_a_turn(gemini, model, response, stream)
        owner[key] = sound_value


@settings(max_examples=120)
@given(data=st.data())
def test_any_json_gives_a_reply_or_our_error(gemini, model, data):
    box = [copy.deepcopy(data.draw(st.sampled_from([GROUNDED, CALLING])))]
    for _ in range(data.draw(st.integers(1, 4))):
        places = list(slots(box))
        owner, key = places[data.draw(st.integers(0, len(places) - 1))]
        owner[key] = data.draw(JSON)
    take_a_turn(gemini, model, box[0], data.draw(st.booleans()))


@pytest.mark.parametrize(
    ("tools", "more", "expected"),
    [
        (["google_maps"], {}, "google_maps"),
        ([{"google_maps": {}}], {}, "google_maps"),
        (["google_maps", "google_search"], {}, "google_search"),
        (["google_maps"], {"searchEntryPoint": {"renderedContent": "<p>"}}, "google_search"),
    ],
)
def test_queries_that_found_nothing_belong_to_the_declared_tool(
    gemini, model, stream, tools, more, expected
):
    gemini.script(whole(last("None.", groundingMetadata={"webSearchQueries": ["cafe"], **more})))
    reply = model.generate("Hi", tools=tools, stream=stream)
    assert [(use.tool, use.arguments) for use in reply.hosted] == [
        (expected, {"queries": ["cafe"]})
    ]
    assert reply.charges[0].hosted == reply.hosted
