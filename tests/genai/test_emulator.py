"""The emulator's generateContent, held to Google's own SDK and to the known refusals."""

import json

import pytest
import requests
from google import genai
from google.genai import errors, types

import google_interactions as gi
from generate_content import call
from google_interactions_testing import Call, Cite, Fail, Say

MODEL = "gemini-3.6-flash"


@pytest.fixture
def sdk(gemini):
    with genai.Client(http_options={"api_version": "v1beta"}) as client:
        yield client


@pytest.fixture
def ask(sdk, stream):
    def ask(**config):
        request = {"model": MODEL, "contents": "Hi", "config": config}
        if stream:
            return list(sdk.models.generate_content_stream(**request))
        return [sdk.models.generate_content(**request)]

    return ask


def test_the_sdk_reads_a_grounded_reply(gemini, ask):
    cite = Cite("blå", "https://a.example", "A")
    gemini.script(Say("Så blå", thoughts=["Hm."], searches=["sky"], citations=[cite]))
    responses = ask(tools=[{"google_search": {}}])
    assert "".join(each.text or "" for each in responses) == "Så blå"
    assert [part.text for each in responses for part in each.parts if part.thought] == ["Hm."]
    end = responses[-1].candidates[0]
    assert end.finish_reason == types.FinishReason.STOP
    assert end.grounding_metadata.web_search_queries == ["sky"]
    segment = end.grounding_metadata.grounding_supports[0].segment
    assert "Så blå".encode()[segment.start_index : segment.end_index].decode() == "blå"
    assert responses[-1].usage_metadata.candidates_token_count == 2


def test_the_sdk_runs_a_tool_loop(gemini, ask):
    cities = []

    def weather(city: str) -> str:
        """Look up the weather."""
        cities.append(city)
        return "clear"

    gemini.script(Call("weather", {"city": "Oslo"}, id=""), "Clear.")
    responses = ask(tools=[weather])
    assert (cities, "".join(each.text or "" for each in responses)) == (["Oslo"], "Clear.")


def test_the_sdk_follows_a_continuation(gemini, ask):
    gemini.script(Say("One, ", status="requires_continuation"), "two.")
    assert "".join(each.text or "" for each in ask()) == "One, two."


def test_the_sdk_reads_an_error(gemini, ask):
    gemini.script(Say("Half", then=Fail(403, "No.")))
    with pytest.raises(errors.ClientError, match="403 PERMISSION_DENIED"):
        ask()


def test_the_sdk_builds_the_same_request_as_we_do(gemini, sdk, model):
    gemini.default = "{}"
    schema = {"type": "object"}
    shared = {"max_output_tokens": 9, "stop_sequences": ["x"], "seed": 1, "top_p": 0.5}
    shared |= {"temperature": 0, "service_tier": "flex"}
    sdk.models.generate_content(
        model=MODEL,
        contents="Hi",
        config={
            **shared,
            "safety_settings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}],
            "response_mime_type": "application/json",
            "response_json_schema": schema,
            "tools": [{"function_declarations": [{"name": "f"}]}, {"url_context": {}}],
            "tool_config": {
                "function_calling_config": {"mode": "ANY", "allowed_function_names": ["f"]},
                "include_server_side_tool_invocations": True,
            },
        },
    )
    model.generate(
        "Hi",
        **shared,
        safety_settings=[{"type": "harassment", "threshold": "off"}],
        output=schema,
        tools=[gi.Function("f"), "url_context"],
        tool_choice=["f"],
    )
    theirs, ours = gemini.requests
    for each in gemini.requests:
        each.json["tools"].sort(key=list)  # The SDK puts the functions last.
    assert (ours.path, ours.json) == (theirs.path, theirs.json)


def test_a_status_may_name_a_finish_reason(gemini, model, stream):
    gemini.script(Say(status="safety"))
    with pytest.raises(gi.BlockedError):
        model.generate("Hi", stream=stream)


def user(*parts):
    return {"role": "user", "parts": list(parts)}


def turn(*parts):
    return [HI, {"role": "model", "parts": list(parts)}]


def answer(name="f", **fields):
    return {"functionResponse": {"name": name, "response": {}, **fields}}


HI = user({"text": "Hi"})
SIGNED = call() | {"thoughtSignature": "skip_thought_signature_validator"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"stream": True}, "Unknown parameter"),
        ({"generationConfig": {"thinkingLevel": "LOW"}}, "Unknown parameter"),
        ({"tools": [{"type": "google_search"}]}, "Unknown parameter"),
        ({"generationConfig": {"stopSequences": list("abcdef")}}, "at most 5"),
        ({"contents": [*turn(), HI]}, "empty"),
        ({"contents": [HI | {"role": "tool"}]}, "role"),
        ({"contents": turn({"text": "Once"})}, "may not end"),
        ({"contents": [*turn(SIGNED), HI]}, "turn of responses"),
        ({"contents": [*turn(SIGNED, call()), user(answer()), user(answer())]}, "one turn"),
        ({"contents": [*turn(SIGNED), user(answer(id="made-up"))]}, "same ids"),
        ({"contents": [*turn(SIGNED), user(answer(response="text"))]}, "object"),
        ({"contents": [*turn(call()), user(answer())]}, "missing a thought_signature"),
        ({"contents": [*turn({"text": "a", "thoughtSignature": "AAAA"}), HI]}, "Corrupted"),
    ],
)
def test_refusals(gemini, model, fields, words):
    body = json.dumps({"contents": [HI]} | fields)
    response = requests.post(model.prepare("Hi").url, body, headers={"x-goog-api-key": "key"})
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("model", "status"), [("gemini-2.5-flash", 200), ("gemini-3.6-flash", 400)]
)
def test_null_fields_are_accepted_and_unsigned_calls_only_before_gemini_3(gemini, model, status):
    contents = [
        {"role": "user", "parts": [{"text": "Hi", "functionCall": None}]},
        {"role": "model", "parts": [{"functionCall": {"name": "f"}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]},
    ]
    nulls = dict.fromkeys(("toolConfig", "tools", "generationConfig", "systemInstruction"))
    gemini.script("Fine.")
    response = requests.post(
        f"{gemini.url}/v1beta/models/{model}:generateContent",
        json={"contents": contents, **nulls},
        headers={"x-goog-api-key": "k"},
    )
    assert response.status_code == status
