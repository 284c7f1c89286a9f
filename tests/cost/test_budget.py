import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from google_interactions import (
    APIError,
    BudgetError,
    Client,
    Function,
    Metered,
    RequestError,
    StoreError,
    Usage,
)
from google_interactions_cost import Budget, PlannedRequest, price
from google_interactions_testing import Call, Fail, Say
from services import free_port

FLASH = "gemini-3.6-flash"
RATES = {FLASH: (1, 10)}  # Dollars for a million tokens, whatever the list says.
DIME = {"total_input_tokens": 10_000, "total_output_tokens": 9000}


@pytest.fixture(autouse=True)
def each_reply_costs_a_dime(gemini):
    gemini.default = Say("Yes.", usage=DIME)


@pytest.fixture(params=["memory", "redis"])
def new_budget(request):
    storage = None if request.param == "memory" else request.getfixturevalue("redis_url")
    shared = {"storage": storage, "name": uuid.uuid4().hex, "rates": RATES}
    return lambda *arguments, **options: Budget(*arguments, **shared | options)


def model_with(budget, name=FLASH, **options):
    return Client(plugins=[budget], **{"max_retries": 0} | options).model(name)


def test_nothing_is_sent_once_the_money_is_spent(gemini, new_budget, stream):
    budget = new_budget(0.25)
    model = model_with(budget)
    for _ in range(3):
        model.generate("Hello", stream=stream)
    with pytest.raises(BudgetError, match=r"\$0.25 .* \$0.3 is spent") as caught:
        model.generate("Hello", stream=stream)
    assert caught.value.affects_all_requests
    assert (len(gemini.requests), budget.spent(), budget.remaining()) == (3, Decimal("0.3"), 0)


def test_threads_pass_the_limit_by_one_attempt_at_most(gemini, new_budget):
    gemini.default = Say("Yes.", usage=DIME, delay=0.05)
    budget = new_budget(0.95)
    model = model_with(budget)
    with ThreadPoolExecutor(24) as pool:
        calls = [pool.submit(model.generate, "Hello") for _ in range(24)]
    assert sum(isinstance(call.exception(), BudgetError) for call in calls) == 14
    assert budget.spent() == 1


def test_one_cheap_call_does_not_let_a_crowd_past_the_limit(gemini, new_budget):
    gemini.script("Cheap.")
    gemini.default = Say("Yes.", usage=DIME, delay=0.05)
    budget = new_budget(0.05)
    model = model_with(budget)
    model.generate("Hello")
    with ThreadPoolExecutor(12) as pool:
        for _ in range(12):
            pool.submit(model.generate, "Hello")
    assert len(gemini.requests) == 2


def test_max_output_tokens_must_fit_beforehand(gemini, new_budget):
    model = model_with(new_budget(0.05))
    with pytest.raises(BudgetError):
        model.generate("Hello", max_output_tokens=9000)
    assert not gemini.requests


def test_a_reservation_lasts_until_its_stream_is_closed_which_is_charged(gemini, new_budget):
    gemini.script(Say("word " * 50, pace=5))
    budget = new_budget(0.2, wait=0)
    model = model_with(budget)
    with model.stream("Hello") as stream:
        next(stream)
        with pytest.raises(BudgetError, match="in flight"):
            model.generate("Hello")
    assert 0 < budget.spent() < 0.01
    assert model.generate("Hello").text == "Yes."


def test_a_refusal_is_free_and_each_round_of_a_run_counts(gemini, new_budget):
    gemini.script(Fail(400), Say(calls=[Call("look")], usage=DIME))
    budget = new_budget(5)
    model = model_with(budget)
    with pytest.raises(APIError):
        model.generate("Hello")
    model.run("Go", tools=[Function("look", handler=lambda: "seen")])
    assert budget.spent() == Decimal("0.2")


@pytest.mark.parametrize(
    ("key", "context"),
    [
        ("user", lambda user: {"user": user}),
        ("user", lambda user: SimpleNamespace(user=user)),
        (lambda context: context[0], lambda user: [user]),
    ],
)
def test_each_key_has_its_budget_and_calls_without_one_share_another(new_budget, key, context):
    budget = new_budget(0.1, key=key)
    model = model_with(budget)
    for each in (context(7), context("b"), None):
        model.generate("Hello", context=each)
        with pytest.raises(BudgetError) as caught:
            model.generate("Hello", context=each)
        assert not caught.value.affects_all_requests
    assert [budget.spent(each) * 10 for each in (7, "b", None, "c")] == [1, 1, 1, 0]
    with pytest.raises(RequestError, match="not a object"):
        model.generate("Hello", context=context(object()))


