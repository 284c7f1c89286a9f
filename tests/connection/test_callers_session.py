"""A caller's session gets our time limits, and is otherwise as they set it up."""

import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from google.auth.transport.requests import AuthorizedSession
from google.oauth2.credentials import Credentials
from requests.adapters import HTTPAdapter

from google_interactions import Client, ClosedError, DeadlineError
from sockets import read_request, serving


class Stall:
    """Handles a connection: says this much, and then drips header bytes or waits."""

    def __init__(self, opening, drip=b""):
        self.opening, self.drip, self.reached = opening, drip, threading.Event()

    def __call__(self, connection):
        read_request(connection)
        connection.sendall(self.opening)
        self.reached.set()
        while self.drip:
            connection.sendall(self.drip)
            threading.Event().wait(0.02)
        connection.recv(1)


def close_while_it_waits(client, stall):
    stream = client.model("m").stream("Hi")  # With the default timeout, longer than a test may run.
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(stream.reply)
        assert stall.reached.wait(60)
        stream.close()
        with pytest.raises(ClosedError):
            reply.result()


@pytest.mark.parametrize("opening", [b"", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_closing_ends_a_wait(opening):
    stall, session = Stall(opening), AuthorizedSession(Credentials("token"))
    with serving(stall) as port:
        close_while_it_waits(Client(session=session, base_url=f"http://127.0.0.1:{port}"), stall)


def test_a_connection_that_the_caller_opened_is_held_to_the_deadline_too():
    def handle(connection):
        read_request(connection)
        connection.sendall(b"HTTP/1.1 204 Done\r\n\r\n")
        Stall(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a")(connection)

    with serving(handle) as port, requests.Session() as session:
        url = f"http://127.0.0.1:{port}"
        session.post(url, b"first")
        with pytest.raises(DeadlineError):
            Client(session=session, base_url=url).model("m").generate("Hi", timeout=0.3)


def test_the_limits_cover_the_request_for_a_token(gemini):
    stall = Stall(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a")
    with serving(stall) as port:
        login = {"refresh_token": "r", "client_id": "i", "client_secret": "s"}
        credentials = Credentials(None, token_uri=f"http://127.0.0.1:{port}", **login)
        client = Client(session=AuthorizedSession(credentials))
        close_while_it_waits(client, stall)
        with pytest.raises(DeadlineError):
            client.model("m").generate("Hi", timeout=0.3)
    assert not gemini.requests


def test_the_session_still_serves_its_owner(gemini):
    gemini.default, session = "a", requests.Session()
    stream = Client(session=session).model("m").stream("Hi")
    stream.reply()
    stream.close()
    assert session.post(gemini.url, b"mine").status_code == 404
    assert [request.connection for request in gemini.requests] == [1, 1]
    assert pickle.loads(pickle.dumps(session)).post(gemini.url, b"mine").status_code == 404


def test_its_adapters_socket_options_are_kept(gemini):
    class KeepAlive(HTTPAdapter):
        def init_poolmanager(self, *args, **kwargs):
            options = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
            super().init_poolmanager(*args, **kwargs, socket_options=options)

    def note(response, **_):
        seen.append(response.raw.connection.sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))

    gemini.default, session, seen = "a", requests.Session(), []
    session.mount("http://", KeepAlive())
    session.hooks["response"].append(note)
    Client(session=session).model("m").generate("Hi")
    assert len(seen) == 1 and seen[0]
