"""`Stream.wait`, which moves each request to a helper thread."""

import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from google_interactions import Client, ClosedError, ServerError, hookimpl
from google_interactions_testing import Fail, Say


def test_waiting_loses_no_event(gemini, model):
    gate = threading.Event()
    gemini.script(Say(["a", "b"], pace=gate.wait))
    stream = model.stream("Hi")
    assert (stream.wait(30), stream.wait(0), next(stream).text) == (True, True, "a")
    assert not stream.wait(0.01)
    gate.set()
    assert (list(stream.iter_text()), stream.wait(0), stream.reply().text) == (["b"], True, "ab")


def test_an_error_reaches_the_reader_with_its_progress(gemini, model):
    gemini.script(Say("Half", then=Fail(500)))
    stream = model.stream("Hi")
    with pytest.raises(ServerError) as caught:
        while True:
            if stream.wait(30):
                next(stream)
    assert caught.value.partial_text == "Half"


def test_closing_ends_the_request_and_leaves_the_threads_context(gemini):
    happened = []

    class Meter:
        @hookimpl
        def exchange_finished(self, error):
            happened.append(type(error))

    @contextmanager
    def context():
        try:
            yield
        finally:
            happened.append(threading.current_thread().name)

    gemini.script(Say("a b", pace=60))
    stream = Client(plugins=[Meter()]).model("m").stream("Hi")
    assert stream.wait(30, thread_context=context)
    stream.close()
    assert happened == [ClosedError, "google-interactions-request"]


def test_helper_threads_work_if_gevent_patches_after_the_import(gemini):
    code = """
import asyncio
import google_interactions._streams.bridge, google_interactions._streams.relay
from google_interactions import Client
from gevent import monkey; monkey.patch_all()
model = Client().model("m")
stream = model.stream("Hi")
assert stream.wait(30)
async def read():
    async with model.stream("Hi") as stream:
        return (await stream.areply()).text
print(stream.reply().text, asyncio.run(read()))
"""
    gemini.default = "Hello"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=30)
    assert ended.stdout == "Hello Hello\n", ended.stderr
