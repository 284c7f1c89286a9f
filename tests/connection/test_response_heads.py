"""A usual response head is read without http.client's parser, and must mean the same."""

import pytest
import requests

from google_interactions import Client
from sockets import read_request, serving

SIZED, CHUNKED = b"hello", b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (["Content-Length: 5"], SIZED),
        (["content-length: 005", "Vary: Origin", "Vary: Referer", "X-Note: a: b  "], SIZED),
        (["Content-Length: 5", "Connection: close"], SIZED),
        (["Content-Length: 5", "Content-Length: 5"], SIZED),
        (["Content-Length: 5", "X-Empty:", "X-Folded: a", " b", "X-Latin: \xe9"], SIZED),
        (["Content-Length: five"], SIZED),
        (["X-Length: unknown"], SIZED),
        (["Transfer-Encoding: chunked"], CHUNKED),
        (["Transfer-Encoding: Chunked"], CHUNKED),
        (["Content-Length: 2", "Transfer-Encoding: chunked"], CHUNKED),
    ],
)
def test_a_head_reads_as_it_does_in_plain_requests(headers, body):
    def handle(connection):
        read_request(connection)
        head = "\r\n".join(["HTTP/1.1 200 OK", *headers, "", ""])
        connection.sendall(head.encode("latin-1") + body)

    with serving(handle) as port, Client("key", base_url=f"http://127.0.0.1:{port}") as client:
        ours = client.request("POST", "things", json={})
        plain = requests.post(f"http://127.0.0.1:{port}/things", json={})
    assert ours.body == plain.content == b"hello"
    assert {name: ours.headers[name] for name in plain.headers} == dict(plain.headers)


def test_the_answer_to_head_has_no_body_whatever_its_length_says():
    def handle(connection):
        connection.recv(1 << 16)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n")

    with serving(handle) as port, Client("key", base_url=f"http://127.0.0.1:{port}") as client:
        assert client.request("HEAD", "things", max_retries=0).body == b""
