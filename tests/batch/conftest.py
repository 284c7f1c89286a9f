import pytest

from batches import echo
from google_interactions_batch import Batch


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def batch(model, gemini):
    gemini.default = echo
    return Batch(model)
