import _thread
import sys
import threading
from dataclasses import dataclass
from decimal import Decimal

import pytest

from batches import USAGE, answers, asked, echo, echoes, lines, numbered, wait_until
from google_interactions import Client, Function, PluginError, RequestError
from google_interactions_batch import Batch, read_results
from google_interactions_ratelimit import RateLimit
from google_interactions_testing import Call, Cite, Fail, Say
from services import free_port

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
DAILY = "Quota exceeded, limit: 20 requests per day."


def test_without_its_libraries_a_batch_names_its_own_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    with pytest.raises(PluginError, match=r"google-interactions\[batch\]"):
        Batch(model)


def test_a_result_holds_the_reply(batch, gemini, out, row_price):
    picture = {"type": "image", "mime_type": "image/png", "data": "cG5n"}
    cite = Cite("blå", "https://example.com/", "Sky")
    steps = [{"type": "model_output", "content": [picture]}]
    gemini.script(Say("Så blå\u2028", citations=[cite], steps=steps, usage=USAGE))
    summary = batch.run(numbered(1), out)
    (row,) = read_results(out)
    assert (row["status"], row["text"], row["parsed"]) == ("completed", "Så blå\u2028", None)
    assert row["citations"] == [{"url": cite.url, "title": "Sky", "start": 3, "end": 6}]
    assert row["media"][0]["data"] == "cG5n"
    assert row["usage"]["total_tokens"] == 2000
    assert Decimal(row["cost"]) == summary.cost == row_price > 0


def test_exactly_as_many_rows_as_asked_are_in_flight(batch, gemini, out):
    together = threading.Barrier(5, timeout=60)
    gemini.default = lambda request: (together.wait(), echo(request))[1]
    assert batch.run(numbered(20), out, concurrency=5).completed == 20
    assert len({request.connection for request in gemini.requests}) == 5


@pytest.mark.parametrize("output", [None, SCHEMA])
def test_an_incomplete_row_is_kept_marked_and_counted(model, gemini, out, output):
    gemini.script(Say('{"n": ', status="incomplete"))
    for _ in range(2):
        summary = Batch(model, output=output).run(numbered(1), out)
        assert (summary.ok, summary.incomplete, summary.completed) == (False, 1, 0)
    (row,) = read_results(out)
    assert (row["status"], row["text"], row["parsed"]) == ("incomplete", '{"n": ', None)
    assert len(gemini.requests) == 1


@dataclass
class Count:
    n: int


@pytest.mark.parametrize(
    ("defaults", "options"),
    [({}, {"output": SCHEMA}), ({"output": SCHEMA}, {}), ({}, {"output": Count})],
)
def test_output_is_held_to_its_schema(client, gemini, out, defaults, options):
    gemini.script('{"n": 1}', '{"n": "one"}')
    batch = Batch(client.model("gemini-3.6-flash", **defaults), **options)
    batch.run(numbered(2), out, concurrency=1)
    assert [row["parsed"] for row in read_results(out)] == [{"n": 1}]
    (failure,) = lines(out / "failures.jsonl")
    assert (failure["error"], failure["text"]) == ("OutputError", '{"n": "one"}')


@pytest.mark.parametrize("bad", [{"output": {"type": "text"}}, {"seed": "7"}, {"store": True}])
def test_a_bad_option_is_refused_at_once(model, bad):
    with pytest.raises(RequestError):
        Batch(model, **bad)


def test_functions_run_and_every_round_is_billed(model, gemini, out, row_price):
    call = Say(calls=[Call("look")], usage=USAGE)
    gemini.script(call, Say("seen", usage=USAGE), call, Fail(500))
    batch = Batch(model, tools=[Function("look", handler=lambda: "a view")])
    summary = batch.run(numbered(2), out, concurrency=1)
    assert (answers(out), summary.failed, summary.cost) == ({"r0": "seen"}, 1, 3 * row_price)


def test_a_fault_in_a_tool_stops_the_run(model, gemini, out, row_price):
    gemini.default = Say(calls=[Call("look")], usage=USAGE)
    batch = Batch(model, tools=[Function("look", handler=lambda: 1 / 0)])
    summary = batch.run(numbered(9), out, concurrency=1)
    assert "ZeroDivisionError" in summary.stopped and summary.cost == row_price


