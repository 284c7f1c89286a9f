import pytest


@pytest.fixture(params=["google_interactions", "google_genai"])
def dialect(request):
    return request.param


@pytest.fixture
def model(client, dialect, stream):
    return client.model("gemini-3.6-flash", dialect=dialect, stream=stream)
