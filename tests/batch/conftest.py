import pytest

from batches import USAGE, echo
from google_interactions_batch import Batch
from google_interactions_cost import price
from google_interactions_testing import Say


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def batch(model, gemini):
    gemini.default = echo
    return Batch(model)


@pytest.fixture
def row_price(model, gemini):
    gemini.script(Say("a", usage=USAGE))
    dollars = price(model.generate("q"))
    gemini.requests.clear()
    return dollars
