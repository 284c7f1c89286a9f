"""How much a budget sets aside for a request whose output is not limited."""

from decimal import Decimal

import pytest

from google_interactions_cost import Budget, PlannedRequest

REQUEST = PlannedRequest(model="m", service_tier=None, input_tokens=10, max_output_tokens=None)


@pytest.mark.parametrize("estimated", [False, True])
def test_only_a_real_cost_makes_later_reservations_smaller(estimated):
    budget = Budget("0.5", rates={"m": (1, 10)})  # The longest answer costs $0.66.
    budget.settle(budget.try_reserve(REQUEST, seconds=600), Decimal("0.01"), estimated=estimated)
    assert budget.try_reserve(REQUEST, seconds=600)
    assert (budget.try_reserve(REQUEST, seconds=600) is None) == estimated
