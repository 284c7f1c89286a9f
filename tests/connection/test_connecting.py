"""Before the request is sent: a host's addresses, a proxy's tunnel and the TLS handshake."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit

import pytest

from google_interactions import Client, ClosedError, DeadlineError, TransportError
from sockets import serving


@pytest.fixture
def deaf():
    """An address that drops attempts to connect, since its queue is full."""
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        for _ in range(3):
            filler = stack.enter_context(socket.socket())
            filler.setblocking(False)
            filler.connect_ex(listener.getsockname())
        yield listener.getsockname()


def resolve_to(monkeypatch, *addresses):
    found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", address) for address in addresses]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: found)


@contextlib.contextmanager
def behind_proxy(monkeypatch, answer):
    """Yield a model whose proxy says this and no more, and what the proxy has received."""
    received = []

    def handle(connection):
        received.append(connection.recv(1 << 16))
        connection.sendall(answer)
        while connection.recv(1 << 16):
            pass

    with serving(handle) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{port}")
        yield Client("key", base_url=f"https://127.0.0.1:{port}").model("m"), received


def test_a_dead_address_leaves_time_for_the_next(gemini, deaf, monkeypatch):
    gemini.script("a")
    alive = ("127.0.0.1", urlsplit(gemini.url).port)
    resolve_to(monkeypatch, deaf, *[alive] * 4)
    assert Client(max_retries=0, timeout=9).model("m").generate("Hi").text == "a"


def test_many_dead_addresses_share_the_timeout(gemini, deaf, monkeypatch):
    resolve_to(monkeypatch, *[deaf] * 10_000)
    with pytest.raises(DeadlineError, match="0.3 s"):
        Client(timeout=0.3).model("m").generate("Hi")


def test_closing_ends_an_attempt_to_connect(deaf, session):
    client = Client("key", base_url=f"http://127.0.0.1:{deaf[1]}", session=session)
    stream = client.model("m").stream("Hi")
    threading.Timer(0.2, stream.close).start()
    with pytest.raises(ClosedError):
        stream.reply()


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["tunnel", "handshake"])
def test_a_stall_behind_a_proxy_counts_as_connecting(monkeypatch, answer):
    monkeypatch.setattr("google_interactions._connection.watch.CONNECT_SECONDS", 0.2)
    with behind_proxy(monkeypatch, answer) as (model, received):
        with pytest.raises(DeadlineError):
            model.generate("Hi", timeout=3)
        assert len(received) > 1  # It gave up on the first in time to try again.


def test_a_proxys_refusal_is_not_retried(monkeypatch):
    with behind_proxy(monkeypatch, b"HTTP/1.1 407 Log in\r\n\r\n") as (model, received):
        with pytest.raises(TransportError, match="407") as caught:
            model.generate("Hi")
        assert len(received) == 1 and caught.value.unsent