@pytest.mark.parametrize("per", ["minute", "hour", "day", "week", "month", 60, timedelta(hours=6)])
def test_a_budget_starts_again_with_its_period(new_budget, monkeypatch, per):
    monday = datetime(2120, 1, 1, tzinfo=UTC).timestamp()
    monkeypatch.setattr(time, "time", lambda: monday - 1)
    budget = new_budget(0.1, per)
    model = model_with(budget)
    model.generate("Hello")
    with pytest.raises(BudgetError):
        model.generate("Hello")
    monkeypatch.setattr(time, "time", lambda: monday)
    assert budget.spent() == 0
    assert model.generate("Hello").text == "Yes."


def test_it_can_start_from_an_amount_already_spent(new_budget):
    budget = new_budget(1)
    budget.add(Decimal("0.95"))
    model = model_with(budget)
    model.generate("Hello")
    with pytest.raises(BudgetError, match=r"1\.05 is spent"):
        model.generate("Hello")


def test_it_counts_list_prices(gemini):
    gemini.script(Say("Yes.", usage=DIME, searches=["a"]))
    budget = Budget(1)
    assert price(model_with(budget).generate("Hello", service_tier="flex")) == budget.spent() > 0


def test_a_model_without_a_price_is_refused(gemini):
    with pytest.raises(BudgetError, match=r"No price .* rates="):
        model_with(Budget(1), "gemini-of-tomorrow").generate("Hello")
    assert not gemini.requests


def test_a_reply_without_a_price_is_not_free(gemini):
    gemini.script(Say("Yes.", usage=DIME | {"total_cached_tokens": 99_000}))
    budget = Budget(1)
    model = model_with(budget)
    assert price(model.generate("Hello")) is None
    assert budget.spent() == price(model.generate("Hello"))


def test_a_metered_request_counts_though_it_has_no_reply(gemini):
    gemini.route("POST", "/vectors", lambda request: {"tokens": 1_000_000})
    budget = Budget(1, key="user")
    usage = Metered(
        "gemini-embedding-001", lambda response: Usage(response.json()["tokens"], 0), {"user": "a"}
    )
    Client(plugins=[budget]).request("POST", "vectors", json={}, metered=usage)
    assert budget.spent("a") == Decimal("0.15")


def test_what_a_dead_process_reserved_counts_as_spent(gemini, redis_url, monkeypatch):
    gemini.script(Say("One two", pace=5))
    name = uuid.uuid4().hex
    program = (
        "import os, sys, google_interactions as g, google_interactions_cost as c;"
        f"budget = c.Budget(1, storage=sys.argv[1], name={name!r}, rates={RATES});"
        f"model = g.Client(plugins=[budget], timeout=600).model({FLASH!r});"
        "stream = model.stream('Hello', max_output_tokens=1000); next(stream); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program, redis_url], check=True)
    budget, later = Budget(1, storage=redis_url, name=name), time.time() + 601
    assert budget.spent() == 0
    monkeypatch.setattr(time, "time", lambda: later)
    assert 0.01 < budget.spent() < 0.011


def test_without_its_redis_nothing_is_sent_and_the_password_is_not_shown(gemini):
    model = model_with(Budget(1, storage=f"redis://:hunter2@127.0.0.1:{free_port()}"))
    with pytest.raises(StoreError, match="budget") as caught:
        model.generate("Hello")
    assert "hunter2" not in str(caught.value)
    assert not gemini.requests


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"dollars": -1}, "dollars"),
        ({"dollars": float("nan")}, "dollars"),
        ({"dollars": True}, "dollars"),
        ({"per": "year"}, "per"),
        ({"per": 0}, "per"),
        ({"key": 5}, "key"),
        ({"storage": "sqlite:///budget.db"}, "redis://"),
        ({"rates": {"m": 3}}, "pair"),
        ({"wait": -1}, "wait"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, cause):
    with pytest.raises(RequestError, match=cause):
        Budget(**{"dollars": 1} | settings)


def test_money_can_be_reserved_for_a_request_that_is_sent_elsewhere():
    budget = Budget("0.15", rates=RATES)
    dime = PlannedRequest(model=FLASH, service_tier=None, input_tokens=0, max_output_tokens=10_000)
    reservation = budget.try_reserve(dime, seconds=600)
    assert budget.try_reserve(dime, seconds=600) is None
    budget.settle(reservation, Decimal("0.08"), estimated=False)
    assert budget.spent() == Decimal("0.08")
    with pytest.raises(BudgetError, match="needs \\$0.1"):
        budget.try_reserve(dime, seconds=600)


def test_money_that_is_only_reserved_is_a_passing_refusal(gemini):
    gemini.script(Say("One two", pace=5))
    model = Client(plugins=[Budget(0.01, wait=0)]).model("gemini-3.6-flash")
    with model.stream("Hello") as stream:
        next(stream.iter_text())
        with pytest.raises(BudgetError, match="in flight") as caught:
            model.generate("Hello")
    assert not caught.value.affects_all_requests
