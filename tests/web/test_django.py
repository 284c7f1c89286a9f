import asyncio
import subprocess
import sys
import unittest

import pytest
from django.conf import settings
from django.core import checks
from django.core.asgi import get_asgi_application
from django.db import connection, transaction
from django.test import AsyncClient, TestCase, override_settings

from browser_events import read_events
from google_interactions import ClosedError, RequestError
from google_interactions_django import chat_response, get_model, stream_response
from google_interactions_testing import Call, Say

pytestmark = pytest.mark.usefixtures("django_project")


@pytest.mark.parametrize("answer", ["One", "Two"])
def test_each_test_reaches_its_own_emulator(gemini, answer):
    gemini.script(answer)
    assert get_model().generate("Hi").text == answer
    assert get_model() is get_model()


def test_override_settings(gemini):
    with override_settings(GOOGLE_INTERACTIONS={"default": {"model": "gemini-2.5-pro"}}):
        assert get_model().name == "gemini-2.5-pro"
    assert get_model().name == "gemini-3.6-flash"


def test_the_system_check_names_a_bad_field():
    assert checks.run_checks() == []
    with override_settings(GOOGLE_INTERACTIONS={"fast": {"model": "m", "colour": 1}}):
        [error] = checks.run_checks()
    assert "'fast', colour" in error.msg


def test_without_the_setting_only_get_model_fails():
    with override_settings():
        del settings.GOOGLE_INTERACTIONS
        assert checks.run_checks() == []
        with pytest.raises(RequestError, match="GOOGLE_INTERACTIONS setting is missing"):
            get_model()


def test_a_response_that_is_never_read_closes_its_call(gemini, model):
    gemini.script(Say("a b", pace=60))
    with model.stream("Hi") as stream:
        stream_response(stream).close()
        with pytest.raises(ClosedError):
            stream.reply()


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_async_test_client_reads_it(gemini, route, wrapped):
    async def view(request):
        response = stream_response(get_model().stream("Hi"), reveal=["thoughts"])
        if wrapped:  # As middleware may.
            response.streaming_content = replacement()
        return response

    async def replacement():
        yield b'event: thought\ndata: {"text": "Replaced"}\n\n'

    async def get():
        return [chunk async for chunk in await AsyncClient().get("/")]

    route(view)
    gemini.script(Say("Hello", thoughts=["Hm"]))
    first = next(read_events(asyncio.run(get())))
    assert first == ("thought", {"text": "Replaced" if wrapped else "Hm"})


@pytest.mark.parametrize("pace", [0, 0.001])
def test_a_slow_async_reader_gets_every_event_in_order(gemini, model, pace):
    async def read(response):
        chunks = []
        async for chunk in response:
            chunks.append(chunk)
            await asyncio.sleep(0.003)
        return chunks

    words = [f"{n} " for n in range(300)]
    gemini.script(Say(words, pace=pace))
    *texts, last = read_events(asyncio.run(read(stream_response(model.stream("Hi")))))
    assert texts == [("text", {"text": word}) for word in words]
    assert last[0] == "done"


def test_a_browser_that_leaves_during_a_blocked_write_closes_its_call(gemini, model, route):
    async def visit():
        inbox = asyncio.Queue()
        inbox.put_nowait({"type": "http.request"})

        async def send(message):
            if b"event: text" in message.get("body", b""):
                inbox.put_nowait({"type": "http.disconnect"})
                await asyncio.Event().wait()

        scope = {"type": "http", "method": "GET", "path": "/", "headers": []}
        await get_asgi_application()(scope, inbox.get, send)

    gemini.script(Say(["a", "b"], pace=120))
    stream = model.stream("Hi", timeout=20)
    route(lambda request: stream_response(stream))
    asyncio.run(visit())
    with pytest.raises(ClosedError):
        stream.reply()


def test_a_client_that_runs_a_tool_does_not_import_django(gemini):
    gemini.script(Call("tool"), "Done.")
    code = """
import sys
from google_interactions import Client, Function
client = Client(require=["django"])
client.model("m").run("Hi", tools=[Function("tool", handler=str)])
assert not {"django", "flask", "google_interactions_web"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_missing_key_is_explained_on_the_console():
    code = """
import django
from django.conf import settings
from google_interactions_django import get_model
settings.configure(GOOGLE_INTERACTIONS={"default": {"model": "m"}})
django.setup()
try:
    get_model()
except Exception:
    pass
"""
    ended = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "GOOGLE_API_KEY" in ended.stderr


def test_a_tenants_key(gemini):
    gemini.script("Hello")
    get_model(api_key="tenant").generate("Hi")
    assert gemini.requests[0].headers["x-goog-api-key"] == "tenant"


@pytest.mark.parametrize("heartbeat", [15, None])
def test_tools_work_inside_the_requests_transaction(gemini, database, heartbeat):
    def count() -> int:
        return connection.cursor().execute("SELECT count(*) FROM uncommitted").fetchone()[0]

    gemini.script(Call("count"), "Done.")
    with transaction.atomic():
        connection.cursor().execute("CREATE TABLE uncommitted AS SELECT 1")
        stream = get_model().run_stream("Hi", tools=[count])
        response = stream_response(stream, reveal=["results"], heartbeat=heartbeat)
        assert dict(read_events(response))["tool_result"]["result"] == "1"
        assert count() == 1
        transaction.set_rollback(True)


def test_a_test_case_can_answer_on_the_requests_thread(gemini, database, route):
    def view(request, action):
        chat = get_model().chat("django:", "a")
        return chat_response(request, chat, action, launch=lambda id: chat.resume())

    class Case(TestCase):
        def runTest(self):
            assert b"event: done" in self.client.post("/send", {"message": "Hi"}).getvalue()
            assert self.client.get("/history").json()["turns"][0]["status"] == "completed"

    route(view, "<action>")
    gemini.script("Hello")
    result = unittest.TestSuite([Case()]).run(unittest.TestResult())
    assert (result.testsRun, result.errors, result.failures) == (1, [], [])
    assert get_model().chat("django:", "a").turns() == []
