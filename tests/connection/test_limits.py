"""Each server here would go on for far longer than a test may run."""

import gzip
import itertools
import json
import threading
import time
import tracemalloc
import zlib

import pytest

from google_interactions import Client, DeadlineError, ProtocolError, TransportError
from google_interactions.dialect_kit import decode_json
from google_interactions_testing import Fail, Raw, Say, sse
from sockets import read_request, serving
from wire import completed, document, events, output, text_events

OK = b"HTTP/1.1 200 OK\r\n"
GZIP = {"Content-Encoding": "gzip"}


def model_at(port, **options):
    return Client("key", base_url=f"http://127.0.0.1:{port}", **options).model("m")


@pytest.mark.parametrize(
    ("opening", "drip"),
    [
        (b"", b""),
        (OK + b"X-Slow: ", b"a"),
        (OK + b"\r\n", b""),
        (OK + b"\r\n", b" "),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n", b"0"),
        (b"HTTP/1.1 503 Busy\r\n\r\n", b" "),
    ],
    ids=["silent", "headers", "silent body", "body", "chunk size", "error body"],
)
def test_a_slow_server_ends_in_a_deadline_error(stream, session, opening, drip):
    def handle(connection):
        read_request(connection)
        connection.sendall(opening)
        while drip:
            connection.sendall(drip)
            time.sleep(0.02)
        connection.recv(1)

    with serving(handle) as port, pytest.raises(DeadlineError, match="0.3 s"):
        model_at(port, session=session).generate("Hi", stream=stream, timeout=0.3)


def test_so_does_one_that_reads_slowly(session):
    done = threading.Event()

    def handle(connection):
        while connection.recv(1000) and not done.wait(0.02):
            pass

    with serving(handle) as port, pytest.raises(DeadlineError):
        model_at(port, session=session, timeout=1).generate("x" * 30_000_000)
    done.set()


def test_the_limit_spans_retries_and_the_stream(gemini, session):
    gemini.script(Fail(503, retry_after=0), Say("a " * 10_000, pace=0.05))
    with pytest.raises(DeadlineError) as caught:
        Client(session=session).model("m", timeout=1).stream("Hi").reply()
    assert caught.value.partial_text.startswith("a")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_stream_without_chunks_is_live(compressed):
    seen, packer = threading.Event(), zlib.compressobj(wbits=31)

    def pack(data, mode):
        return packer.compress(data) + packer.flush(mode) if compressed else data

    def handle(connection):
        read_request(connection)
        connection.sendall(OK + b"Content-Encoding: gzip\r\n" * compressed + b"\r\n")
        connection.sendall(pack(sse(*text_events("a")), zlib.Z_SYNC_FLUSH))
        if seen.wait(20):
            connection.sendall(pack(sse(completed()), zlib.Z_FINISH))

    with serving(handle) as port, model_at(port, max_retries=0).stream("Hi") as stream:
        assert next(stream).text == "a"
        seen.set()
        assert stream.reply().status == "completed"


@pytest.mark.parametrize("reply", [b"Nonsense\r\n\r\n", OK + b"Content-Length: 99\r\n\r\n{}"])
def test_broken_http_is_a_transport_error(reply):
    def handle(connection):
        read_request(connection)
        connection.sendall(reply)

    with serving(handle) as port, pytest.raises(TransportError):
        model_at(port, max_retries=0).generate("Hi")


def test_a_16_mb_event_is_ordinary(gemini, model):
    gemini.script(events(*text_events("é" * 8_000_000), completed()))
    assert len(model.generate("Hi", stream=True).text) == 8_000_000


@pytest.mark.parametrize("kind", ["endless", "bomb"])
def test_too_much_is_refused_in_bounded_memory(gemini, stream, kind):
    bomb = Raw(gzip.compress(b" " * 100_000_000, 1), headers=GZIP) if kind == "bomb" else None
    gemini.script(bomb or Raw(itertools.repeat(b"x" * 50_000)))
    model = Client(max_response_bytes=1_000_000).model("m")
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError, match="max_response_bytes"):
            model.generate("Hi", stream=stream)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_an_endless_stream_that_says_nothing(gemini, model):
    gemini.script(Raw(itertools.repeat(b":\n" * 10_000)))
    with pytest.raises(ProtocolError, match="lines"):
        model.generate("Hi", stream=True)


def test_nesting_that_would_parse_but_not_copy(gemini, model):
    gemini.script(document(output("a"), {"type": "x", "y": json.loads("[" * 300 + "]" * 300)}))
    with pytest.raises(ProtocolError, match="nested"):
        model.generate("Hi")


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_the_limit_on_nesting_is_exact(opening, closing):
    def nested(depth, innermost):
        return opening * depth + innermost + closing * depth

    for text in (nested(200, '"["'), nested(200, "[]")):
        assert decode_json(text) == json.loads(text)
    for text in (nested(201, "1"), nested(201, "[]")):
        with pytest.raises(ProtocolError, match="more than 200 levels"):
            decode_json(text)


def test_damaged_compression(gemini, model):
    gemini.script(Raw(b"not gzip", headers=GZIP))
    with pytest.raises(ProtocolError, match="compression"):
        model.generate("Hi")


def test_a_silence_of_over_half_the_timeout_is_waited_out(gemini, tls, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", tls[1])
    gemini.script(Say("a", delay=4.1))
    assert Client(max_retries=0).model("m").generate("Hi", timeout=8).text == "a"
