import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from batches import asked
from google_interactions import (
    APIError,
    Client,
    ClosedError,
    DeadlineError,
    Media,
    RequestError,
    StoreError,
    hookimpl,
)
from google_interactions_ratelimit import RateLimit
from google_interactions_testing import Fail, Say
from services import free_port

SHORT = 0.3  # A timeout within which a call that is held back cannot go.


def spending(tokens, **more):
    return Say("Yes.", usage={"total_input_tokens": tokens, "total_output_tokens": 1}, **more)


def limited(limit, **options):
    return Client(plugins=[limit], **{"max_retries": 0} | options).model("gemini-3.6-flash")


def assert_held_back(gemini, model, prompt="Hello"):
    sent = len(gemini.requests)
    with pytest.raises(DeadlineError, match="rate limit"):
        model.generate(prompt, timeout=SHORT)
    assert len(gemini.requests) == sent


@pytest.fixture(autouse=True)
def clock(gemini, monkeypatch):
    """Starts at the top of a minute, and can skip ahead. Redis keeps its own time."""
    gemini.default = spending(10)
    real = time.time
    shift = [-(real() % 60)]
    monkeypatch.setattr(time, "time", lambda: real() + sum(shift))
    return shift.append


@pytest.fixture(params=["memory", "redis"])
def where(request):
    storage = "memory://" if request.param == "memory" else request.getfixturevalue("redis_url")
    return {"storage": storage, "key": uuid.uuid4().hex}


def test_no_more_requests_pass_than_the_limit_under_threads(gemini, where):
    model = limited(RateLimit(7, **where), timeout=20)
    with ThreadPoolExecutor(16) as pool:
        calls = [pool.submit(model.generate, "Hello") for _ in range(32)]
    assert len(gemini.requests) == 7
    assert sum(isinstance(call.exception(), DeadlineError) for call in calls) == 25


def test_a_request_waits_until_the_oldest_is_a_minute_old(clock, where):
    model = limited(RateLimit(1, **where))
    first = time.time()
    model.generate("Hello")
    clock(59.5 - (time.time() - first))
    model.generate("Hello")
    assert time.time() - first >= 60


def test_output_tokens_do_not_count(gemini, where):
    gemini.script(Say("Long.", usage={"total_input_tokens": 5, "total_output_tokens": 5000}))
    model = limited(RateLimit(tokens_per_minute=1000, **where), timeout=5)
    model.generate("Hello")
    assert model.generate("Hello").text == "Yes."


@pytest.mark.parametrize("limits", [(1, None), (None, 10)], ids=["requests", "tokens"])
def test_a_tenant_who_waits_holds_up_no_other(gemini, where, limits):
    held = threading.Event()

    class Watcher:
        @hookimpl(tryfirst=True)
        def exchange_starting(self, deadline):
            sleep = deadline.sleep
            deadline.sleep = lambda seconds: held.set() or sleep(seconds)

    model = Client(plugins=[RateLimit(*limits, **where), Watcher()]).model("gemini-3.6-flash")
    model.generate("Hello", context={where["key"]: "a"})
    waiting = model.stream("Hi", context={where["key"]: "a"})
    with ThreadPoolExecutor(1) as pool, closing(waiting):
        pool.submit(waiting.reply)
        assert held.wait(30)
        model.generate("Other", context={where["key"]: "b"}, timeout=30)
    assert asked(gemini) == ["Hello", "Other"]


def test_retries_count(gemini, where):
    gemini.script(Fail(503, retry_after=0))
    model = limited(RateLimit(2, **where), max_retries=1)
    model.generate("Hello")
    assert_held_back(gemini, model)


def test_tokens_beyond_the_estimate_are_charged(gemini, where, stream):
    gemini.script(spending(5000))
    model = limited(RateLimit(tokens_per_minute=1000, **where))
    model.generate("Hello", stream=stream)
    assert_held_back(gemini, model)


def test_what_the_estimate_took_in_excess_is_given_back(gemini, where):
    model = limited(RateLimit(tokens_per_minute=1000, **where), timeout=5)
    for _ in range(5):
        model.generate("word " * 600)
    assert len(gemini.requests) == 5


def test_a_refused_request_costs_no_tokens_but_an_abandoned_one_does(gemini, where):
    gemini.script(Fail(400), Say("One two three", pace=5))
    model = limited(RateLimit(tokens_per_minute=1000, **where), timeout=5)
    with pytest.raises(APIError):
        model.generate("word " * 600)
    with model.stream("word " * 600) as stream:
        next(stream)
        assert_held_back(gemini, model, "word " * 600)
    assert_held_back(gemini, model, "word " * 600)


def test_a_request_that_never_went_costs_no_tokens(gemini, clock):
    model = limited(RateLimit(1, 1000))
    model.generate("Hello")
    assert_held_back(gemini, model, "word " * 600)
    clock(61)
    assert model.generate("word " * 600, timeout=5).text == "Yes."


