"""Each framework's response, through a real server and a real socket."""

import threading
from contextlib import ExitStack, contextmanager

import flask
import pytest
import requests
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.db.backends.signals import connection_created
from django.test import override_settings
from django.utils import timezone, translation

import google_interactions_django
import google_interactions_flask
from browser_events import read_events, wait_until
from google_interactions import Client, ClosedError, Function, MemoryStore, hookimpl
from google_interactions_testing import Call, Fail, Say
from web_servers import Events, Visitor, asgi_server, wsgi_server

DJANGO = ["django-wsgi-sync", "django-wsgi-async", "django-asgi-sync", "django-asgi-async"]


@pytest.fixture(params=["flask", *DJANGO])
def serve(request, route):
    """Call it with a function that makes a stream, to get a URL that answers with that."""

    def start(make_stream, **options):
        if request.param == "flask":
            app = flask.Flask(__name__)
            app.get("/")(
                lambda: google_interactions_flask.stream_response(make_stream(), **options)
            )
            return stack.enter_context(wsgi_server(app))

        def view(request):
            return google_interactions_django.stream_response(make_stream(), **options)

        async def async_view(request):
            return view(request)

        route(async_view if request.param.endswith("async") else view)
        if "asgi" in request.param:
            return stack.enter_context(asgi_server(get_asgi_application()))
        return stack.enter_context(wsgi_server(get_wsgi_application()))

    gzip = override_settings(MIDDLEWARE=["django.middleware.gzip.GZipMiddleware"])
    with gzip, ExitStack() as stack:
        yield start


@contextmanager
def visit(url):
    with requests.get(url, stream=True, timeout=20) as response:
        assert response.headers["Content-Type"].startswith("text/event-stream")
        yield read_events(response.iter_content(None))


class Endings(list):
    @hookimpl
    def exchange_finished(self, error):
        self.append(type(error))

    __hash__ = object.__hash__


def test_each_piece_arrives_before_the_next_is_written(gemini, model, serve):
    seen = threading.Semaphore(0)
    gemini.script(Say(["a", "b", "c"], pace=seen.acquire))
    texts = []
    with visit(serve(lambda: model.stream("Hi"))) as events:
        for _, data in events:
            texts.append(data["text"])
            seen.release()
    assert texts == ["a", "b", "c", "abc"]


def leave_early(serve, caplog, **options):
    endings = Endings()
    chat = Client(plugins=[endings]).model("gemini-3.6-flash").chat()
    with visit(serve(lambda: chat.stream("Hi"), **options)) as events:
        assert next(events)[0] == "text"
    wait_until(lambda: endings)
    assert (endings, chat.messages) == ([ClosedError], [])
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_leaving_closes_the_call(gemini, serve, caplog):
    gemini.script(Say(["a"] * 5000, pace=0.01))
    leave_early(serve, caplog)
    wait_until(lambda: gemini.open_connections == 0)


@pytest.mark.parametrize("serve", DJANGO[2:], indirect=True)
def test_under_asgi_leaving_closes_a_silent_call(gemini, serve, caplog):
    gemini.script(Say(["a", "b"], pace=120))
    leave_early(serve, caplog)


@pytest.mark.parametrize("serve", DJANGO[2:], indirect=True)
def test_under_asgi_visitors_do_not_wait_for_each_other(gemini, model, serve):
    gemini.default = Say(["a", "b"], pace=120)
    url = serve(lambda: model.stream("Hi"))
    with ExitStack() as stack:
        visitors = [stack.enter_context(visit(url)) for _ in range(40)]
        assert [next(events) for events in visitors] == [("text", {"text": "a"})] * 40


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("serve", DJANGO, indirect=True)
def test_django_tools_use_the_database_and_leave_nothing_open(gemini, database, serve, parallel):
    opened = []

    def note(connection, **kwargs):
        opened.append(connection)

    def count() -> int:
        with connection.cursor() as cursor:
            return cursor.execute("SELECT 41 + 1").fetchone()[0]

    def chat():
        model = google_interactions_django.get_model()
        return model.chat("django:", "a", tools=[count], parallel=parallel)

    connection_created.connect(note)  # By a weak reference, so only for this test.
    gemini.script(Say(calls=[Call("count"), Call("count")]), "Done.")
    with visit(serve(lambda: chat().stream("Hi"))) as events:
        assert list(events)[-1][0] == "done"
    assert gemini.requests[1].json["input"][-1]["result"][0]["text"] == "42"
    assert [message.text for message in chat().messages] == ["Hi", "Done."]
    assert opened
    wait_until(lambda: all(each.connection is None for each in opened))


@pytest.mark.parametrize("serve", DJANGO, indirect=True)
def test_django_tools_see_the_language_and_time_zone(gemini, model, serve):
    def where() -> str:
        return f"{translation.get_language()} {timezone.get_current_timezone_name()}"

    def make_stream():
        translation.activate("nb")
        timezone.activate("Europe/Oslo")
        return model.run_stream("Hi", tools=[where])

    gemini.script(Call("where"), "Done.")
    with visit(serve(make_stream)) as events:
        list(events)
    assert gemini.requests[1].json["input"][-1]["result"][0]["text"] == "nb Europe/Oslo"


