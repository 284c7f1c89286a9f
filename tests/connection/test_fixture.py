"""Under the `gemini` fixture, a client that was built earlier must not call the real service."""

import os
import subprocess
import sys

from google_interactions import Client
from google_interactions_testing import Emulator

PROJECT = """
import os
import pytest
from google.auth.transport.requests import AuthorizedSession
from google.oauth2.credentials import Credentials
from google_interactions import Client

REAL = os.environ["GOOGLE_GEMINI_BASE_URL"]
login = Credentials(None, refresh_token="r", client_id="i", client_secret="s", token_uri=REAL)
MODELS = [
    Client().model("m"),
    Client("real-key-2", base_url=REAL).model("m", dialect="google_genai"),
    Client(session=AuthorizedSession(login), base_url=REAL + "/v1/projects/p").model("m"),
]
built_in_a_test = []

@pytest.mark.parametrize("stream", [False, True])
def test_each_reaches_this_tests_emulator(gemini, stream):
    gemini.default = "scripted"
    for model in MODELS + built_in_a_test:
        assert model.generate("Hi", stream=stream).text == "scripted"
    assert "real-key" not in str([request.headers for request in gemini.requests])
    built_in_a_test.append(Client().model("m"))

def test_without_the_fixture_nothing_changes():
    assert MODELS[0].generate("On purpose").text == "real"
"""


def test_clients_built_at_import_are_redirected(tmp_path):
    (tmp_path / "test_project.py").write_text(PROJECT)
    with Emulator(default="real") as real:
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q"],
            cwd=tmp_path,
            env=os.environ | {"GOOGLE_GEMINI_BASE_URL": real.url, "GOOGLE_API_KEY": "real-key-1"},
            capture_output=True,
            text=True,
        )
    assert "3 passed" in done.stdout, done.stdout
    [request] = real.requests
    assert b"On purpose" in request.body and request.headers["x-goog-api-key"] == "real-key-1"


def test_a_client_built_in_the_test_goes_where_it_is_told(gemini):
    with Emulator("other") as other:
        assert Client(base_url=other.url).model("m").generate("Hi").text == "other"
