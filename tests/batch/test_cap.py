"""The spending cap, which reads the meter and is checked before every attempt."""

import threading
from decimal import Decimal

import pytest

from batches import PART, USAGE, echo, lines, numbered, prompt_of, wait_until
from google_interactions import Client, Function, RequestError, StoreError, hookimpl
from google_interactions_batch import Batch, read_results
from google_interactions_testing import Call, Fail, HangUp, Raw, Say

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
LOOK = Function("look", handler=lambda: "a view")
CALL = Say(calls=[Call("look")], usage=USAGE)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_long_rows_after_a_cheap_one_cannot_run_past_the_cap(
    model, gemini, out, row_price, concurrency
):
    gemini.script(Say("cheap", usage={"total_input_tokens": 1, "total_output_tokens": 1}))
    gemini.default = lambda request: Say(calls=[Call("look")], usage=USAGE)
    cap = 12 * row_price
    summary = Batch(model, tools=[LOOK]).run(
        numbered(40), out, concurrency=concurrency, max_cost=cap
    )
    assert "spending cap" in summary.stopped
    assert summary.cost == pytest.approx(
        (len(gemini.requests) - 1) * row_price, abs=Decimal("0.0001")
    )
    assert summary.cost <= cap + concurrency * row_price


def test_with_a_token_limit_even_the_requests_in_flight_fit(model, gemini, out, row_price):
    usage = {"total_input_tokens": 10, "total_output_tokens": 1000}
    gemini.script(Say("cheap", usage={"total_input_tokens": 1, "total_output_tokens": 1}))
    gemini.default = lambda request: Say(calls=[Call("look")], usage=usage)
    batch = Batch(model, tools=[LOOK], max_output_tokens=1000)
    summary = batch.run(numbered(40), out, max_cost=5 * row_price)
    assert 3 * row_price < summary.cost <= 5 * row_price


def test_the_parts_of_a_long_answer_count_though_a_later_part_fails(batch, gemini, out, row_price):
    gemini.script(PART, PART, Fail(400))
    summary = batch.run(numbered(1), out)
    assert (summary.failed, summary.cost, summary.output_tokens) == (1, 2 * row_price, 2000)
    assert Decimal(lines(out / "failures.jsonl")[0]["cost"]) == summary.cost


def test_each_round_counts_once_when_typed_output_fails(model, gemini, out, row_price):
    gemini.script(CALL, CALL, Say("not JSON", usage=USAGE))
    summary = Batch(model, tools=[LOOK], output=SCHEMA).run(numbered(1), out)
    assert (summary.failed, summary.cost) == (1, 3 * row_price)


def test_a_retried_attempt_counts(gemini, out, row_price):
    gemini.script(Say("Half", then=HangUp()), Fail(503, retry_after=0), echo)
    batch = Batch(Client(max_retries=2).model("gemini-3.6-flash"), stream=True)
    summary = batch.run(numbered(1), out)
    assert (summary.cost, summary.lost_requests, summary.lost_cost) == (row_price, 1, row_price)
    assert next(read_results(out))["lost_requests"] == 1


def test_an_attempt_that_a_plugin_held_back_is_not_lost(gemini, out):
    class Limiter:
        @hookimpl
        def exchange_starting(self, deadline):
            deadline.sleep(10**6)

    batch = Batch(Client(plugins=[Limiter()]).model("gemini-3.6-flash"))
    summary = batch.run(numbered(12), out, max_cost=1)
    assert (summary.failed, summary.lost_requests, summary.stopped) == (12, 0, None)
    assert not gemini.requests and lines(out / "requests.jsonl") == []


def test_the_rounds_of_a_row_that_was_in_flight_at_a_kill_count(
    model, gemini, out, row_price, tmp_path
):
    release, copy = threading.Event(), tmp_path / "killed"
    gemini.script(CALL, CALL, lambda request: release.wait(60) and echo(request))

    def copy_what_a_kill_would_leave(summary):
        if not release.is_set():
            wait_until(lambda: len(gemini.requests) == 3)
            copy.mkdir()
            for path in out.glob("*.json*"):
                (copy / path.name).write_bytes(path.read_bytes())
            release.set()

    batch = Batch(model, tools=[LOOK])
    batch.run(numbered(1), out, on_progress=copy_what_a_kill_would_leave)
    summary = batch.run(numbered(1), copy, max_cost=3 * row_price)
    assert (summary.cost, summary.lost_requests, summary.completed) == (2 * row_price, 1, 0)
    assert len(gemini.requests) == 3


