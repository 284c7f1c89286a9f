"""Coverage-guided fuzzing: `python tests/fuzz.py stream|reply|error|loads [libFuzzer's flags]`.

Any bytes must give a reply, which can be saved and loaded, or one of our errors.
"""

import io
import json
import sys
import tempfile
from pathlib import Path

import atheris
import requests
import urllib3

with atheris.instrument_imports(include=["google_interactions", "google_interactions_genai"]):
    import google_interactions_genai.assembler
    import google_interactions_genai.reader  # noqa: F401
    from google_interactions import Client, InteractionsError, StoreError, Usage, dumps, loads

    dumps(Usage(0, 0))  # Imports the saved forms while imports are instrumented.

from google_interactions_testing import Call, Cite, Emulator, Say

DIALECTS = ("google_interactions", "google_genai")


class Canned(requests.Session):
    """Answers from memory, since a socket would slow the search tenfold."""

    def request(self, *args, **kwargs):
        response = requests.Response()
        response.request = requests.Request(headers={})
        response.status_code = 429 if target == "error" else 200
        response.raw = urllib3.HTTPResponse(io.BytesIO(self.body), preload_content=False)
        return response


def seeds():
    error = {"code": 429, "message": "retry in 1m2.5s", "details": [{"retryDelay": "1s"}]}
    yield json.dumps([{"error": error}]).encode()
    say = Say("é b", thoughts=["t"], calls=[Call("f")], citations=[Cite("é", "u")], searches=["q"])
    with Emulator(default=say) as emulator:
        for dialect in DIALECTS:
            model = Client("key", base_url=emulator.url).model("m", dialect=dialect)
            wire = model.prepare("Hi", stream=target == "stream")
            yield requests.post(wire.url, wire.body, headers={"x-goog-api-key": "key"}).content
            if target == "loads":
                yield dumps(model.generate("Hi")).encode()


def check(data):
    if target == "loads":
        try:
            record = loads(data)
        except StoreError:
            return
        dumps(record)
        return
    session.body = data
    for model in models:
        try:
            reply = model.generate("Hi", stream=target == "stream")
        except InteractionsError:
            continue
        assert loads(dumps(reply)) == reply
        reply.footnoted("markdown")


target, session = sys.argv.pop(1), Canned()
client = Client(session=session, max_retries=0)
models = [client.model("m", dialect=dialect) for dialect in DIALECTS]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds()):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([*sys.argv, corpus], check)
    atheris.Fuzz()
