"""The watched sockets give what plain `requests` gives, and anything unexpected takes that path."""

import gzip
import http.client
import json
import random
import socket

import pytest
import requests
import vcr
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection

from google_interactions import APIError, Client, DeadlineError, Media, TransportError
from google_interactions._connection.connection import Connection
from google_interactions._connection.deadline import Deadline
from google_interactions_testing import Fail, Raw, Say
from sockets import read_request, serving
from wire import document, output


class OddResponse(http.client.HTTPResponse):
    pass


class OddConnection(HTTPConnection):
    response_class = OddResponse


class OddPool(HTTPConnectionPool):
    ConnectionCls = OddConnection


@pytest.fixture
def odd_session():
    """A session whose connections cannot be watched."""
    with requests.Session() as session:
        adapter = HTTPAdapter()
        adapter.poolmanager.pool_classes_by_scheme = {"http": OddPool}
        session.mount("http://", adapter)
        yield session


def http_reply(seed):
    """Return a chunked reply in the packets that carry it. One in three is cut or damaged."""
    rng = random.Random(seed)
    content = b"".join(rng.choices([b"a", b"\r\n", b"3\r\n", b"0", b"x" * 9_000], k=40))
    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n"
    if rng.random() < 0.2:
        head, content = head + b"Content-Encoding: gzip\r\n", gzip.compress(content)
    sizes = [b"%x\r\n"] * 6 + [b"%X\r\n", b"0%x\r\n", b"%x;name=value\r\n"]
    chunks = [rng.choice(sizes) % len(piece) + piece + b"\r\n" for piece in split(content, rng)]
    chunks.append(rng.choice([b"0\r\n\r\n", b"0\r\nTrailer: a\r\n\r\n"]))
    if seed % 6 == 0:
        chunks.insert(rng.randrange(len(chunks)), b"no size\r\n")
    body = b"".join(chunks)
    if seed % 6 == 3:
        body = body[: rng.randrange(len(body) - len(chunks[-1]))]
    return split(head + b"\r\n" + body, rng)


def split(data, rng):
    cuts = sorted(rng.sample(range(1, len(data)), min(len(data) - 1, rng.randrange(30))))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def test_every_path_reads_what_requests_reads(odd_session):
    def handle(connection):
        read_request(connection)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for packet in http_reply(seed):
            connection.sendall(packet)

    with serving(handle) as port:
        url = f"http://127.0.0.1:{port}"
        for seed in range(120):
            for connection in (Connection(None), Connection(odd_session)):
                response = connection.send("POST", url, b"a", {}, Deadline(60), 10**7)
                if seed % 3:
                    assert response.read() == requests.post(url, b"a").content
                    continue
                with pytest.raises(TransportError):
                    response.read()
                response.close()
                with pytest.raises(requests.RequestException):
                    requests.post(url, b"a")


def test_the_plain_path_answers_and_keeps_the_deadline(gemini, odd_session, stream):
    kinds = []
    odd_session.hooks["response"].append(lambda reply, **_: kinds.append(type(reply.raw._fp)))
    gemini.script("a b", Say("late", delay=600))
    model = Client(session=odd_session).model("m")
    assert model.generate("Hi", stream=stream).text == "a b"
    assert kinds == [OddResponse]
    with pytest.raises(DeadlineError) as caught:
        model.generate("Hi", stream=stream, timeout=0.3)
    assert not caught.value.unsent or len(gemini.requests) == 1


def test_the_plain_path_knows_that_a_refused_connection_is_unsent(odd_session):
    with socket.socket() as bound, pytest.raises(TransportError) as caught:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        Client(session=odd_session, base_url=url, max_retries=0).model("m").generate("Hi")
    assert caught.value.unsent


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("serializer", ["yaml", "json"])
def test_vcrpy_records_and_replays(gemini, session, stream, serializer, secure, request, tmp_path):
    if secure:
        bundle = request.getfixturevalue("tls")[1]
        request.getfixturevalue("monkeypatch").setenv("REQUESTS_CA_BUNDLE", bundle)
    gemini.script("before", "é b", Fail(400, "Bad field"), "large", "after")
    model, cassette = Client(session=session).model("m"), str(tmp_path / "cassette")
    image = Media.from_bytes(bytes(500_000), "image/png")
    assert model.generate("Hi").text == "before"  # Its open connection must not bypass vcrpy.
    for mode in ("once", "none"):
        options = {"record_mode": mode, "serializer": serializer, "match_on": ["uri", "body"]}
        with vcr.use_cassette(cassette, **options):
            assert model.generate("Hi", stream=stream).text == "é b"
            with pytest.raises(APIError, match="Bad field"):
                model.generate("Again", stream=stream)
            assert model.generate(image, stream=stream).text == "large"
    assert model.generate("Hi").text == "after"
    assert len(gemini.requests) == 5
    assert "!!python" not in (tmp_path / "cassette").read_text()
    (key,) = {sent.headers["x-goog-api-key"] for sent in gemini.requests}
    assert key not in (tmp_path / "cassette").read_text()


def test_vcrpy_records_no_token_of_a_callers_session(gemini, tmp_path):
    gemini.script("a")
    with requests.Session() as session, vcr.use_cassette(str(tmp_path / "c")):
        session.headers["Authorization"] = "Bearer secret-token"
        Client(session=session).model("m").generate("Hi")
    assert gemini.requests[0].headers["authorization"] == "Bearer secret-token"
    assert "secret-token" not in (tmp_path / "c").read_text()


def test_vcrpy_records_a_compressed_reply_and_can_leave_the_key_out(gemini, model, tmp_path):
    gemini.script(
        Raw(gzip.compress(document(output("a")).body), headers={"Content-Encoding": "gzip"})
    )
    for mode in ("once", "none"):
        options = {"record_mode": mode, "filter_headers": ["x-goog-api-key"]}
        with vcr.use_cassette(str(tmp_path / "c"), **options):
            assert model.generate("Hi").text == "a"
    assert gemini.requests[0].headers["x-goog-api-key"] not in (tmp_path / "c").read_text()


def test_vcrpy_records_a_file(gemini, tmp_path):
    (tmp_path / "body").write_text(json.dumps({"a": 1}))
    for mode in ("once", "none"):
        options = {"record_mode": mode, "match_on": ["raw_body"]}
        with (
            vcr.use_cassette(str(tmp_path / "c"), **options),
            open(tmp_path / "body", "rb") as file,
        ):
            assert Connection(None).send("POST", gemini.url, file, {}, Deadline(60), 999).read()
    assert [request.json for request in gemini.requests] == [{"a": 1}]
    assert "!!python" not in (tmp_path / "c").read_text()
