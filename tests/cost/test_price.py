"""The expected figures are worked out from Google's list prices on the day of `AT`."""

import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from google_interactions import Charge, Function, HostedUse, PluginError, Usage, dumps, loads
from google_interactions_cost import is_priced, price
from google_interactions_testing import Call, Say
from recorded import Recording

AT = datetime(2027, 1, 2, tzinfo=UTC)
FLASH = "gemini-3.6-flash"  # A million tokens: $1.50 in, $0.15 cached, $7.50 out.


def counters(input=1000, output=0, **others):
    return {"total_input_tokens": input, "total_output_tokens": output, **others}


@pytest.fixture
def cost(gemini, client):
    def cost(usage, name=FLASH, options=None, at=AT, **say):
        gemini.script(Say("Yes.", usage=usage, **say))
        return price(client.model(name, **options or {}).generate("Hello"), at=at)

    return cost


def test_thoughts_are_output_tool_use_is_input_and_cached_tokens_are_cheaper(cost):
    usage = counters(
        1000, 100, total_thought_tokens=300, total_tool_use_tokens=200, total_cached_tokens=600
    )
    assert cost(usage) == Decimal(600 * 150 + 600 * 15 + 400 * 750) / 10**8


def test_generate_content_is_counted_alike_and_tokens_that_search_adds_are_free(cost):
    usage = {
        "promptTokenCount": 1000,
        "candidatesTokenCount": 100,
        "thoughtsTokenCount": 300,
        "toolUsePromptTokenCount": 200,
        "cachedContentTokenCount": 600,
    }
    found = cost(usage, options={"dialect": "google_genai"}, searches=["a", "b"])
    assert found == Decimal(400 * 150 + 600 * 15 + 400 * 750) / 10**8 + Decimal("0.028")


def test_each_search_query_is_billed_and_the_services_count_wins(cost):
    assert cost(counters(), searches=["a", "b", ""]) == Decimal("0.0295")
    counted = counters(grounding_tool_count=[{"type": "google_search", "count": 3}])
    assert cost(counted, searches=["a"]) == Decimal("0.0435")


def test_gemini_2_pays_for_search_once_a_request(cost):
    assert cost(counters(), "gemini-2.5-flash-lite", searches=["a", "b"]) == Decimal("0.0351")


@pytest.mark.parametrize(
    ("dialect", "usage"),
    [
        (
            "google_interactions",
            counters(input_tokens_by_modality=[{"modality": "audio", "tokens": 400}]),
        ),
        (
            "google_genai",
            {
                "promptTokenCount": 1000,
                "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 400}],
            },
        ),
    ],
)
def test_audio_has_its_own_rate(cost, dialect, usage):
    assert cost(usage, "gemini-3-flash-preview", {"dialect": dialect}) == Decimal("0.0007")


def test_new_audio_after_cached_text_has_a_price(cost):
    usage = counters(
        input_tokens_by_modality=[{"modality": "audio", "tokens": 400}],
        total_cached_tokens=500,
        cached_tokens_by_modality=[{"modality": "text", "tokens": 500}],
    )
    assert cost(usage, "gemini-3-flash-preview") == Decimal(400 * 100 + 500 * 5 + 100 * 50) / 10**8


def test_a_generated_image_has_its_own_rate_or_no_price(cost):
    usage = counters(1000, 1000, output_tokens_by_modality=[{"modality": "image", "tokens": 1000}])
    assert cost(usage, "gemini-3-pro-image") == Decimal("0.122")
    assert cost(usage) is None


def test_the_rounds_of_a_run_are_priced_one_by_one_and_after_saving(gemini, client, cost):
    pro = "gemini-3.1-pro-preview"  # $2 a million, or $4 in a request of over 200,000.
    gemini.script(
        Say(calls=[Call("look")], usage=counters(150_000)), Say("Done.", usage=counters(150_000))
    )
    reply = client.model(pro).run("Go", tools=[Function("look", handler=lambda: "seen")])
    assert price(reply, at=AT) == price(loads(dumps(reply)), at=AT) == Decimal("0.6")
    assert cost(counters(300_000), pro) == Decimal("1.2")


def test_the_date_chooses_the_rates(cost):
    assert cost(counters(), at=datetime(2026, 12, 1, tzinfo=UTC)) == Decimal("0.00075")


def test_flex_halves_the_tokens_but_not_the_search_fee(cost):
    flex = {"service_tier": "flex"}
    assert cost(counters(1000, 100), options=flex) == Decimal("0.001125")
    assert cost(counters(1000, 100), options=flex, searches=["a"]) == Decimal("0.015125")


def test_added_tokens_are_billed_if_another_tool_ran_beside_search():
    usage = Usage(input_tokens=1200, output_tokens=0, tool_use_tokens=200)
    search = HostedUse(tool="google_search", arguments={"queries": ["a"]}, result=None)
    page = HostedUse(tool="url_context", arguments={}, result=None)
    assert price(Charge(FLASH, usage, hosted=[search]), at=AT) == Decimal("0.0155")
    assert price(Charge(FLASH, usage, hosted=[search, page]), at=AT) == Decimal("0.0158")


def test_a_charge_for_an_attempt_that_was_refused_is_zero():
    assert price(Charge("gemini-of-tomorrow")) == 0


def test_a_tier_has_its_own_rates_or_no_price(cost):
    assert cost(counters(), "gemini-4-neon") == Decimal("0.003")
    assert cost(counters(), "gemini-4-neon", {"service_tier": "flex"}) == Decimal("0.0015")
    assert cost(counters(), "gemini-4-neon", {"service_tier": "novel"}) is None
    assert is_priced("gemini-4-neon", "priority")
    assert not is_priced("gemini-4-neon", "novel")


@pytest.mark.parametrize(
    "usage",
    [
        {},
        {"total_output_tokens": 5},
        counters(total_cached_tokens=2000),
        counters(grounding_tool_count=[{"type": "google_maps", "count": 1}]),
    ],
    ids=["no usage", "no input count", "contradictory", "maps"],
)
def test_what_cannot_be_counted_has_no_price(cost, usage):
    assert cost(usage) is None


@pytest.mark.parametrize("name", ["gemini-of-tomorrow", "gemma-3-4b"])
def test_a_model_without_rates_is_unknown_rather_than_free(cost, name):
    assert not is_priced(name)
    assert cost(counters(), name) is None


def test_search_without_a_rate_makes_the_whole_price_unknown(cost):
    assert is_priced("models/gemini-1.5-flash")
    assert cost(counters(), "gemini-1.5-flash", searches=["a"]) is None


def test_a_recorded_stream_without_a_search_counter_is_billed_for_its_queries(
    gemini, model, recordings
):
    gemini.script(Recording(recordings / "captures" / "vercel-google-search-stream").response())
    reply = model.generate("News?", stream=True)
    assert reply.model == "gemini-2.5-flash"
    prompt_tokens = reply.usage.input_tokens - reply.usage.tool_use_tokens  # Search adds for free.
    tokens = Decimal(prompt_tokens * 30 + reply.usage.output_tokens * 250) / 10**8
    assert price(reply, at=AT) == tokens + Decimal("0.035")


def test_without_the_library_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices.data_snapshot", None)
    with pytest.raises(PluginError, match=r"\[cost\]"):
        is_priced(FLASH)