def test_a_late_refund_makes_no_room_in_the_next_window(gemini, clock):
    model = limited(RateLimit(tokens_per_minute=1000))
    with model.stream("word " * 600) as early:
        clock(119)
        gemini.script(spending(900))
        model.generate("Hello")
        early.reply()
    assert_held_back(gemini, model, "word " * 400)


@pytest.mark.parametrize("start", [0, 30, 58])
def test_a_burst_of_tokens_counts_in_full_for_a_minute_and_no_longer(gemini, clock, where, start):
    gemini.script(spending(1000))
    model = limited(RateLimit(tokens_per_minute=1000, **where))
    clock(start)
    model.generate("Hello")
    clock(45)
    assert_held_back(gemini, model)
    clock(16)
    assert model.generate("Hello", timeout=5).text == "Yes."


def test_tokens_count_from_when_the_request_goes_not_from_when_it_began_to_wait(gemini, clock):
    model = limited(RateLimit(2, 1000))
    for _ in range(2):
        model.generate("Hello")
    clock(58)
    gemini.script(Say("Unmetered.", usage={}))
    model.generate("word " * 600)
    clock(59.1 - time.time() % 60)
    assert_held_back(gemini, model, "word " * 600)


def test_a_request_larger_than_the_limit_gets_a_minute_to_itself(gemini, clock, where):
    gemini.script(spending(10), spending(5000))
    model = limited(RateLimit(tokens_per_minute=1000, **where), timeout=5)
    model.generate("Hello")
    assert_held_back(gemini, model, "word " * 4000)
    clock(61)
    model.generate("word " * 4000)
    assert_held_back(gemini, model)


def test_waiting_calls_go_in_the_order_in_which_they_came(gemini, clock):
    class Watcher:
        @hookimpl(tryfirst=True)
        def exchange_starting(self, request, deadline):
            """A call that is held back keeps looking at its deadline."""
            look, held = deadline.remaining, waiting[request.messages[0].text]
            deadline.remaining = lambda: held.set() or look()

    prompts = [f"{n}" + " word" * 600 for n in range(6)]
    waiting = {prompt: threading.Event() for prompt in prompts}
    gemini.default = spending(1000)
    client = Client(plugins=[RateLimit(tokens_per_minute=1000), Watcher()], timeout=60)
    with ThreadPoolExecutor(6) as pool:
        calls = []
        for prompt in prompts:
            calls.append(pool.submit(client.model("gemini-3.6-flash").generate, prompt))
            assert waiting[prompt].wait(60)
        for call in calls:
            call.result()
            clock(61)
    assert asked(gemini) == prompts


def test_a_file_is_not_estimated_by_its_size(gemini):
    model = limited(RateLimit(tokens_per_minute=10_000), timeout=5)
    photo = Media.from_bytes(bytes(1_000_000), "image/png")
    with model.stream(photo), model.stream(photo):
        assert len(gemini.requests) == 2


def test_closing_a_call_ends_its_wait(gemini):
    model = limited(RateLimit(1))
    model.generate("Hello")
    streams = [model.stream("Hello") for _ in range(2)]  # One waits for room, one for its turn.
    with ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(stream.reply) for stream in streams]
        time.sleep(0.2)
        for stream, call in reversed(list(zip(streams, waiting, strict=True))):
            stream.close()
            assert isinstance(call.exception(timeout=20), ClosedError)


def test_processes_share_a_budget_by_key(gemini, redis_url, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    program = (
        "import sys, google_interactions as g, google_interactions_ratelimit as r;"
        "limit = r.RateLimit(1, storage=sys.argv[1], key='shared');"
        "g.Client(plugins=[limit]).model('gemini-3.6-flash').generate('Hello')"
    )
    subprocess.run([sys.executable, "-c", program, redis_url], check=True)
    assert_held_back(gemini, limited(RateLimit(1, storage=redis_url, key="shared")))
    assert limited(RateLimit(1, storage=redis_url, key="other")).generate("Hello").text == "Yes."


def test_without_its_redis_nothing_is_sent_and_the_password_is_not_shown(gemini):
    model = limited(RateLimit(1, storage=f"redis://:hunter2@127.0.0.1:{free_port()}"))
    with pytest.raises(StoreError, match="rate limit") as caught:
        model.generate("Hello")
    assert "hunter2" not in str(caught.value)
    assert not gemini.requests


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs"),
        ({"requests_per_minute": 0}, "requests_per_minute"),
        ({"tokens_per_minute": "9"}, "tokens_per_minute"),
        ({"requests_per_minute": 1, "key": 7}, "key"),
        ({"requests_per_minute": 1, "storage": "sqlite:///limits.db"}, "memory://"),
        ({"requests_per_minute": 1, "storage": "redis://127.0.0.1:port"}, "malformed"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, cause):
    with pytest.raises(RequestError, match=cause):
        RateLimit(**settings)
