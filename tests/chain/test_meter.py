import asyncio
import gc
import json
import threading

import pytest

from google_interactions import (
    APIError,
    Deadline,
    Function,
    OutputError,
    TextDelta,
    TransportError,
    Usage,
    hookimpl,
)
from google_interactions_cost import price
from google_interactions_testing import Call, Fail, HangUp, Raw, Say
from services import free_port

PIECES = ["four"] * 200  # A token each.

UNTIERED = {
    "google_interactions": {"status": "completed", "steps": []},
    "google_genai": {"candidates": [{"finishReason": "STOP"}]},
}


def test_every_attempt_has_one_charge_and_they_add_up(gemini, model_with, call, charges):
    gemini.script(
        Fail(503, retry_after=0), Say("Part one.", status="requires_continuation"), "Two."
    )
    reply = call(model_with(max_retries=1))
    assert [charge.usage is not None for charge in charges] == [False, True, True]
    assert Usage.sum(charge.usage for charge in charges) == reply.usage
    assert not any(charge.estimated for charge in charges)
    assert sum(map(price, charges)) == price(reply)


def test_each_round_of_a_chats_turn_is_charged(gemini, model_with, charges):
    gemini.script(Call("look"), Say("Seen.", searches=["cats"]))
    chat = model_with().chat(tools=[Function("look", handler=lambda: "seen")])
    chat.send("Look")
    [turn] = chat.turns()
    assert len(charges) == 2
    assert list(map(price, turn.charges)) == list(map(price, charges))
    assert chat.usage.total_tokens == sum(charge.usage.total_tokens for charge in charges)


@pytest.mark.parametrize("how", ["close", "drop", "aclose", "run", "chat", "chat.stop"])
def test_a_stop_at_199_of_200_pieces_is_charged(gemini, model_with, charges, how):
    released, finished, sent = threading.Event(), threading.Event(), iter(range(1, 201))

    class Finished:
        @hookimpl(trylast=True)
        def exchange_finished(self):
            finished.set()

    gemini.script(Say(PIECES, pace=lambda: next(sent) == 199 and released.wait(60)))
    model = model_with(Finished())
    chat = model.chat()
    start = {"run": model.run_stream, "chat": chat.stream, "chat.stop": chat.start}
    stream, text = start.get(how, model.stream)("Count"), ""
    while len(text) < 199 * 4:
        text += event.text if isinstance(event := next(stream), TextDelta) else ""
    if how == "drop":
        del stream
        gc.collect()
    elif how == "aclose":
        asyncio.run(stream.aclose())
    else:
        chat.stop() if how == "chat.stop" else stream.close()
    assert finished.wait(60)
    released.set()
    [charge] = charges
    assert charge.estimated
    assert charge.usage.output_tokens == 199
    assert price(charge) > 0


def test_a_cut_stream_is_charged_an_estimate(gemini, model_with, call, charges):
    gemini.script(Say(PIECES, then=HangUp()))
    with pytest.raises(TransportError):
        call(model_with(), "word " * 400, stream=True)
    [charge] = charges
    assert (charge.estimated, charge.usage.output_tokens) == (True, 200)
    assert 500 <= charge.usage.input_tokens < 600


def test_a_refused_or_unsent_attempt_is_free(gemini, model_with, charges):
    gemini.script(Fail(400))
    with pytest.raises(APIError):
        model_with().generate("Hello")
    with pytest.raises(TransportError):
        model_with(base_url=f"http://127.0.0.1:{free_port()}").generate("Hello")
    assert [charge.usage for charge in charges] == [None, None]


def test_a_rejected_reply_is_charged_in_full(gemini, model_with, call, charges):
    gemini.script("Not JSON")
    with pytest.raises(OutputError) as caught:
        call(model_with(), output=list[int])
    assert [(charge.usage, charge.estimated) for charge in charges] == [(caught.value.usage, False)]


def test_retries_after_a_shared_retry_after_spread_out(gemini, model_with, monkeypatch):
    waits = []
    monkeypatch.setattr(Deadline, "sleep", lambda self, seconds: waits.append(seconds))
    gemini.script(*[Fail(429, retry_after=10), "Yes."] * 40)
    model = model_with(max_retries=1)
    for _ in range(40):
        model.generate("Hello")
    assert 10 <= min(waits) < 15 < max(waits) <= 20


def test_a_stream_that_is_closed_after_its_searches_is_charged_for_them(
    gemini, model_with, dialect, charges
):
    steps = {
        "google_interactions": [
            {"type": "google_search_call", "id": "1", "arguments": {"queries": ["a", "b"]}},
            {"type": "google_search_result", "call_id": "1", "result": []},
        ],
        "google_genai": [
            {"toolCall": {"toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["a", "b"]}}},
            {"toolResponse": {"toolType": "GOOGLE_SEARCH_WEB", "response": {}}},
        ],
    }
    gemini.script(Say("One two", steps=steps[dialect], thoughts=["Hm. " * 500], pace=5))
    with model_with().stream("Hello", tools=["google_search"]) as stream:
        next(stream.iter_text())
    assert [use.arguments["queries"] for use in charges[0].hosted] == [["a", "b"]]
    assert charges[0].usage.output_tokens >= 500


def test_a_reply_that_names_no_tier_has_the_tier_that_was_asked_for(
    gemini, model_with, dialect, charges
):
    gemini.script(Raw(json.dumps(UNTIERED[dialect]).encode()))
    reply = model_with().generate("Hi", service_tier="flex", stream=False)
    assert reply.service_tier == charges[0].service_tier == "flex"


@pytest.mark.parametrize("dialect", ["google_genai"])
@pytest.mark.parametrize(
    ("traffic", "tier"), [("ON_DEMAND", "standard"), ("ON_DEMAND_FLEX", "flex")]
)
def test_vertex_names_the_tier_as_a_type_of_traffic(gemini, model_with, dialect, traffic, tier):
    usage = {"promptTokenCount": 5, "totalTokenCount": 5, "trafficType": traffic}
    gemini.script(Raw(json.dumps(UNTIERED[dialect] | {"usageMetadata": usage}).encode()))
    assert model_with().generate("Hi", service_tier="priority", stream=False).service_tier == tier
