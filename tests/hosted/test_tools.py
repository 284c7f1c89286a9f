import json
import runpy
from pathlib import Path

import pytest

import google_interactions as gi
from generate_content import chunk, events, last, whole
from google_interactions import HostedUse
from google_interactions_search import google_search, search_suggestions
from google_interactions_testing import Cite, Say
from recorded import Recording

TOOLS = ["google_search", "url_context", "code_execution"]
A, B = "https://a.example", "https://b.example"
VISIT = HostedUse(
    "url_context",
    {"urls": [A, B]},
    [{"url": A, "status": "success"}, {"url": B, "status": "paywall"}],
)
CODE = {"code": "print(1)", "language": "python"}


def declared(model, *tools):
    return json.loads(model.prepare("Hi", tools=tools).body)["tools"]


def use(tool, arguments, result, **more):
    return [
        {"type": f"{tool}_call", "id": "c", "arguments": arguments},
        {"type": f"{tool}_result", "call_id": "c", "result": result, **more},
    ]


def test_declarations(model, genai):
    assert declared(model, *TOOLS) == [{"type": name} for name in TOOLS]
    assert declared(genai, *TOOLS) == [
        {name: {}} for name in ("googleSearch", "urlContext", "codeExecution")
    ]


def test_search_types(model, genai):
    images = google_search(search_types=["image_search"])
    assert declared(model, images) == [{"type": "google_search", "search_types": ["image_search"]}]
    assert declared(genai, images) == [{"googleSearch": {"searchTypes": {"imageSearch": {}}}}]
    with pytest.raises(gi.CapabilityError, match="google_genai"):
        declared(genai, google_search(search_types=["enterprise_web_search"]))
    with pytest.raises(gi.RequestError, match="must be a list"):
        google_search(search_types="image_search")


@pytest.mark.parametrize(
    ("plugin", "tool"), list(zip(["search", "url_context", "code_execution"], TOOLS, strict=True))
)
def test_the_core_knows_no_tool_by_name(gemini, plugin, tool):
    with gi.Client(block=[plugin]) as client, pytest.raises(gi.RequestError, match="No plugin"):
        client.model("m").prepare("Hi", tools=[tool])


def test_a_tool_without_a_plugin_goes_and_comes_back_raw(gemini, model, genai, stream):
    grounding = {"retrievalQueries": ["cafe"]}
    gemini.script(
        Say("Here.", steps=use("retrieval", {"queries": ["cafe"]}, [{"hits": []}])),
        whole(last("Here.", groundingMetadata=grounding)),
    )
    reply = model.generate("Cafe?", tools=[{"type": "retrieval"}], stream=stream)
    assert reply.hosted == [HostedUse("retrieval", {"queries": ["cafe"]}, [{"hits": []}])]
    reply = genai.generate("Cafe?", tools=[{"mcpServers": []}], stream=stream)
    assert reply.hosted == [HostedUse("groundingMetadata", {}, grounding)]
    assert search_suggestions(reply) == ""


def test_suggestions_are_untouched_and_none_is_lost(gemini, model, stream):
    blocks = ["<style>\r\n a>b {}</style>&amp; é ", "<a href='x?a&b'>2</a>\n"]
    searches = [use("google_search", {}, [{"search_suggestions": html}]) for html in blocks]
    failed = use("google_search", {"queries": ["x"]}, None, is_error=True)
    gemini.script(Say("Found.", steps=searches[0] + failed + searches[1] + searches[0]))
    reply = model.generate("Hi", tools=["google_search"], stream=stream)
    assert search_suggestions(reply) == "".join(blocks)
    assert reply.hosted[1] == HostedUse("google_search", {"queries": ["x"]}, [], is_error=True)


def test_a_stream_that_repeats_its_metadata_shows_one_search(gemini, genai):
    found = {"webSearchQueries": ["", "a"], "searchEntryPoint": {"renderedContent": "<p>"}}
    more = {"webSearchQueries": ["a", "b"], "searchEntryPoint": {}}
    gemini.script(events(chunk("x", groundingMetadata=found), last(groundingMetadata=more)))
    assert genai.generate("Hi", stream=True).hosted == [
        HostedUse("google_search", {"queries": ["a", "b"]}, [{"search_suggestions": "<p>"}])
    ]


