"""What `Connection.send` promises to the layers above it: any body, and whether it has left."""

import hashlib
import io
import socket
import tracemalloc

import pytest

from google_interactions import Client, RequestError, TransportError
from google_interactions._connection.connection import Connection
from google_interactions._connection.deadline import Deadline
from google_interactions_testing import HangUp
from sockets import serving


def describe(connection):
    """Answer with the request's method and its body's hash."""
    with connection.makefile("rb") as file:
        head = [line.lower() for line in iter(file.readline, b"\r\n")]
        left = sum(int(line[15:]) for line in head if line.startswith(b"content-length:"))
        digest = hashlib.sha256()
        while left and (block := file.read(min(left, 1 << 16))):
            left -= len(block)
            digest.update(block)
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n%b %b" % (head[0].split()[0], digest.digest()))


@pytest.fixture
def send(session):
    with serving(describe) as port:
        connection, url = Connection(session), f"http://127.0.0.1:{port}/a?b=c"
        yield lambda method, body: connection.send(method, url, body, {}, Deadline(60), 99).read()


@pytest.mark.parametrize(("method", "body"), [("GET", None), ("POST", None), ("PATCH", b"{}")])
def test_any_method(send, method, body):
    assert (
        send(method, body) == method.lower().encode() + b" " + hashlib.sha256(body or b"").digest()
    )


@pytest.mark.parametrize("position", [3, 30_000_000])
def test_a_file_goes_from_its_position_in_bounded_memory(send, tmp_path, position):
    data = b"0123456789" * 3_000_000
    (tmp_path / "large").write_bytes(data)
    expected = b"put " + hashlib.sha256(data[position:]).digest()
    with open(tmp_path / "large", "rb") as file:
        file.seek(position)
        tracemalloc.start()
        try:
            assert send("PUT", file) == expected
            assert tracemalloc.get_traced_memory()[1] < 5_000_000
        finally:
            tracemalloc.stop()


class Shrinking(io.BytesIO):
    def read(self, size):
        if size:
            self.truncate(5)
        return super().read(size)


@pytest.mark.parametrize(
    ("body", "message"),
    [(io.StringIO, "binary"), (object, "seekable"), (lambda: Shrinking(b"a" * 9), "shorter")],
)
def test_a_file_that_cannot_be_sent(send, body, message):
    with pytest.raises(RequestError, match=message):
        send("PUT", body())


def test_a_refused_connection_is_unsent(session):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        client = Client("key", base_url=url, session=session, max_retries=0)
        with pytest.raises(TransportError) as caught:
            client.model("m").generate("Hi")
    assert caught.value.unsent


def test_a_deadline_that_has_passed_is_unsent(gemini, model):
    with pytest.raises(TransportError) as caught:
        model.generate("Hi", timeout=1e-9)
    assert caught.value.unsent and not gemini.requests


def test_a_request_that_got_no_answer_is_not_unsent(gemini, session):
    gemini.script(HangUp())
    with pytest.raises(TransportError) as caught:
        Client(session=session, max_retries=0).model("m").generate("Hi")
    assert not caught.value.unsent