def test_the_apps_own_code_stays_on_the_views_thread(gemini, serve, request):
    if request.node.callspec.params["serve"].endswith("-async"):
        pytest.skip("An async view runs on an event loop")
    local, seen = threading.local(), {}

    def note(place):
        seen.setdefault(place, set()).add(getattr(local, "tenant", None))
        return True

    class Store(MemoryStore):
        def __getattribute__(self, name):
            if (
                name in ("load", "save", "read", "write")
                and "lease" not in threading.current_thread().name
            ):
                note("store")
            return super().__getattribute__(name)

    class Redactor:
        @hookimpl
        def transform_request(self, request):
            note("transform")

    def make_stream():
        local.tenant = "a"
        model = Client(plugins=[Redactor()]).model("gemini-3.6-flash")
        tool = Function("act", handler=lambda: note("tool"))
        return model.chat(Store(), "1", tools=[tool], approve=lambda _: note("approve")).stream(
            "Hi"
        )

    gemini.script(Call("act"), "Done.")
    with visit(serve(make_stream)) as events:
        assert list(events)[-1][0] == "done"
    assert seen == {place: {"a"} for place in ("store", "transform", "approve", "tool")}


def test_a_stream_that_the_view_has_entered_has_heartbeats(gemini, model, serve):
    heard = threading.Event()
    gemini.script(Say(["a", "b"], pace=heard.wait))
    url, body = serve(model.stream("Hi").__enter__, heartbeat=0.01), b""
    for chunk in requests.get(url, stream=True, timeout=30).iter_content(None):
        body += chunk
        if b"\n:\n\n" in body:
            heard.set()
    assert list(read_events([body]))[-1][1]["text"] == "ab"


def test_the_heartbeat_frees_the_thread_of_a_visitor_who_left_a_silent_call(gemini, serve, caplog):
    gemini.script(Say(["a", "b"], pace=120))
    leave_early(serve, caplog, heartbeat=0.02)
    wait_until(lambda: "google-interactions-request" not in str(threading.enumerate()))


@pytest.mark.parametrize("method", ["stream", "start"])
def test_there_are_heartbeats_in_every_kind_of_silence(gemini, serve, method, request):
    # A WSGI server's thread cannot write while it runs an ordinary stream's tool.
    in_tools = method == "start" or "asgi" in request.node.callspec.params["serve"]
    waiting, heard = threading.Event(), threading.Semaphore(0)

    def silence():
        waiting.set()
        assert heard.acquire(timeout=30)

    class SlowRetries:
        @hookimpl
        def exchange_starting(self, attempt):
            if attempt:
                silence()

    gemini.script(
        lambda request: silence() or Fail(503, retry_after=0),
        Call("silence" if in_tools else "unknown"),
        Say(["a"], pace=silence),
    )
    chat = Client(plugins=[SlowRetries()]).model("gemini-3.6-flash").chat(tools=[silence])
    url = serve(lambda: getattr(chat, method)("Hi"), heartbeat=0.01)
    body, beats, silences = b"", 0, 0
    for chunk in requests.get(url, stream=True, timeout=30).iter_content(None):
        body += chunk
        beats += waiting.is_set() and chunk.endswith(b":\n\n")
        if beats == 3:
            waiting.clear()
            beats, silences = 0, silences + 1
            heard.release()
    assert (silences, list(read_events([body]))[-1][0]) == (3 + in_tools, "done")


def test_a_followed_turn_honours_last_event_id(gemini, model, serve):
    gate = threading.Semaphore(0)
    gemini.script(Say(["a", "b", "c"], pace=gate.acquire))
    chat = model.chat()
    visitor = Visitor(serve(chat.follow))
    assert visitor.get("").status_code == 204
    chat.start("Hi")
    first = Events(visitor.get(""))
    first.until("text")
    first.leave()
    second = Events(visitor.get("", headers={"Last-Event-ID": first.last_id}))
    third = Events(visitor.get("", headers={"Last-Event-ID": "nonsense"}))
    gate.release(3)
    assert second.until("done") == third.until("done")
    assert (first.text, second.text, third.text) == ("a", "bc", "abc")


@pytest.mark.parametrize("serve", DJANGO, indirect=True)
def test_a_background_turn_has_the_language_and_leaves_nothing_open(gemini, database, serve):
    opened = []

    def note(connection, **kwargs):
        opened.append(connection)

    def where() -> str:
        connection.ensure_connection()
        return f"{translation.get_language()} {timezone.get_current_timezone_name()}"

    def approve(call):
        connection.ensure_connection()
        return True

    def make_stream():
        translation.activate("nb")
        timezone.activate("Europe/Oslo")
        return Client().model("m").chat(tools=[where], approve=approve).start("Hi")

    connection_created.connect(note)
    gemini.script(Call("where"), lambda _: str([each.connection for each in opened]))
    with visit(serve(make_stream)) as events:
        assert list(events)[-1][1]["text"] == "[None]"
    assert gemini.requests[1].json["input"][-1]["result"][0]["text"] == "nb Europe/Oslo"
