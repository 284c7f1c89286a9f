import hashlib
import json
import subprocess
import sys

import pytest

import google_interactions as gi
from google_interactions import Function, Media, Message, Text, ToolCall, ToolResult
from google_interactions.dialect_kit import Encoded, skim_json
from google_interactions_testing import Call, Say

GOOGLE = "https://generativelanguage.googleapis.com"
VERTEX = "https://us-central1-aiplatform.googleapis.com/v1/projects/p/locations/us-central1"
SCHEMA = {"type": "object", "properties": {"b": {"type": "string"}, "a": {"type": "integer"}}}
IMAGE = Media.from_bytes(b"png", "image/png")
INLINE = {"inlineData": {"mimeType": "image/png", "data": "cG5n"}}


def body(model, input="Hi", **options):
    return json.loads(model.prepare(input, **options).body)


def test_a_plain_request_holds_only_its_contents(model):
    assert body(model) == {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
    assert body(model, system_instruction="") == body(model)


def test_every_option_has_its_place(model):
    options = {
        "system_instruction": "Be brief.",
        "thinking_level": "xhigh",
        "thinking_summaries": "none",
        "max_output_tokens": 0,
        "stop_sequences": ["END"],
        "seed": 0,
        "temperature": 0,
        "top_p": 0.5,
        "service_tier": "flex",
        "safety_settings": [{"type": "hate_speech", "threshold": "off", "method": "severity"}],
        "labels": {"team_name": "a"},
        "tools": ["url_context", Function("f", "Does it.", SCHEMA), Function("g")],
        "tool_choice": ["g"],
        "output": SCHEMA,
        "extra": {"generationConfig": {"topK": 3, "thinkingConfig": {"thinkingBudget": 9}}},
        "profile": {"thinking_levels": None},
    }
    never_in_the_body = {"continuation", "timeout", "stream", "context", "validate", "reasks"}
    for_media_output = {"modalities", "aspect_ratio", "image_size", "voice", "speakers"}
    assert gi.Options.__optional_keys__ - never_in_the_body - for_media_output <= options.keys()
    with gi.Client() as client:
        sent = body(client.model("gemini-3.6-flash", dialect="google_genai", **options))
    declared = {"name": "f", "description": "Does it.", "parametersJsonSchema": SCHEMA}
    assert sent == body(model) | {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"functionDeclarations": [declared, {"name": "g"}]}, {"urlContext": {}}],
        "toolConfig": {
            "includeServerSideToolInvocations": True,
            "functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["g"]},
        },
        "generationConfig": {
            "responseMimeType": "application/json",
            "responseJsonSchema": SCHEMA,
            "thinkingConfig": {
                "thinkingLevel": "XHIGH",
                "includeThoughts": False,
                "thinkingBudget": 9,
            },
            "maxOutputTokens": 0,
            "stopSequences": ["END"],
            "seed": 0,
            "temperature": 0,
            "topP": 0.5,
            "topK": 3,
        },
        "serviceTier": "flex",
        "safetySettings": [
            {"category": "HARM_CATEGORY_HATE_SPEECH", "threshold": "OFF", "method": "SEVERITY"}
        ],
        "labels": {"team_name": "a"},
    }


