import socket
import ssl

import pytest
import requests
from google.auth.transport.requests import AuthorizedSession
from google.oauth2.credentials import Credentials

from google_interactions import APIError, AuthenticationError, Client, DeadlineError, TransportError
from google_interactions_testing import Fail, HangUp, Raw, Say, sse
from sockets import relay, serving


def test_an_unknown_authority_is_refused_without_a_retry(gemini, tls, session, caplog):
    with pytest.raises(TransportError, match="CERTIFICATE_VERIFY_FAILED") as caught:
        Client(session=session).model("m").generate("Hi")
    assert caught.value.unsent
    assert not gemini.requests and not caplog.records


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_tls_with_a_local_authority(gemini, tls, monkeypatch, variable):
    monkeypatch.setenv(variable, tls[1])
    gemini.script("a", "b c", Say("d " * 10_000, pace=0.05))
    model = Client().model("m")
    assert model.generate("x" * 1_000_000).text + model.generate("Hi", stream=True).text == "ab c"
    with pytest.raises(DeadlineError):
        model.generate("Hi", stream=True, timeout=0.5)
    assert {request.connection for request in gemini.requests} == {1}


def test_a_certificate_for_another_name_is_refused(tls, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", tls[1])
    with pytest.raises(TransportError, match="mismatch"):
        Client(base_url=f"https://localhost:{tls[0]}").model("m").generate("Hi")


def test_a_missing_bundle_is_named(tls, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "absent.pem")
    with pytest.raises(TransportError, match="absent.pem") as caught:
        Client().model("m").generate("Hi")
    assert caught.value.unsent


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_a_proxy_tunnels_tls_and_never_sees_the_key(gemini, tls, monkeypatch, host):
    if host == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("There is no IPv6")
    asked = []

    def tunnel(connection):
        with connection.makefile("rb") as file:
            asked.append(b"".join(iter(file.readline, b"\r\n")))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        relay(connection, tls[0])

    gemini.default = "a b"
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", tls[1])
    with serving(tunnel, host.strip("[]")) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{host}:{port}")
        Client().model("m").generate("Hi")
        assert not asked  # The fixture lists loopback in no_proxy.
        monkeypatch.delenv("no_proxy")
        assert Client().model("m").generate("Hi", stream=True).text == "a b"
    [request] = asked
    assert request.startswith(b"CONNECT 127.0.0.1:%d " % tls[0]) and b"key" not in request


@pytest.mark.parametrize("fault", [HangUp(), Raw(b"{", cut=True)])
def test_what_the_caller_was_handling_is_not_taken_for_the_cause(gemini, fault):
    gemini.script(fault)
    try:
        raise ssl.SSLCertVerificationError("The caller's own")
    except OSError:
        with pytest.raises(TransportError) as caught:
            Client(max_retries=0).model("m").generate("Hi")
    assert caught.value.retryable and "caller" not in str(caught.value)


def test_a_plain_proxy(gemini, monkeypatch):
    gemini.script("a")
    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv("HTTP_PROXY", gemini.url)
    Client().model("m").generate("Hi")
    assert gemini.requests[0].path == f"{gemini.url}/v1beta/interactions"


def test_neither_netrc_nor_cookies_are_sent(gemini, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    gemini.default = Raw(b'{"status":"completed"}', headers={"Set-Cookie": "customer=1"})
    model = Client().model("m")
    model.generate("Hi")
    model.generate("Hi")
    assert not gemini.requests[1].headers.keys() & {"authorization", "cookie"}


def test_a_callers_session_is_used_as_given(gemini):
    session, statuses = requests.Session(), []
    session.headers["X-Team"] = "a"
    session.hooks["response"].append(lambda response, **_: statuses.append(response.status_code))
    gemini.default = "a"
    for _ in "12":
        with Client(session=session) as client:
            client.model("m").generate("Hi")
    assert [(each.headers["x-team"], each.connection) for each in gemini.requests] == [("a", 1)] * 2
    assert statuses == [200, 200]


def test_vertex_through_google_auth(gemini, stream):
    path = "/v1beta1/projects/p/locations/global"
    session = AuthorizedSession(Credentials("oauth-token"))
    model = Client(session=session, base_url=gemini.url + path).model("m")
    gemini.script("a", Fail(403, "Not for oauth-token"), Fail(401))
    assert model.generate("Hi", stream=stream).text == "a"
    request = gemini.requests[0]
    assert request.path == f"{path}/interactions"
    assert request.headers["authorization"] == "Bearer oauth-token"
    assert "x-goog-api-key" not in request.headers
    with pytest.raises(AuthenticationError, match=r"Not for \[redacted\]"):
        model.generate("Hi", stream=stream)
    with pytest.raises(AuthenticationError, match="refresh"):
        model.generate("Hi", stream=stream)


@pytest.mark.parametrize(
    "hook",
    [
        lambda response, **_: response.text and None,
        lambda response, **_: response.raise_for_status(),
    ],
    ids=["reads the body", "raises for the status"],
)
def test_a_callers_response_hook_changes_nothing(gemini, stream, hook):
    session = requests.Session()
    session.hooks["response"] = hook
    gemini.script("a b", Fail(400, "Bad field"))
    model = Client(session=session).model("m")
    assert model.generate("Hi", stream=stream).text == "a b"
    with pytest.raises(APIError, match="Bad field"):
        model.generate("Hi", stream=stream)
    assert len(gemini.requests) == 2


def test_a_token_echoed_inside_a_reply_is_hidden(gemini, stream):
    gemini.script(Raw(sse({"error": {"message": "Not for oauth-token"}})[0 if stream else 6 :]))
    model = Client(session=AuthorizedSession(Credentials("oauth-token"))).model("m")
    with pytest.raises(APIError, match=r"Not for \[redacted\]"):
        model.generate("Hi", stream=stream)


def test_a_socks_proxy_keeps_the_deadline(gemini, monkeypatch):
    def handle(connection):
        connection.recv(99)
        connection.sendall(b"\x05\x00")  # Version 5, with no password.
        port = int.from_bytes(connection.recv(99)[-2:])
        connection.sendall(b"\x05\x00\x00\x01" + bytes(6))
        ports.append(port)
        relay(connection, port)

    ports = []
    gemini.script("a", Say("b " * 10_000, pace=0.05))
    monkeypatch.delenv("no_proxy")
    with serving(handle) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        model = Client().model("m")
        assert model.generate("Hi").text == "a"
        with pytest.raises(DeadlineError):
            model.generate("Hi", stream=True, timeout=0.5)
    assert len(ports) == 1