def test_flex_works_under_a_cap_at_half_the_price(model, gemini, out, row_price):
    gemini.default = echo
    summary = Batch(model, service_tier="flex").run(numbered(9), out, max_cost=2 * row_price)
    assert (summary.completed, summary.cost) == (4, 2 * row_price)


def test_two_batches_on_one_model_keep_their_own_accounts(batch, model, gemini, out, row_price):
    def answer(request):
        if prompt_of(request) == "q0":
            assert batch.run([{"prompt": "inner"}], out / "inner").cost == row_price
        return echo(request)

    gemini.default = answer
    assert batch.run(numbered(1), out).cost == row_price


def test_the_cap_holds_across_threads_and_runs(batch, gemini, out, row_price):
    for rows_worth, completed in [("5.5", 5), ("5.5", 5), ("12", 12)]:
        cap = row_price * Decimal(rows_worth)
        summary = batch.run(numbered(40), out, concurrency=16, max_cost=cap)
        assert "spending cap" in summary.stopped
        assert (len(gemini.requests), summary.cost) == (completed, completed * row_price)
    assert batch.run(numbered(40), out, max_cost=40 * row_price).ok


def test_failed_rows_count_against_the_cap(batch, model, gemini, out, row_price):
    for _ in range(2):
        summary = Batch(model, output=SCHEMA).run(numbered(9), out, max_cost=3 * row_price)
        assert (summary.failed, summary.cost, len(gemini.requests)) == (3, 3 * row_price, 3)


@pytest.mark.parametrize(
    ("action", "lost"),
    [
        (HangUp(), 1),
        (Raw(b"{}"), 1),
        (Say("Half", then=Fail(500)), 1),
        (Fail(400), 0),
        (Fail(503), 0),
    ],
)
def test_a_request_that_may_be_billed_counts_against_the_cap(
    model, gemini, out, row_price, action, lost
):
    gemini.script(echo, action).default = echo
    for _ in range(2):
        summary = Batch(model, stream=True).run(numbered(9), out, max_cost=4 * row_price)
        assert (summary.completed, summary.lost_requests) == (4 - lost, lost)
        assert summary.cost == summary.completed * row_price


def test_an_outage_stops_a_capped_run_but_not_the_next(batch, gemini, out):
    gemini.default = HangUp()
    summary = batch.run(numbered(30), out, max_cost=100)
    assert "no reply to price" in summary.stopped and len(gemini.requests) == 10
    gemini.script(*[HangUp()] * 10).default = echo
    summary = batch.run(numbered(30), out, max_cost=100)
    assert (summary.stopped, summary.completed, summary.lost_requests) == (None, 20, 20)


def test_an_unknown_price_is_never_taken_for_zero(batch, client, gemini, out):
    unpriced = Batch(client.model("a-new-model"))
    with pytest.raises(RequestError, match="price of a-new-model is unknown"):
        unpriced.run(numbered(2), out, max_cost=1)
    assert not gemini.requests
    assert unpriced.run(numbered(2), out).cost is None


def test_a_reply_without_a_price_ends_a_capped_run(batch, gemini, out):
    gemini.script(Say("a", usage={}))
    assert "price is unknown" in batch.run(numbered(5), out, max_cost=1).stopped
    with pytest.raises(StoreError, match="is unknown"):
        batch.run(numbered(5), out, max_cost=1)
    assert len(gemini.requests) == 1


def test_a_request_that_timed_out_counts_as_the_longest_answer(model, gemini, out, row_price):
    release = threading.Event()
    gemini.default = echo
    Batch(model).run(numbered(9), out, limit=1)
    gemini.default = lambda request: release.wait(60) and echo(request)
    summary = Batch(model, timeout=1).run(numbered(9), out, concurrency=1, max_cost=20 * row_price)
    release.set()
    assert "spending cap" in summary.stopped and summary.lost_requests == 1
    assert summary.lost_cost > 50 * row_price


def test_with_a_token_limit_a_lost_request_counts_as_its_whole_output(
    model, gemini, out, row_price
):
    gemini.script(echo).default = HangUp()
    batch = Batch(model, max_output_tokens=10_000)
    for _ in range(2):
        summary = batch.run(numbered(9), out, max_cost=20 * row_price)
        assert "spending cap" in summary.stopped
        assert (summary.lost_requests, len(gemini.requests)) == (2, 3)


def test_an_earlier_runs_spending_limits_the_rounds_of_a_later_row(model, gemini, out, row_price):
    batch, gemini.default = Batch(model, tools=[LOOK]), echo
    batch.run(numbered(4), out, limit=3)
    gemini.default = lambda request: Say(calls=[Call("look")], usage=USAGE)
    assert batch.run(numbered(4), out, max_cost=5 * row_price).cost == 5 * row_price