@pytest.mark.parametrize(
    ("choice", "mode"),
    [("auto", "AUTO"), ("required", "ANY"), ("none", "NONE"), ("validated", "VALIDATED")],
)
def test_tool_choices(model, choice, mode):
    sent = body(model, tools=[Function("f")], tool_choice=choice)
    assert sent["toolConfig"] == {"functionCallingConfig": {"mode": mode}}


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        ({"contents": []}, "contents"),
        ({"model": "other"}, "model"),
        ({"system_instruction": {}}, "systemInstruction"),
        ({"continuationToken": "t"}, "continuationToken"),
        ({"tools": []}, "tools"),
        ({"labels": {"a": "b"}}, "labels"),
        ({"generationConfig": {"top_p": 1}}, "topP"),
        ({"generation_config": {"temperature": 1}}, "temperature"),
        ({"generation_config": {"top_k": 1}}, "spell generation_config as generationConfig"),
        ({"generationConfig": {"thinkingConfig": {"includeThoughts": True}}}, "includeThoughts"),
        ({"generationConfig": {"thinkingConfig": None}}, "must be a dict"),
        ({"generationConfig": {"responseMimeType": "text/plain"}}, "responseMimeType"),
        ({"generationConfig": {"responseSchema": {}}}, "responseSchema"),
        ({"generationConfig": {"candidateCount": 2}}, "one answer"),
        ({"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}, "mode"),
        ({"toolConfig": {"includeServerSideToolInvocations": False}}, "includeServerSide"),
    ],
)
def test_extra_may_not_collide(model, extra, named):
    with pytest.raises(gi.RequestError, match=named) as caught:
        model.prepare("Hi", extra=extra, output=SCHEMA, tools=[Function("f"), "google_search"])
    assert not isinstance(caught.value, gi.AuditError)


def test_extra_may_use_the_fields_that_this_request_leaves_free(model):
    extra = {
        "cachedContent": "cachedContents/1",
        "generationConfig": {"responseMimeType": "text/x.enum", "responseSchema": {}},
        "toolConfig": {"includeServerSideToolInvocations": True},
    }
    assert body(model, extra=extra) == body(model) | extra


@pytest.mark.parametrize(
    ("base_url", "models"),
    [
        (GOOGLE, f"{GOOGLE}/v1beta/models"),
        ("https://gateway.example/google/v1/", "https://gateway.example/google/v1/models"),
        (VERTEX, f"{VERTEX}/publishers/google/models"),
        (f"{VERTEX}/publishers/other", f"{VERTEX}/publishers/other/models"),
        (
            "https://aiplatform.googleapis.com/v1beta1",
            "https://aiplatform.googleapis.com/v1beta1/publishers/google/models",
        ),
    ],
)
def test_addresses(client, base_url, models):
    model = client.with_options(base_url=base_url).model("models/m-1.5", dialect="google_genai")
    assert model.prepare("Hi").url == f"{models}/m-1.5:generateContent"
    assert model.prepare("Hi", stream=True).url == f"{models}/m-1.5:streamGenerateContent?alt=sse"


@pytest.mark.parametrize(
    "name", ["../../files", "..", "a?alt=sse&key=1#", "a:countTokens", "a b\r\nX: 1", "%2e%2e/é"]
)
def test_a_model_name_stays_one_segment_of_the_path(gemini, client, stream, name):
    gemini.script("Hi")
    assert client.model(name, dialect="google_genai").generate("Hi", stream=stream).model == name
    assert gemini.requests[0].path.split("/")[:-1] == ["", "v1beta", "models"]


def test_files(model):
    video, pdf = "https://youtu.be/x", "https://example.com/a.pdf"
    sent = body(model, [IMAGE, Media.from_uri(video), Media.from_uri(pdf)])
    assert sent["contents"][0]["parts"] == [
        INLINE,
        {"fileData": {"fileUri": video}},
        {"fileData": {"mimeType": "application/pdf", "fileUri": pdf}},
    ]


def test_annotations_outside_a_result_are_refused(model):
    with pytest.raises(gi.CapabilityError, match="annotations"):
        model.prepare(Text("Hi", [{"type": "url_citation"}]))


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (ToolResult("c", [1]), {"response": {"output": "[1]"}}),
        (ToolResult("c", "No", is_error=True), {"response": {"error": "No"}}),
        (ToolResult("c", {"error": 0}, native=True), {"response": {"output": {"error": 0}}}),
        (ToolResult("c", IMAGE), {"response": {"output": ""}, "parts": [INLINE]}),
        (
            ToolResult("c", ["a", IMAGE, Text("b", [{"type": "t"}])]),
            {
                "response": {"output": ["a", {"text": "b", "annotations": [{"type": "t"}]}]},
                "parts": [INLINE],
            },
        ),
    ],
)
def test_results(model, result, expected):
    history = [Message("user", "Go"), Message("assistant", ToolCall("c", "f", {}))]
    (part,) = body(model, [*history, Message("tool", result)])["contents"][-1]["parts"]
    assert part == {"functionResponse": {"id": "c", "name": "f", **expected}}


