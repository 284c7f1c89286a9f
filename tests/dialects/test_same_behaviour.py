"""The same calling code, on both dialects and in both modes. The emulator checks each replay."""

import asyncio
import base64
import json
from dataclasses import dataclass

import pytest

import google_interactions as gi
from google_interactions import Function, Media, Message, Text, ToolCall, ToolResult
from google_interactions_search import search_suggestions
from google_interactions_testing import Call, Cite, Fail, HangUp, Say

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@dataclass
class Soup:
    name: str
    minutes: int


def weather(city: str) -> dict:
    """Look up today's weather."""
    if city == "Atlantis":
        raise gi.ToolError("No station there")
    return {"sky": f"clear over {city}"}


def in_order(body, *needles):
    positions = [body.index(needle.encode()) for needle in needles]
    return positions == sorted(positions)


def signatures(value):
    if isinstance(value, dict):
        own = [value[key] for key in ("signature", "thoughtSignature") if key in value]
        return own + signatures(list(value.values()))
    return [found for item in value for found in signatures(item)] if type(value) is list else []


def test_text_and_thoughts_are_verbatim(gemini, model):
    gemini.script(Say([" Grüße,\n", "世界 ", "🌍\n"], thoughts=["First.", "Second."]))
    reply = model.generate("Hello", thinking_summaries="auto")
    assert (reply.status, reply.text) == ("completed", " Grüße,\n世界 🌍\n")
    assert reply.thoughts == ["First.", "Second."]
    assert (reply.model, reply.service_tier) == ("gemini-3.6-flash", "standard")


def test_a_stream_shows_each_piece_and_then_the_calls(gemini, client, dialect):
    gemini.script(Say(["a", "b"], thoughts=["Hm."], calls=[Call("weather", {"city": "X"}, "c1")]))
    with client.model("gemini-3.6-flash", dialect=dialect).stream("Hi", tools=[weather]) as stream:
        assert list(stream) == [
            gi.ThoughtDelta("Hm."),
            gi.TextDelta("a"),
            gi.TextDelta("b"),
            ToolCall("c1", "weather", {"city": "X"}),
        ]


def test_every_option_is_accepted(gemini, model):
    gemini.script("Fine.")
    reply = model.generate(
        "Hello",
        system_instruction="Be brief.",
        thinking_level="low",
        thinking_summaries="none",
        max_output_tokens=50,
        stop_sequences=["END"],
        seed=0,
        temperature=0,
        top_p=0.5,
        service_tier="flex",
        safety_settings=[{"type": "harassment", "threshold": "block_only_high"}],
        labels={"team": "a"},
    )
    assert reply.service_tier == "flex"


def test_media_goes_in_order(gemini, model):
    gemini.script("A cat.")
    notes = Media.from_bytes(b"some notes", "text/plain")
    clip = Media.from_uri("https://example.com/clip.mp4")
    model.generate(["Look", Media.from_bytes(PNG, "image/png"), notes, clip])
    sent = ("Look", "image/png", base64.b64encode(PNG).decode(), "some notes", clip.uri)
    assert in_order(gemini.requests[0].body, *sent)


def test_generated_media_comes_back_and_is_replayed(gemini, model, dialect):
    data = base64.b64encode(PNG).decode()
    block = {"type": "image", "mime_type": "image/png", "data": data}
    native = {
        "google_interactions": {"type": "model_output", "content": [block]},
        "google_genai": {"inlineData": {"mimeType": "image/png", "data": data}},
    }
    gemini.script(Say(steps=[native[dialect]]))
    reply = model.generate("Draw")
    assert reply.media == [Media.from_bytes(PNG, "image/png")]
    assert data.encode() in model.prepare("Again", continuation=reply.continuation).body


def test_history_is_replayed_with_its_signatures_and_instruction(gemini, model, dialect):
    gemini.script("One.", "Two.")
    first = model.generate("First", system_instruction="Be brief.")
    model.generate("Second", continuation=first.continuation)
    before, after = (each.json.get("input") or each.json["contents"] for each in gemini.requests)
    assert after[:-1] == before + first.steps
    assert len(signatures(after)) == 1
    assert b"Be brief." in gemini.requests[1].body


def test_calls_are_answered_by_hand_in_any_order(gemini, model):
    calls = [Call("weather", {"city": "Oslo"}), Call("default_api:weather", {"city": "Lima"})]
    gemini.script(Say(calls=calls), "Clear in both.")
    reply = model.generate("Oslo and Lima?", tools=[weather])
    assert reply.status == "requires_action"
    assert [(call.name, call.arguments["city"]) for call in reply.tool_calls] == [
        ("weather", "Oslo"),
        ("weather", "Lima"),
    ]
    results = [Message("tool", ToolResult(c.id, weather(**c.arguments))) for c in reply.tool_calls]
    final = model.generate(results[::-1], continuation=reply.continuation, tools=[weather])
    assert final.text == "Clear in both."


