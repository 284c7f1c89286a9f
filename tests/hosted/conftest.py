import pytest


@pytest.fixture
def genai(client):
    return client.model("gemini-3.6-flash", dialect="google_genai")