def test_calls_without_ids_are_answered_in_their_order_and_without_ids(gemini, model, stream):
    gemini.script(*[Say(calls=[Call("f", {"n": n}, id="") for n in range(3)])] * 2)
    first = gi.loads(gi.dumps(model.generate("Go", tools=[Function("f")], stream=stream)))
    results = [ToolResult(call.id, call.arguments["n"]) for call in first.tool_calls]
    given = [Message("tool", results[2]), Message("user", [results[0], "And hurry.", results[1]])]
    second = model.generate(given, continuation=first.continuation, stream=stream)

    ids = {call.id for call in first.tool_calls + second.tool_calls}
    assert len(ids) == 6
    assert not any(each.encode() in gemini.requests[1].body for each in ids)
    _, calls, answers, remark = gemini.requests[1].json["contents"]
    assert ["thoughtSignature" in part for part in calls["parts"]] == [True, False, False]
    assert answers["parts"] == [
        {"functionResponse": {"name": "f", "response": {"output": n}}} for n in "012"
    ]
    assert remark == {"role": "user", "parts": [{"text": "And hurry."}]}
    rebuilt = [Message("assistant", first.tool_calls), Message("tool", results)]
    assert b'"id"' not in model.prepare([Message("user", "Go"), *rebuilt]).body


def test_history_files_and_schemas_are_never_parsed_again(gemini):
    seen = []

    class Skim:
        @gi.hookimpl
        def audit_request(self, request, wire):
            seen.append((request.spans, skim_json(wire.body, request.spans)))

    def spans_in(value):
        if isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            return [span for item in items for span in spans_in(item)]
        return [value] if isinstance(value, Encoded) else []

    gemini.script(Call("f", id="c"))
    with gi.Client(plugins=[Skim()]) as client:
        tools = ["google_search", Function("f", parameters=SCHEMA)]
        model = client.model("m", dialect="google_genai", seed=1, tools=tools, output=SCHEMA)
        model.prepare(
            [ToolResult("c", IMAGE), Media.from_bytes(b"gif", "image/gif")],
            continuation=model.generate(IMAGE).continuation,
            extra={"generationConfig": {"topK": 1}},
        )
    spans, skimmed = seen[-1]
    assert len(spans) == 5
    assert spans_in(skimmed) == list(spans)


def test_the_definition_hash_is_pinned(model):
    options = {"temperature": 1.0, "tools": ["google_search"], "output": SCHEMA, "stream": True}
    identity = (
        '{"definition":{"generationConfig":{"responseJsonSchema":{"properties":'
        '{"b":{"type":"string"},"a":{"type":"integer"}},"type":"object"},'
        '"responseMimeType":"application/json","temperature":1},"tools":[{"googleSearch":{}}]},'
        '"dialect":"google_genai","stream":true,"version":5}'
    )
    golden = "1229e08886da77791bf404dd229c1ff5e5c24c2b219f4f4508393265608a02dd"
    assert hashlib.sha256(identity.encode()).hexdigest() == golden
    assert model.prepare("Hi", system_instruction="Hm", **options).definition_hash == golden


def test_a_client_loads_none_of_the_dialect_until_it_is_used():
    code = (
        "import sys, google_interactions as gi; gi.Client('key').model('m').prepare('Hi');"
        "print([name for name in sys.modules if name.startswith('google_interactions_genai')])"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output == "['google_interactions_genai']\n"