@pytest.mark.parametrize(
    ("content", "options", "sent"),
    [
        ("plain", {}, "plain"),
        ([1, "two"], {}, "two"),
        ({"rain": 7}, {"native": True}, '{"rain":7}'),
        ("broken", {"is_error": True}, "error"),
        (Text("cited", [{"type": "url_citation", "url": "https://a.example"}]), {}, "a.example"),
        (["map", Media.from_bytes(PNG, "image/png")], {}, base64.b64encode(PNG).decode()),
    ],
    ids=["string", "list", "native", "error", "annotated", "image"],
)
def test_every_kind_of_result_reaches_the_model(gemini, model, content, options, sent):
    gemini.script(Call("f", id="c1"), "Thanks.")
    reply = model.generate("Go", tools=[Function("f")])
    model.generate(ToolResult("c1", content, **options), continuation=reply.continuation)
    assert sent.encode() in gemini.requests[1].body


def test_run_spans_its_rounds(gemini, model):
    both = [Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Atlantis"})]
    gemini.script(Say(calls=both, searches=["oslo"]), Call("weather", {"city": "Lima"}), "Done.")
    reply = model.run("Weather?", tools=[weather, "google_search"], tool_choice="required")
    assert reply.text == "Done."
    assert [use.arguments for use in reply.hosted] == [{"queries": ["oslo"]}]
    assert reply.usage.input_tokens == sum(len(each.body) // 4 for each in gemini.requests)
    assert in_order(gemini.requests[2].body, "over Oslo", "No station there", "over Lima")


def test_history_from_another_vendor_is_accepted(gemini, model):
    gemini.script("Clear.")
    history = [
        Message("user", "Oslo and Lima?"),
        Message("assistant", ["Looking.", ToolCall("a", "weather", {"city": "Oslo"})]),
        Message("assistant", ToolCall("b", "weather", {"city": "Lima"})),
        Message("tool", [ToolResult("b", "sun"), ToolResult("a", "snow")]),
    ]
    assert model.generate(history, tools=[weather]).text == "Clear."


@pytest.mark.parametrize("choice", ["none", ["other"]])
def test_a_forbidden_call_raises(gemini, model, choice):
    gemini.script(Call("weather", {"city": "Oslo"}))
    with pytest.raises(gi.ToolChoiceError, match="weather"):
        model.run("Oslo?", tools=[weather, Function("other")], tool_choice=choice)


def test_a_cut_call_is_neither_offered_nor_replayed(gemini, model):
    gemini.script(Say(calls=[Call("weather", {"city": "Os"})], status="incomplete"), "Sorry.")
    reply = model.generate("Oslo?", tools=[weather])
    assert (reply.status, reply.tool_calls) == ("incomplete", [])
    assert model.generate("Go on", continuation=reply.continuation).text == "Sorry."
    assert b"weather" not in gemini.requests[1].body


def test_typed_output_with_tools(gemini, model):
    gemini.script(Call("weather", {"city": "Oslo"}), '{"name": "Pea", "minutes": 40}')
    assert model.run("A soup", tools=[weather], output=Soup).parsed == Soup("Pea", 40)
    assert in_order(gemini.requests[0].body, '"name":{', '"minutes":{')


@pytest.mark.parametrize("say", [Say('{"name": "Pea"}'), Say('{"name": "P', status="incomplete")])
def test_bad_output_raises_with_its_text_and_usage(gemini, model, say):
    gemini.script(say)
    with pytest.raises(gi.OutputError) as caught:
        model.generate("A soup", output=Soup)
    assert caught.value.text == say.text
    assert caught.value.usage.output_tokens > 0


@pytest.mark.parametrize("functions", [[], [weather]], ids=["alone", "beside a function"])
def test_search_gives_its_queries_suggestions_and_citations(gemini, model, functions):
    cites = [
        Cite("東京 is big.", "https://a.example", "A"),
        Cite("🗻 too", "https://b.example", "B"),
    ]
    gemini.script(Say("東京 is big. 🗻 too.", searches=["東京 <size>"], citations=cites))
    reply = model.generate("Tokyo?", tools=["google_search", *functions])
    html = '<span class="chip">東京 &lt;size&gt;</span>'
    assert reply.hosted == [
        gi.HostedUse("google_search", {"queries": ["東京 <size>"]}, [{"search_suggestions": html}])
    ]
    assert search_suggestions(reply) == html
    assert [Cite(reply.text[c.start : c.end], c.url, c.title) for c in reply.citations] == cites


def test_usage_counts_as_it_is_billed(gemini, model, dialect):
    names = {
        "google_interactions": [
            f"total_{name}_tokens" for name in ("input", "output", "thought", "tool_use", "cached")
        ],
        "google_genai": [
            f"{name}TokenCount"
            for name in ("prompt", "candidates", "thoughts", "toolUsePrompt", "cachedContent")
        ],
    }
    raw = dict(zip(names[dialect], (100, 20, 3, 4000, 60), strict=True))
    gemini.script(Say("Hi", usage=raw))
    assert model.generate("Hello").usage == gi.Usage(4100, 23, 3, 4000, 60, raw)


def test_a_long_answer_is_followed_up(gemini, model):
    gemini.script(
        Say("Één, ", status="requires_continuation", citations=[Cite("Één", "https://a.example")]),
        Say("twéé.", citations=[Cite("twéé", "https://b.example")]),
        "Drie.",
    )
    reply = model.generate("Count")
    assert (reply.status, reply.text, len(reply.usage.parts)) == ("completed", "Één, twéé.", 2)
    assert [reply.text[c.start : c.end] for c in reply.citations] == ["Één", "twéé"]
    first, second = (dict(each.json) for each in gemini.requests)
    assert second.pop("continuation_token", None) or second.pop("continuationToken")
    assert second == first
    model.generate("More", continuation=reply.continuation)
    assert in_order(gemini.requests[2].body, "Count", "Één", "twéé", "More")


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, gi.APIError),
        (401, gi.AuthenticationError),
        (429, gi.RateLimitError),
        (503, gi.ServerError),
    ],
)
@pytest.mark.parametrize("midway", [False, True], ids=["at once", "midway"])
def test_errors_have_the_same_classes(gemini, model, stream, status, kind, midway):
    fail = Fail(status, "No.")
    gemini.script(Say("So far", then=fail) if midway else fail)
    with pytest.raises(kind) as caught:
        model.generate("Hello")
    assert (type(caught.value), caught.value.message) == (kind, "No.")
    assert caught.value.partial_text == ("So far" if midway and stream else "")


