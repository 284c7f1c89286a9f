import ssl
from urllib.parse import urlsplit

import pytest
import requests
import trustme

from sockets import relay, serving


@pytest.fixture(params=["ours", "the caller's"])
def session(request):
    if request.param == "ours":
        yield None
    else:
        with requests.Session() as session:
            yield session


@pytest.fixture
def tls(gemini, tmp_path, monkeypatch):
    """The emulator behind TLS: its port, and the file of the authority that signed for it."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)

    def handle(connection):
        with context.wrap_socket(connection, server_side=True) as secured:
            relay(secured, urlsplit(gemini.url).port)

    with serving(handle) as port:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"https://127.0.0.1:{port}")
        yield port, str(tmp_path / "ca.pem")
