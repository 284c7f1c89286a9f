"""The bundled plugins beside each other, and beside a guardrail."""

import itertools
import re

import flask
import pytest

from google_interactions import (
    BudgetError,
    Function,
    Media,
    RequestError,
    TextDelta,
    dumps,
    hookimpl,
    loads,
)
from google_interactions_cache import Cache
from google_interactions_cost import Budget, price
from google_interactions_fallback import Fallback
from google_interactions_files import Uploads
from google_interactions_flask import stream_response
from google_interactions_ratelimit import RateLimit
from google_interactions_testing import Call, Fail, Say

LITE = "gemini-3.5-flash-lite"
LOOK = Function("look", handler=lambda: "seen")


class MaskDigits:
    @hookimpl
    def wrap_request(self, request, send):
        answer, pieces = send(request), []
        for delta in answer:
            if isinstance(delta, TextDelta):
                pieces.append(re.sub(r"\d", "#", delta.text))
                yield TextDelta(pieces[-1])
        return answer.reply().with_text("".join(pieces))


class TenantPrompt:
    @hookimpl
    def wrap_request(self, request, send):
        return send(request.replace(system_instruction=f"You serve {request.context['tenant']}."))


@pytest.mark.parametrize("mode", ["run", "send", "start", "web"])
def test_all_of_them_in_one_client(gemini, model_with, charges, tmp_path, mode):
    budget, limit = Budget(5, per="day", key="tenant"), RateLimit(100, key="tenant")
    cache = Cache(tmp_path / "cache", key="tenant")
    model = model_with(MaskDigits(), Fallback(LITE), cache, budget, limit, Uploads(over=10))
    prompt = ["Look", Media.from_bytes(b"\x89PNG" + bytes(100), "image/png")]
    options, ids = {"tools": [LOOK], "context": {"tenant": "a"}}, itertools.count()

    def ask():
        if mode == "run":
            return model.run(prompt, **options).text
        chat = model.chat(storage=f"sqlite:///{tmp_path}/chats.db", id=str(next(ids)), **options)
        if mode == "send":
            return chat.send(prompt).text
        if mode == "start":
            return "".join(chat.start(prompt).iter_text())
        app = flask.Flask(__name__)
        app.get("/")(lambda: stream_response(chat.stream(prompt)))
        return app.test_client().get("/").text

    thinking = Say(thoughts=["The code 4711"], calls=[Call("look")])
    gemini.script(thinking, Fail(503), Say(["Code 4711."]))
    for shown in (ask(), ask()):
        assert "Code ####." in shown
        assert "ode 4711" not in shown
    assert len(charges) == 3
    assert budget.spent("a") == pytest.approx(sum(map(price, charges)))
    assert budget.spent("a") > budget.spent("b") == 0
    assert not any(b"ode 4711" in each.read_bytes() for each in tmp_path.rglob("*.*"))


def test_a_runs_price_takes_each_round_at_its_own_model(gemini, model_with, charges):
    gemini.script(Call("look"), Fail(503), "Seen.")
    reply = model_with(Fallback(LITE)).run("Look", tools=[LOOK])
    assert price(reply) == price(loads(dumps(reply))) == sum(map(price, charges))


def test_a_reasks_price_takes_each_try_at_its_own_model(gemini, model_with, charges):
    gemini.script("No JSON", Fail(503), "[1]")
    reply = model_with(Fallback(LITE)).generate("One?", output=list[int], reasks=1)
    assert price(reply) == sum(map(price, charges))


def test_a_runs_price_leaves_out_the_searches_of_cached_rounds(
    gemini, model_with, charges, tmp_path
):
    results = iter(["first", "second"])
    tools = ["google_search", Function("look", handler=lambda: next(results))]
    gemini.script(Say(searches=["a", "b"], calls=[Call("look")]), "One.", "Two.")
    model = model_with(Cache(tmp_path))
    assert price(model.run("Look", tools=tools)) == sum(map(price, charges))
    reply = model.run("Look", tools=tools)
    assert reply.hosted
    assert price(reply) == price(loads(dumps(reply))) == price(charges[2])


@pytest.mark.parametrize("order", [list, reversed])
def test_a_tenant_without_money_uses_none_of_a_shared_rate_limit(gemini, model_with, order):
    budget = Budget(1, key="tenant")
    budget.add(1, "a")
    model = model_with(*order([budget, RateLimit(1)]), timeout=5)
    with pytest.raises(BudgetError):
        model.generate("Hello", context={"tenant": "a"})
    gemini.script("Yes.")
    assert model.generate("Hello", context={"tenant": "b"}).text == "Yes."


@pytest.mark.parametrize("shared", [False, True])
def test_a_new_guardrail_is_not_skipped_by_older_entries(gemini, model_with, tmp_path, shared):
    gemini.default = "Code 4711."
    model_with(Cache(tmp_path, shared=shared)).generate("Code?")
    guarded = model_with(MaskDigits(), Cache(tmp_path, shared=shared))
    assert [guarded.generate("Code?").text for _ in "12"] == ["Code ####."] * 2
    assert len(gemini.requests) == 2


def test_a_cache_keeps_apart_the_contexts_that_an_inner_plugin_may_read(
    gemini, model_with, tmp_path
):
    def texts(**settings):
        model = model_with(TenantPrompt(), Cache(tmp_path, **settings))
        return [model.generate("Who?", context={"tenant": each}).text for each in "abab"]

    gemini.script("For a.", "For b.")
    assert texts() == texts(offline=True) == ["For a.", "For b."] * 2
    with pytest.raises(RequestError, match="key="):
        model_with(TenantPrompt(), Cache(tmp_path)).generate("Who?", context={"tenant": object()})


def test_a_misspelt_cache_key_does_not_join_the_tenants(gemini, model_with, tmp_path):
    gemini.script("For a.", "For b.")
    model = model_with(TenantPrompt(), Cache(tmp_path, key="tennant"))
    texts = [model.generate("Who?", context={"tenant": each}).text for each in "ab"]
    assert texts == ["For a.", "For b."]


def test_the_bundled_plugins_do_not_split_a_cache(gemini, model_with, tmp_path):
    gemini.script("Once.")
    model_with(Fallback(LITE), Cache(tmp_path), Uploads()).generate("Hi", context=object())
    assert model_with(Cache(tmp_path)).generate("Hi").text == "Once."