def test_a_cut_reply_is_retried(gemini, client, dialect, stream):
    gemini.script(Say("Half an", then=HangUp()), "Whole.")
    model = client.with_options(max_retries=1).model("gemini-3.6-flash", dialect=dialect)
    assert model.generate("Hello", stream=stream).text == "Whole."


def test_a_saved_reply_goes_on(gemini, model):
    gemini.script(Say("Wait.", calls=[Call("weather", {"city": "Oslo"})], searches=["x"]), "Snow.")
    reply = model.generate("Oslo?", tools=[weather, "google_search"])
    loaded = gi.loads(gi.dumps(reply))
    assert loaded == reply
    result = ToolResult(loaded.tool_calls[0].id, "snow")
    assert model.generate(result, continuation=loaded.continuation).text == "Snow."
    assert signatures(gemini.requests[1].json) == signatures(reply.steps)


def test_a_chat_shows_both_sides_and_the_sources(gemini, model):
    grounded = Say("Så clear.", searches=["oslo"], citations=[Cite("clear", "https://a.example")])
    gemini.script("Hi.", Call("weather", {"city": "Oslo"}), grounded)
    chat, photo = model.chat(tools=[weather, "google_search"]), Media.from_bytes(PNG, "image/png")
    chat.send(["Hello", photo])
    reply = chat.send("Oslo?")
    messages = chat.messages
    assert [(each.role, each.text) for each in messages] == [
        ("user", "Hello"),
        ("assistant", "Hi."),
        ("user", "Oslo?"),
        ("assistant", "Så clear."),
    ]
    assert messages[0].parts[1] == photo
    assert list(messages[3].citations) == reply.citations != []
    assert search_suggestions(messages[3]) == '<span class="chip">oslo</span>'


def test_agenerate(gemini, model):
    gemini.script("Later.")
    assert asyncio.run(model.agenerate("Hello")).text == "Later."


def test_the_other_dialect_refuses_the_continuation(gemini, client, model, dialect):
    gemini.script("Hi.")
    saved = gi.dumps(model.generate("Hello").continuation)
    (other,) = {"google_interactions", "google_genai"} - {dialect}
    with pytest.raises(gi.RequestError, match=f"from the {dialect} dialect"):
        client.model("gemini-3.6-flash", dialect=other).generate("On", continuation=gi.loads(saved))
    assert len(gemini.requests) == 1


def test_only_the_definition_is_hashed(client, model, dialect, stream):
    other = client.with_options(base_url="https://gateway.example").model("x", dialect=dialect)
    plain = model.prepare("Hello").definition_hash
    assert other.prepare("Bye", system_instruction="Hm", stream=stream).definition_hash == plain
    changes = [{"stream": not stream}, {"seed": 0}, {"tools": [weather]}, {"output": Soup}]
    assert len({plain, *(model.prepare("Hello", **each).definition_hash for each in changes)}) == 5


def test_stateful_fields_are_refused(model):
    assert json.loads(model.prepare("Hello", extra={"store": False}).body)["store"] is False
    with pytest.raises(gi.RequestError, match="store"):
        model.prepare("Hello", extra={"store": True})


def test_an_unknown_dialect_lists_both(client):
    with pytest.raises(gi.RequestError, match="google_genai, google_interactions"):
        client.model("gemini-3.6-flash", dialect="genai")
