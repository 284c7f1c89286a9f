import pytest


@pytest.fixture
def model(client):
    return client.model("gemini-3.6-flash", dialect="google_genai")
