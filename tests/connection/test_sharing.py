import contextlib
import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from google_interactions import Client, InteractionsError
from google_interactions_testing import Fail, HangUp, Raw, Say
from wire import eventually


@pytest.fixture
def echo(gemini):
    gemini.default = lambda request: request.json["input"][0]["content"][0]["text"]


def ask(model, name, times=5):
    questions = [f"{name} asks {n}" for n in range(times)]
    answers = [model.generate(q, stream=bool(n % 2)).text for n, q in enumerate(questions)]
    assert answers == questions


def connections(gemini):
    return len({request.connection for request in gemini.requests})


def test_one_connection_serves_calls_streams_and_errors(gemini, model, echo):
    gemini.script(Fail(400))
    with pytest.raises(InteractionsError):
        model.stream("Hi").reply()
    ask(model, "one")
    assert connections(gemini) == 1


def test_closing_the_client_closes_its_connections(gemini, client, model, echo):
    ask(model, "one")
    client.with_options(timeout=1).close()
    ask(model, "two")
    assert connections(gemini) == 1
    client.close()
    eventually(lambda: gemini.open_connections == 0)


def test_a_child_cannot_close_its_parents_call(gemini, model):
    waiting, go_on = threading.Event(), threading.Event()
    gemini.script(lambda request: waiting.set() or (go_on.wait(20) and "a"))
    stream = model.stream("Hi")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(stream.reply)
        waiting.wait(20)
        child = multiprocessing.get_context("fork").Process(target=stream.close)
        child.start()
        child.join()
        go_on.set()
        assert reply.result().text == "a"


def test_64_threads(gemini, model, echo):
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(lambda n: ask(model, n), range(64)))
    assert connections(gemini) <= 64


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_open_their_own_connections(gemini, model, echo):
    ask(model, "parent")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=ask, args=(model, n)) for n in range(8)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    ask(model, "parent again")
    assert [child.exitcode for child in children] == [0] * 8
    assert connections(gemini) == 9


GREENLETS = """
from gevent import monkey; monkey.patch_all()
import gevent.pool
from google_interactions import Client, DeadlineError

model = Client().model("m")
def ask(n):
    try:
        return model.generate(f"is {n}", stream=bool(n % 2), timeout=0.5 if n == 7 else 60).text
    except DeadlineError:
        return "late"
print(*gevent.pool.Pool(30).map(ask, range(30)), sep=",")
"""


def test_greenlets_keep_their_own_answers_and_deadlines(gemini):
    gemini.default = lambda request: Say(request.json["input"][0]["content"][0]["text"], delay=1)
    done = subprocess.run([sys.executable, "-c", GREENLETS], capture_output=True, text=True)
    assert done.stdout.strip().split(",") == ["late" if n == 7 else f"is {n}" for n in range(30)]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts sockets in /proc")
def test_10_000_mixed_calls_leave_memory_and_sockets_flat(gemini):
    model = Client(max_retries=0).model("m")
    actions = ["a b", Fail(503), HangUp(), Say("a", then=HangUp()), Raw(b"{"), "c", Fail(429)]

    def after(calls):
        for n in range(calls):
            gemini.default = actions[n % len(actions)]
            with contextlib.suppress(InteractionsError):
                if n % 3:
                    model.generate("Hi", stream=n % 3 == 1)
                else:
                    next(model.stream("Hi"))
        gemini.requests.clear()
        eventually(lambda: gemini.open_connections <= 1)
        gc.collect()
        return sys.getallocatedblocks(), len(os.listdir("/proc/self/fd"))

    (blocks, files), (blocks_after, files_after) = after(500), after(9_500)
    assert blocks_after - blocks < 1_000
    assert files_after - files <= 2
