from decimal import Decimal

import pytest

from batches import echo, numbered
from google_interactions_batch import Batch


def test_the_estimate_grows_with_the_rows_and_says_what_it_assumes(model, out, row_price):
    rows = [{"prompt": "x" * 4000}] * 10
    estimate = Batch(model).plan(rows, out).estimate
    assert estimate.input_tokens == pytest.approx(10_000, rel=0.05)
    assert estimate.output_tokens == 10_000
    assert estimate.cost == pytest.approx(10 * row_price, rel=Decimal("0.02"))
    assert "1,000 tokens with its thinking, which is a guess" in estimate.assumptions[1]
    assert Batch(model).plan(rows, out, limit=5).estimate.cost == estimate.cost / 2
    flex = Batch(model, service_tier="flex").plan(rows, out, max_cost=1).estimate
    assert flex.cost == pytest.approx(estimate.cost / 2, rel=Decimal("0.02"))


def test_the_output_is_taken_from_the_token_limit_or_the_results_so_far(model, gemini, out):
    gemini.default = echo
    assert Batch(model, max_output_tokens=50).plan(numbered(4), out).estimate.output_tokens == 200
    batch = Batch(model, max_output_tokens=5000)
    batch.run(numbered(4), out, limit=2)
    estimate = batch.plan(numbered(4), out).estimate
    assert estimate.output_tokens == 2000 and "mean of the 2 results" in estimate.assumptions[1]


def test_an_unknown_price_is_not_estimated_as_zero(client, out):
    assert Batch(client.model("a-new-model")).plan(numbered(2), out).estimate.cost is None
