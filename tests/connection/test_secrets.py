import logging
import pickle
import traceback

import pytest
import requests

from google_interactions import APIError, Client, InteractionsError, RequestError, dumps, hookimpl
from google_interactions_testing import Emulator, Fail, HangUp, Raw, Say, sse
from sockets import read_request, serving

KEY = "AIza" + "0123456789" * 3


def everything_about(error):
    chain = []
    while error:
        chain += [repr(error), repr(vars(error)), *traceback.format_exception(error)]
        chain += [repr(pickle.dumps(error))]
        error = error.__cause__ or error.__context__
    return "".join(chain)


@pytest.mark.parametrize("session", [None, requests.Session()], ids=["ours", "the caller's"])
@pytest.mark.parametrize(
    "fault",
    [
        Fail(401, f"Bad key {KEY}", code=KEY),
        Raw(b"x" * 280 + KEY.encode(), status=502),
        Say(KEY, then=Fail(500, KEY)),
        Say(status=KEY),
        Raw(KEY.encode()),
        Say("a", then=HangUp()),
        HangUp(),
    ],
)
def test_an_error_never_holds_the_key(gemini, caplog, stream, fault, session):
    caplog.set_level(logging.DEBUG)
    gemini.script(Fail(503, KEY, retry_after=0), fault)
    with pytest.raises(InteractionsError) as caught:
        Client(KEY, max_retries=1, session=session).model("m").generate("private", stream=stream)
    assert KEY[:12] not in everything_about(caught.value) + caplog.text
    assert "private" not in caplog.text


@pytest.mark.parametrize("session", [None, requests.Session()], ids=["ours", "the caller's"])
def test_an_error_reporter_finds_no_key_among_the_local_variables(gemini, session):
    gemini.script(HangUp())
    with pytest.raises(InteractionsError) as caught:
        Client(KEY, max_retries=0, session=session).model("m").generate("Hi")
    report = "".join(
        traceback.TracebackException.from_exception(caught.value, capture_locals=True).format()
    )
    assert "x-goog-api-key" in report and KEY not in report


OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"
ECHOES = {
    "status line": KEY.encode() + b"\r\n\r\n",
    "header": b"HTTP/1.1 400 No\r\nbad key %b\r\n\r\n" % KEY.encode(),
    "first header": b"HTTP/1.1 400 No\r\n %b\r\n\r\n" % KEY.encode(),
    "malformed JSON": OK + b"data: {%b\n\n" % KEY.encode(),
    "error event": OK + sse({"event_type": "error", "error": {"message": KEY}}),
}


@pytest.mark.parametrize("where", ECHOES)
def test_an_echoed_key_reaches_neither_logs_nor_local_variables(caplog, stream, where):
    def handle(connection):
        read_request(connection)
        connection.sendall(ECHOES[where])

    with serving(handle) as port, pytest.raises(InteractionsError) as caught:
        client = Client(KEY, base_url=f"http://127.0.0.1:{port}", max_retries=0)
        client.model("m").generate("Hi", stream=stream)
    report = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    assert KEY not in "".join(report.format()) + caplog.text


def test_the_key_travels_only_in_its_header(gemini):
    shown = []

    class Curious:
        @hookimpl
        def exchange_finished(self, request, wire, reply):
            shown.extend([vars(request), vars(wire), dumps(reply)])

    gemini.script("a")
    client = Client(f" {KEY}\r\n", plugins=[Curious()])
    model = client.model("m")
    model.generate("Hi")
    [request] = gemini.requests
    assert [name for name, value in request.headers.items() if KEY in value] == ["x-goog-api-key"]
    assert len(shown) == 3
    assert KEY not in repr([request.path, request.body, shown, vars(client), vars(model)])
    with pytest.raises(TypeError, match="API key"):
        pickle.dumps(client)


@pytest.mark.parametrize(
    "options",
    [
        {"api_key": f"{KEY}\n{KEY}"},
        {"api_key": f"{KEY}é"},
        {"api_key": KEY.encode()},
        {"api_key": "k", "base_url": f"https://example.com/?key={KEY}"},
        {"api_key": "k", "base_url": f"https://user:{KEY}@example.com"},
    ],
)
def test_a_misplaced_key_is_not_quoted(options):
    with pytest.raises(RequestError) as caught:
        Client(**options)
    assert KEY not in everything_about(caught.value)


@pytest.mark.parametrize("session", [None, requests.Session()], ids=["ours", "the caller's"])
def test_a_redirect_is_neither_followed_nor_read(gemini, stream, session):
    with Emulator(default="Mine now") as elsewhere:
        headers = {"Location": f"{elsewhere.url}/v1/interactions"}
        gemini.script(Raw(iter(lambda: b"endless", None), status=307, headers=headers))
        with pytest.raises(APIError, match="redirect"):
            Client(session=session).model("m").generate("Hi", stream=stream)
        assert not elsewhere.requests
