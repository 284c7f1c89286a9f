"""`Uploads` beside the other plugins that wrap or repeat a request."""

import pytest

from google_interactions import Client, Media
from google_interactions_cache import Cache
from google_interactions_fallback import Fallback
from google_interactions_files import Uploads
from google_interactions_testing import Fail

MODEL = "gemini-3.6-flash"


def pdf(size=2_000_000):
    return Media.from_bytes(bytes(size), "application/pdf")


@pytest.mark.parametrize("size", [2_000_000, 51_000_000], ids=["could go inline", "could not"])
def test_a_fallback_uses_the_same_upload(gemini, size):
    gemini.script(Fail(503), "Noted.")
    client = Client(plugins=[Fallback("gemini-3.5-flash-lite"), Uploads()], max_retries=0)
    assert client.model(MODEL).generate(pdf(size)).text == "Noted."
    assert sum(len(each.body) for each in gemini.requests) < size + 5000


def test_a_cached_reply_uploads_nothing(gemini, tmp_path):
    gemini.script("Noted.")
    model = Client(plugins=[Cache(tmp_path), Uploads()]).model(MODEL)
    first = model.generate(pdf())
    gemini.files.expire()
    gemini.requests.clear()
    second = model.generate(pdf())
    assert (second.text, gemini.requests) == ("Noted.", [])
    assert second.continuation.steps == first.continuation.steps


def test_asking_again_uses_the_same_upload(gemini):
    gemini.script("Many.", "[7]")
    reply = Client(plugins=[Uploads()]).model(MODEL).generate(pdf(), output=list[int], reasks=1)
    assert reply.parsed == [7]
    assert sum(len(each.body) for each in gemini.requests) < 2_005_000
    assert len(reply.continuation.steps[0]) > 2_000_000
