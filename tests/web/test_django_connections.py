"""Many streams at once need few of PostgreSQL's connections."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.db.backends.signals import connection_created

from browser_events import wait_until
from google_interactions import Message, StoreError
from google_interactions_django import get_model, stream_response
from google_interactions_testing import Say
from web_servers import Events, Visitor, asgi_server, wsgi_server

pytestmark = pytest.mark.parametrize("database", ["postgres"], indirect=True)

_OURS = "FROM pg_stat_activity WHERE datname = 'postgres' AND pid <> pg_backend_pid()"


@pytest.fixture
def ask_postgres(postgres_url):
    with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as monitor:
        yield lambda what: monitor.execute(f"SELECT {what} {_OURS}").fetchone()[0]


@pytest.mark.parametrize("method", ["stream", "start"])
@pytest.mark.parametrize("server", ["wsgi", "asgi"])
def test_waiting_streams_hold_no_connection(gemini, database, route, ask_postgres, method, server):
    def view(request, id):
        connections[database].ensure_connection()  # As login_required does.
        chat = get_model().chat(f"django:{database}", id)
        return stream_response(getattr(chat, method)("Hi"))

    others, go_on = ask_postgres("count(*)"), threading.Event()
    gemini.default = Say(["a", "b"], pace=go_on.wait)
    route(view, "<id>")
    is_wsgi = server == "wsgi"
    with (
        wsgi_server(get_wsgi_application())
        if is_wsgi
        else asgi_server(get_asgi_application()) as url
    ):
        try:
            streams = [Events(Visitor(url).get(str(number))) for number in range(20)]
            assert [each.until("text") for each in streams] == [{"text": "a"}] * 20
            wait_until(lambda: ask_postgres("count(*)") <= others + (8 if method == "start" else 0))
        finally:
            go_on.set()
        assert [each.until("done")["text"] for each in streams] == ["ab"] * 20
    wait_until(lambda: ask_postgres("count(*)") <= others)


def test_the_store_reuses_connections_and_recovers_from_cut_ones(gemini, database):
    opened = []

    def note(connection, **kwargs):
        opened.append(connection.connection)

    chat = get_model().chat(f"django:{database}", "a")
    connection_created.connect(note)
    for number in range(50):
        chat.update(title=str(number))
    assert 1 <= len(opened) < 25
    assert connections[database].connection is None
    opened[-1].close()
    with suppress(StoreError):
        chat.turns()
    assert chat.turns() == []


def test_many_threads_share_eight_connections(gemini, database):
    opened, most = [], []

    def note(connection, **kwargs):
        opened.append(connection.connection)
        most.append(sum(not each.closed for each in opened))

    def work(number):
        chat = get_model().chat(f"django:{database}", str(number))
        chat.extend([Message("user", "Hi"), Message("assistant", str(number))])
        return chat.messages[-1].text

    connection_created.connect(note)
    with ThreadPoolExecutor(60) as threads:
        assert list(threads.map(work, range(120))) == [str(number) for number in range(120)]
    assert max(most) <= 8
