"""Histories that the service would refuse, and the other operations on a dialect's steps."""

import json
from copy import deepcopy
from pathlib import Path

import pytest
import requests

import google_interactions as gi
from google_interactions import Media, Message, Text, ToolCall, ToolResult
from google_interactions_testing import Call, Say
from google_interactions_testing.signatures import sign
from wire import PNG, document, output, user

GOLDEN = Path(__file__).parent / "golden"  # Made by `dumps` in release 0.1.0.
SCHEMA = {"items": [{"$ref": "#/$defs/Ä"}]}
PICTURE = Media.from_bytes(PNG, "image/png")
IMAGE = {
    "type": "model_output",
    "content": [{"type": "image", "mime_type": "image/png", "data": "YQ=="}],
}
SIGNED = {"type": "thought", "signature": sign()}
SUMMARY = {"summary": [{"type": "text", "text": "Hm."}]}
OPENING = {"type": "thought", "signature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="}
MCP_CALL = {"type": "mcp_server_tool_call", "id": "m", "name": "s:t", "arguments": {}}
MCP_RESULT = {"type": "mcp_server_tool_result", "call_id": "m", "signature": "s"}
WHOLE = {"call_tool_result_json": '{"content": []}'}

# What the service sends, and what it takes back.
REFUSED = {
    "empty answer": ([SIGNED, output("")], [SIGNED]),
    "empty block": ([SIGNED, output("a", "", "b")], [SIGNED, output("a", "b")]),
    "empty summary": ([SIGNED | {"summary": [{"type": "text", "text": ""}]}], [SIGNED]),
    "text before an image": (
        [output("Here:"), SIGNED, IMAGE],
        [OPENING, output("Here:"), SIGNED, IMAGE],
    ),
    "text before a summary": (
        [output("a"), SIGNED | SUMMARY, output("b")],
        [OPENING, output("a"), SIGNED | SUMMARY, output("b")],
    ),
    "unsigned thought": (
        [{"type": "thought", **SUMMARY}, SIGNED, output("a")],
        [SIGNED | SUMMARY, SIGNED, output("a")],
    ),
    "reference in an MCP result": (
        [MCP_CALL, MCP_RESULT | {"result": WHOLE | {"structured_content": SCHEMA}}, output("a")],
        [MCP_CALL, MCP_RESULT | {"result": WHOLE}, output("a")],
    ),
}


def steps_of(continuation):
    return list(map(json.loads, continuation.steps))


@pytest.fixture
def wire_format(client, dialect):
    offered = [each.dialects() for each in client.plugins.values() if hasattr(each, "dialects")]
    return next(each for group in offered for each in group if each.name == dialect)


@pytest.mark.parametrize(("sent", "accepted"), REFUSED.values(), ids=REFUSED)
def test_a_reply_is_mended_as_it_enters_the_history(gemini, client, sent, accepted):
    verbatim = requests.post(
        f"{gemini.url}/v1beta/interactions",
        json={"model": "m", "input": [user("Hi"), *sent, user("More")]},
        headers={"x-goog-api-key": "k"},
    )
    assert verbatim.status_code == 400
    assert "no reply left" not in verbatim.text

    gemini.script(document(*sent), "Fine.")
    model = client.model("m")
    reply = model.generate("Hi")
    assert reply.steps == sent
    model.generate("More", continuation=reply.continuation)
    assert gemini.requests[-1].json["input"] == [user("Hi"), *accepted, user("More")]


@pytest.mark.parametrize(
    "steps",
    [
        [output("a"), SIGNED, output("b")],
        [SIGNED, output("a"), {"type": "thought"}],
        [MCP_CALL, MCP_RESULT | {"result": WHOLE | {"result": "$ref"}}, SIGNED | SUMMARY, IMAGE],
    ],
)
def test_what_no_rule_covers_is_replayed_as_it_came(gemini, client, steps):
    gemini.script(document(*steps))
    assert steps_of(client.model("m").generate("Hi").continuation)[1:] == steps


def silent() -> str:
    return ""


def failing() -> str:
    raise gi.ToolError()


@pytest.mark.parametrize("tool", [silent, failing])
def test_a_chat_survives_a_tool_that_says_nothing(gemini, model, tool):
    gemini.script(Call(tool.__name__), "", "Fine.")
    chat = model.chat(tools=[tool])
    assert chat.send("Go").text == ""
    assert chat.send("And now?").text == "Fine."


