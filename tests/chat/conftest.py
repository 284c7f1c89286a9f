import pytest

from storages import empty_postgres, empty_redis, storage  # noqa: F401


@pytest.fixture(params=["google_interactions", "google_genai"])
def model(request, client):
    return client.model("gemini-3.6-flash", dialect=request.param)
