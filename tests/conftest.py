import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from google_interactions import Client
from services import postgres_url, redis_url  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    """A developer's own key and proxies must never take part in a test."""
    for name in list(os.environ):
        if name.startswith(("GOOGLE_", "GEMINI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def client(gemini):
    with Client(max_retries=0, timeout=60) as client:
        yield client


@pytest.fixture
def model(client):
    return client.model("gemini-3.6-flash")


@pytest.fixture(params=[False, True], ids=["unstreamed", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(scope="session")
def recordings():
    """The folder that holds `captures`, `captures-generate-content` and `captures-more`."""
    folder = os.environ.get("RECORDED_TRAFFIC")
    if not folder:
        pytest.skip("RECORDED_TRAFFIC does not name a folder of recorded traffic")
    return Path(folder)