def test_a_native_result_with_a_reference_goes_as_json_text(gemini, model):
    gemini.script(Call("f", id="c"), "Read.")
    first = model.generate("Go")
    model.generate(ToolResult("c", SCHEMA, native=True), continuation=first.continuation)
    assert json.dumps(json.dumps(SCHEMA, ensure_ascii=False)) in json.dumps(gemini.requests[1].json)


def test_empty_text_beside_a_file_is_left_out(gemini, model):
    gemini.script(Call("f", id="c"), "Seen.")
    first = model.generate(["", PICTURE])
    model.generate([ToolResult("c", ["", PICTURE]), "Well?"], continuation=first.continuation)
    assert b'"text":""' not in gemini.requests[1].body


def test_an_imported_answer_may_hold_an_image(gemini, model):
    gemini.script("Done.")
    history = [Message("user", "Draw"), Message("assistant", ["Here:", PICTURE])]
    assert model.generate([*history, Message("user", "Again")]).text == "Done."


def test_a_reply_saved_by_the_first_release_recovers(gemini, client):
    text = (GOLDEN / "reply-1.json").read_text()
    reply = gi.loads(text)
    assert reply.citations == [gi.Citation("https://a.example", "A", 0, 5)]
    assert [use.tool for use in reply.hosted] == ["google_search"]
    saved, again = json.loads(text)["data"], json.loads(gi.dumps(reply))["data"]
    assert again | {"continuation": None} == saved | {"continuation": None}
    gemini.script("Fine.")
    client.model("gemini-3.6-flash").generate("More", continuation=reply.continuation)
    for kept in (b"Draw", b"Here:", b"YQ==", b"Hush", b"#/$defs/A", b"Spain won."):
        assert kept in gemini.requests[0].body


def test_a_continuation_saved_by_the_first_release_recovers(gemini, client):
    continuation = gi.loads((GOLDEN / "genai-continuation-1.json").read_text())
    gemini.script("Fine.")
    model = client.model("gemini-3.6-flash", dialect="google_genai")
    model.generate("More", continuation=continuation)
    assert b"#/$defs/A" in gemini.requests[0].body


def history_with(gemini, model, result):
    gemini.script(Say("Wait.", thoughts=["Hm."], calls=[Call("f", {"a": 1}, id="c")]), "Done.")
    first = model.generate(["Look", PICTURE])
    return steps_of(model.generate(result, continuation=first.continuation).continuation)


@pytest.mark.parametrize(
    "result",
    [
        ToolResult("c", "words"),
        ToolResult("c", "no", is_error=True),
        ToolResult("c", {"error": [1]}, native=True),
        ToolResult("c", [PICTURE]),
        ToolResult("c", ["a", "b", PICTURE]),
        ToolResult("c", Text("cited", [{"type": "url_citation", "url": "https://a.example"}])),
    ],
)
def test_calls_and_results_are_read_back(gemini, model, wire_format, result):
    steps = history_with(gemini, model, result)
    call, found = [part for step in steps for part in wire_format.tool_parts(step)]
    assert call == ToolCall("c", "f", {"a": 1})
    assert (found.call_id, found.name, found.value) == ("c", "f", result.value)
    assert (found.is_error, found.native) == (result.is_error, result.native)


def test_unsigning_keeps_all_but_the_signatures(gemini, model, wire_format):
    steps = history_with(gemini, model, ToolResult("c", "words"))
    before = deepcopy(steps)
    unsigned = wire_format.unsign(steps)
    assert steps == before
    assert wire_format.transcript(unsigned) == wire_format.transcript(steps)
    signatures = {
        value
        for step in unsigned
        for owner in step.get("parts", [step])
        for key, value in owner.items()
        if key in ("signature", "thoughtSignature")
    }
    assert signatures in ({OPENING["signature"]}, {"skip_thought_signature_validator"})


def test_files_are_replaced_in_input_and_in_results(gemini, model, wire_format):
    steps = history_with(gemini, model, ToolResult("c", ["a", PICTURE]))
    before, link = deepcopy(steps), Media.from_uri("https://a.example/a.png")
    assert wire_format.replace_media(steps, lambda media: media) == before
    for new, part in [(link, link), ("[gone]", Text("[gone]"))]:
        changed = wire_format.replace_media(steps, lambda media, new=new: new)
        assert wire_format.transcript(changed)[0].parts == (Text("Look"), part)
        result = [each for step in changed for each in wire_format.tool_parts(step)][1]
        assert result.value == (Text("a"), part)
    assert steps == before