@pytest.mark.parametrize(
    ("fail", "wait"),
    [
        (Fail(429, DAILY), False),
        (Fail(429, "Quota exceeded, limit: 0, model: x"), True),
        (Fail(401, "Bad key."), True),
        (Fail(403, "Key revoked."), False),
        (Fail(404, "Not found."), False),
        (Fail(400, "API key not valid."), False),
    ],
)
def test_what_would_fail_every_row_stops_the_run(batch, gemini, out, fail, wait):
    gemini.script(echo, echo).default = fail
    summary = batch.run(numbered(50), out, concurrency=4, wait_for_quota=wait)
    assert fail.message in summary.stopped and not summary.ok
    assert (summary.completed, summary.failed, summary.remaining) == (2, 0, 48)
    assert len(gemini.requests) <= 2 + 4
    assert batch.run(numbered(50), out, limit=1).lost_requests == 0


@pytest.mark.parametrize(
    "fail",
    [
        Fail(402, "Your prepaid credits are depleted."),
        Fail(403, "Your API key was reported as leaked."),
        Fail(404, "Model 'gemni' not found."),
    ],
)
def test_the_run_stops_even_if_its_rows_attach_urls(model, gemini, out, fail):
    gemini.default = fail
    rows = [{"prompt": "q", "file": f"https://example.com/{n}.pdf"} for n in range(60)]
    summary = Batch(model, attach=["file"]).run(rows, out, concurrency=1, wait_for_quota=True)
    assert fail.message in summary.stopped
    assert (summary.remaining, len(gemini.requests)) == (60, 1)


@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_answer_is_a_failure_and_is_sent_again(batch, gemini, out, text, row_price):
    gemini.script(Say(text, usage=USAGE))
    summary = batch.run(numbered(1), out)
    assert (summary.failed, summary.completed, summary.cost) == (1, 0, row_price)
    assert batch.run(numbered(1), out).ok and answers(out) == echoes(1)


def test_the_same_denial_ten_times_stops_the_run_but_not_the_next(model, gemini, out):
    gemini.script(*[Fail(404, "Not found.")] * 20).default = echo
    rows = [{"prompt": "q", "file": f"https://example.com/{n}.pdf"} for n in range(30)]
    batch = Batch(model, attach=["file"])
    assert "the same error" in batch.run(rows, out, concurrency=1).stopped
    assert len(gemini.requests) == 10
    summary = batch.run(rows, out, concurrency=1)
    assert (summary.stopped, summary.completed, summary.failed) == (None, 20, 10)


def test_a_service_that_cannot_be_reached_stops_the_run(out):
    client = Client("a-key", base_url=f"http://127.0.0.1:{free_port()}", max_retries=0)
    summary = Batch(client.model("gemini-3.6-flash")).run(numbered(60), out, concurrency=1)
    assert (summary.failed, summary.remaining, summary.lost_requests) == (10, 50, 0)


def test_a_file_that_is_denied_fails_only_its_row(batch, model, gemini, out):
    gemini.script(Fail(403, "No access to the file."))
    rows = [{"prompt": "q", "file": f"https://example.com/{n}.pdf"} for n in range(2)]
    summary = Batch(model, attach=["file"]).run(rows, out, concurrency=1)
    assert (summary.stopped, summary.failed, summary.completed) == (None, 1, 1)


def test_the_run_can_wait_for_the_quota(batch, gemini, out):
    gemini.script(echo, Fail(429, DAILY, retry_after=0.6))
    seen = []
    assert batch.run(
        numbered(3), out, concurrency=1, wait_for_quota=True, on_progress=seen.append
    ).ok
    assert asked(gemini) == ["q0", "q1", "q1", "q2"]
    assert "the quota" in {summary.waiting for summary in seen}


def test_a_rate_limit_without_its_redis_stops_the_run(gemini, out):
    limit = RateLimit(9, storage=f"redis://127.0.0.1:{free_port()}")
    summary = Batch(Client(plugins=[limit]).model("gemini-3.6-flash")).run(numbered(20), out)
    assert "StoreError" in summary.stopped and summary.remaining == 20


@pytest.mark.parametrize(
    "bad", [{"concurrency": 0}, {"limit": 0}, {"max_cost": -1}, {"max_cost": "nan"}]
)
def test_bad_arguments_are_refused(batch, out, bad):
    with pytest.raises(RequestError, match="must be"):
        batch.run(numbered(1), out, **bad)


@pytest.mark.parametrize("twice", [False, True])
def test_ctrl_c_keeps_the_rows_in_flight_unless_it_comes_twice(batch, gemini, out, twice):
    release = threading.Event()
    gemini.default = lambda request: release.wait(60) and echo(request)

    def press(summary):
        wait_until(lambda: len(gemini.requests) == 3)
        if summary.stopped and not twice:
            release.set()
        else:
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        batch.run(numbered(9), out, concurrency=3, on_progress=press)
    release.set()
    assert answers(out) == echoes(0 if twice else 3)
    assert batch.run(numbered(9), out).ok and answers(out) == echoes(9)
    assert len(gemini.requests) == (12 if twice else 9)
