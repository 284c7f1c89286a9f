"""`client.request`."""

import io

import pytest

from google_interactions import (
    APIError,
    Client,
    DeadlineError,
    Metered,
    ProtocolError,
    RequestError,
    Usage,
)
from google_interactions_testing import Emulator, Fail, HangUp, Raw

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@pytest.fixture(autouse=True)
def things(gemini):
    for method in METHODS:
        gemini.route(
            method, "/things", lambda request: {"size": len(request.body)}, takes_faults=True
        )


@pytest.mark.parametrize("method", METHODS)
def test_any_method_goes_with_the_key_the_query_and_the_headers(gemini, client, method):
    response = client.request(method.lower(), "things", params={"q": "a&b"}, headers={"X-Own": "1"})
    [sent] = gemini.requests
    assert (sent.method, sent.path) == (method, "/v1beta/things?q=a%26b")
    assert (sent.headers["x-goog-api-key"], sent.headers["x-own"]) == ("emulator-key", "1")
    assert (response.status, response.json()) == (200, {"size": 0})
    assert "json" in response.headers["CONTENT-TYPE"]


def test_a_file_is_streamed_from_its_position_again_on_each_retry(gemini):
    class File(io.BytesIO):
        def read(self, size=-1):
            assert 0 <= size < 3_000_000
            return super().read(size)

    gemini.script(Fail(503, retry_after=0))
    file = File(b"head" + b"x" * 3_000_000)
    file.seek(4)
    Client().request("PUT", "/upload/things", body=file)
    assert [(each.path, each.body) for each in gemini.requests] == [
        ("/upload/things", b"x" * 3_000_000)
    ] * 2


def test_it_goes_only_to_the_clients_own_origin(gemini, client):
    with Emulator() as other:
        host = other.url.removeprefix("http://")
        for url in (f"{other.url}/things", f"{gemini.url}@{host}/things", f"HTTP://{host}/things"):
            with pytest.raises(RequestError, match="sends only to"):
                client.request("GET", url)
        gemini.script(Raw(b"", status=307, headers={"Location": f"{other.url}/things"}))
        with pytest.raises(APIError):
            client.request("GET", "things")
        client.request("GET", f"//{host}/things")
        client.request("GET", f"{gemini.url}/things")
    assert (len(gemini.requests), len(other.requests)) == (3, 0)


def test_it_has_the_clients_retries_errors_and_limits(gemini, client):
    gemini.script(HangUp(), Fail(404, "No thing for emulator-key"), Fail(503), Raw(b"<html>"))
    with pytest.raises(APIError, match=r"No thing for \[redacted\]"):
        Client().request("GET", "things")
    with pytest.raises(APIError, match="503"):
        Client().request("GET", "things", max_retries=0)
    with pytest.raises(ProtocolError):
        client.request("GET", "things").json()
    with pytest.raises(ProtocolError, match="max_response_bytes"):
        client.with_options(max_response_bytes=3).request("GET", "things")
    with pytest.raises(DeadlineError):
        client.request("GET", "things", timeout=1e-9)


@pytest.mark.parametrize(
    "path", ["interactions", "/v1beta/interactions/", "%69nteractions", "a/../interactions?alt=sse"]
)
@pytest.mark.parametrize(
    "body",
    [
        {"json": {"model": "m"}},
        {"json": {"store": True}},
        {"json": {"store": False, "previous_interaction_id": "1"}},
        {"body": io.BytesIO(b'{"store": true}')},
    ],
)
def test_it_cannot_ask_google_to_store_an_interaction(gemini, client, path, body):
    with pytest.raises(RequestError):
        client.request("POST", path, **body)
    assert not gemini.requests


def test_an_interaction_with_store_false_may_go(gemini, client):
    gemini.script("Yes.")
    body = {"model": "gemini-3.6-flash", "input": "Hello", "store": False}
    assert client.request("POST", "interactions", json=body).json()["status"] == "completed"


def test_only_a_metered_request_is_charged(gemini, charges):
    client = Client(plugins=[charges])
    client.request("POST", "things", body=bytes(400))
    for read in (lambda response: Usage(response.json()["size"], 0), lambda response: None):
        client.request("POST", "things", body=bytes(400), metered=Metered("m", read))
    assert [(each.usage.input_tokens, each.estimated) for each in charges] == [
        (400, False),
        (100, True),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "GET /"}, "method"),
        ({"path": "things\r\nX: 1"}, "path"),
        ({"headers": {"X": "1\r\nY: 2"}}, "header X"),
        ({"json": {}, "body": b""}, "not both"),
        ({"json": {"a": object()}}, "JSON"),
        ({"body": "text"}, "body"),
        ({"body": {"a": 1}}, "body"),
        ({"body": io.StringIO("text")}, "body"),
        ({"max_retries": -1}, "max_retries"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(gemini, client, arguments, cause):
    with pytest.raises(RequestError, match=cause):
        client.request(**{"method": "POST", "path": "things"} | arguments)
    assert not gemini.requests