def test_each_url_has_its_status(gemini, model, genai, stream):
    pages = [(A, "URL_RETRIEVAL_STATUS_SUCCESS"), (B, "URL_RETRIEVAL_STATUS_PAYWALL")]
    camel = [{"retrievedUrl": url, "urlRetrievalStatus": status} for url, status in pages]
    snake = [{"retrieved_url": url, "url_retrieval_status": status} for url, status in pages]
    parts = [
        {"toolCall": {"toolType": "URL_CONTEXT", "args": {"urls": [A, B]}}},
        {"toolResponse": {"toolType": "URL_CONTEXT", "response": {"url_metadata": snake}}},
    ]
    gemini.script(
        Say("Read.", steps=use("url_context", VISIT.arguments, VISIT.result)),
        whole(last("Read.", urlContextMetadata={"urlMetadata": camel})),
        whole(last(*parts, "Read.", urlContextMetadata={"urlMetadata": camel})),
    )
    for each in (model, genai, genai):
        assert each.generate("Read", tools=["url_context"], stream=stream).hosted == [VISIT]


def test_code_comes_with_its_output(gemini, model, genai, stream):
    code = {"executableCode": {"language": "PYTHON", "code": "print(1)"}}
    steps = [
        *use("code_execution", CODE, "Boom", is_error=True),
        *use("code_execution", CODE, [{"type": "text", "text": "1\n"}]),
        use("code_execution", CODE, None)[0],
    ]
    parts = [
        *(code, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "Boom"}}),
        *(code, {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1\n"}}, code),
    ]
    gemini.script(Say(steps=steps, status="incomplete"), Say(steps=parts, status="incomplete"))
    for each in (model, genai):
        assert each.generate("Run", tools=["code_execution"], stream=stream).hosted == [
            HostedUse("code_execution", CODE, "Boom", is_error=True),
            HostedUse("code_execution", CODE, "1\n"),
            HostedUse("code_execution", CODE, None),
        ]


@pytest.mark.parametrize(
    "steps",
    [
        use("google_search", {"queries": "one"}, []),
        use("google_search", {}, [{"search_suggestions": 1}]),
        use("url_context", {"urls": [1]}, []),
        use("url_context", {}, ["page"]),
        use("code_execution", {"code": []}, ""),
        use("code_execution", {}, 1),
    ],
)
def test_a_use_in_a_wrong_shape_raises(gemini, model, steps):
    gemini.script(Say("Hm.", steps=steps))
    with pytest.raises(gi.ProtocolError, match="must be"):
        model.generate("Hi")


def test_recorded_uses_keep_all_that_their_steps_say(recordings, gemini, model):
    seen = set()
    for folder in sorted((recordings / "captures").glob("*/expected.json")):
        recording = Recording(folder.parent)
        steps = recording.json("expected").get("steps", [])
        hosted = [step for step in steps if step["type"].rpartition("_")[0] in TOOLS]
        if hosted:
            gemini.script(recording.response())
            uses = model.generate("Hi", stream=recording.streamed).hosted
            assert [half for each in uses for half in (each.arguments, each.result)] == [
                step.get("arguments") or step["result"] for step in hosted
            ]
            seen.update(each.tool for each in uses)
    assert seen == set(TOOLS)


def test_the_example(gemini, capsys, tmp_path, monkeypatch):
    cite = Cite("Spain", "https://a.example", "a.example")
    gemini.script(Say("Spain won.", searches=["euro winner"], citations=[cite]))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "grounded_answer.py"))
    assert "Spain[1] won.\n\nSources:\n[1] a.example https://a.example" in capsys.readouterr().out
    assert '<span class="chip">euro winner</span>' in (tmp_path / "answer.html").read_text()
