import json

import pytest

from google_interactions import (
    Media,
    ProtocolError,
    ServerError,
    StoreError,
    Usage,
    dumps,
    loads,
)
from google_interactions_testing import Fail, Say
from wire import PNG, document, output, user

ODD = {"type": "hologram", "null": None, "big": 10**40, "deep": [{"true": True, "é": "\u2028"}]}


def test_a_saved_reply_goes_on_exactly(gemini, model, stream):
    gemini.script(Say("One", thoughts=[" Hm \n"], steps=[ODD]), "Two")
    photo = Media.from_bytes(PNG, "image/png")
    first = model.generate(["Hi", photo], system_instruction="Be brief.", stream=stream)
    steps = json.loads(json.dumps(first.steps))
    assert ODD in steps
    assert first.thoughts == [" Hm \n"]

    restored = loads(dumps(first))
    assert restored == first
    restored.steps[0].clear()
    model.generate("More", continuation=restored.continuation, stream=stream)
    before, after = (request.json for request in gemini.requests)
    assert after["input"] == [*before["input"], *steps, user("More")]
    assert after["system_instruction"] == "Be brief."


def test_the_instruction_is_the_calls_then_the_continuations_then_the_models(gemini, client):
    gemini.default = "Yes"
    model = client.model("m", system_instruction="model")
    reply = model.generate("1")
    reply = model.generate("2", continuation=reply.continuation, system_instruction="call")
    model.generate("3", continuation=reply.continuation)
    assert [each.json["system_instruction"] for each in gemini.requests] == [
        "model",
        "call",
        "call",
    ]


def test_a_long_answer_is_followed_up(gemini, model, stream):
    def usage(tokens):
        rows = [{"modality": "text", "tokens": tokens}]
        return {"total_input_tokens": tokens, "initial_input_tokens": tokens, "x_by_modality": rows}

    gemini.script(
        Say("One ", status="requires_continuation", usage=usage(1)),
        Say("two ", status="requires_continuation", usage=usage(10)),
        Say("three", usage=usage(100)),
        "Next",
    )
    reply = model.generate("Count", stream=stream)
    assert (reply.status, reply.text) == ("completed", "One two three")
    assert reply.usage.raw == usage(111) | {"initial_input_tokens": 1}
    assert [part.input_tokens for part in reply.usage.parts] == [1, 10, 100]
    first, *later = (request.json for request in gemini.requests)
    assert len({each.pop("continuation_token") for each in later}) == 2
    assert later == [first, first]
    model.generate("More", continuation=reply.continuation)
    assert gemini.requests[-1].json["input"] == [user("Count"), *reply.steps, user("More")]


def test_follow_ups_end(gemini, model):
    gemini.default = Say("x", status="requires_continuation")
    with pytest.raises(ProtocolError, match="follow-ups") as caught:
        model.generate("Count")
    assert caught.value.partial_text == "x" * len(gemini.requests)
    gemini.default = document(output("x"), status="requires_continuation", continuation_token="t")
    with pytest.raises(ProtocolError, match="twice"):
        model.generate("Count")
    gemini.default = document(status="requires_continuation")
    with pytest.raises(ProtocolError, match="continuation_token"):
        model.generate("Count")


def test_a_failed_follow_up_keeps_the_text(gemini, model, stream):
    gemini.script(Say("One", status="requires_continuation"), Fail(500))
    with pytest.raises(ServerError) as caught:
        model.generate("Count", stream=stream)
    assert caught.value.partial_text == "One"


def test_version_1_keeps_opening(model):
    usage = """{"input_tokens":3,"output_tokens":2,"thought_tokens":null,"tool_use_tokens":0,
        "cached_tokens":1,"raw":{"new":null},"parts":[]}"""
    call = '{"id":"c","name":"f","arguments":{"a":1},"prefix":""}'
    reply = loads(f"""{{"type":"reply","version":1,"data":{{"status":"requires_action","text":"Hi",
        "thoughts":["Hm"],"tool_calls":[{call}],"model":"m","usage":{usage},"steps":[{{"type":"x"}}],
        "hosted":[{{"tool":"t","arguments":{{}},"result":null,"is_error":false}}],
        "citations":[{{"url":"u","title":null,"start":0,"end":2}}],
        "media":[{{"kind":"image","mime_type":"image/png","data":"AQI=","uri":null}}],
        "continuation":{{"dialect":"google_interactions","system_instruction":"S",
        "steps":[{{"type":"x"}}],"pending":[],"held":[]}},"service_tier":null,"output_json":"[1]"}}}}""")
    assert reply.usage == Usage(3, 2, None, 0, 1, {"new": None})
    assert (reply.parsed, reply.media[0].data, reply.tool_calls[0].arguments) == (
        [1],
        b"\1\2",
        {"a": 1},
    )
    sent = json.loads(model.prepare("More", continuation=reply.continuation).body)
    assert (sent["input"], sent["system_instruction"]) == ([{"type": "x"}, user("More")], "S")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":2', "version 2"),
        ('"version":1', '"version":true', "version True"),
        ('"type":"usage"', '"type":"os.system"', "unknown type"),
        ('"input_tokens":1', '"input_tokens":1.9', "input_tokens"),
        ('"input_tokens":1', '"input_tokens":true', "input_tokens"),
        ('"input_tokens":1,', "", "input_tokens"),
        ("}}", "", "damaged"),
    ],
)
def test_damaged_text_is_a_store_error(old, new, cause):
    saved = dumps(Usage(1, 2))
    assert old in saved
    with pytest.raises(StoreError, match=cause):
        loads(saved.replace(old, new))
