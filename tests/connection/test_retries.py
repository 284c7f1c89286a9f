import email.utils
import json
import socket
import time

import pytest

from google_interactions import (
    APIError,
    Client,
    Deadline,
    QuotaError,
    RateLimitError,
    ServerError,
    TransportError,
)
from google_interactions_testing import Fail, HangUp, Raw, Say


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(Deadline, "sleep", lambda self, seconds: waits.append(seconds))
    return waits


@pytest.fixture
def model(gemini, waits):
    return Client().model("m")


@pytest.mark.parametrize(
    "fault",
    [*map(Fail, (408, 429, 500, 502, 503, 504)), HangUp(), Say(then=HangUp()), Say(then=Fail(503))],
)
def test_a_passing_fault_is_retried(gemini, model, fault):
    gemini.script(fault, "a b", fault, "a b")
    assert model.generate("Hi").text == "a b"
    assert list(model.stream("Hi").iter_text()) == ["a", " b"]
    assert gemini.requests[0].body == gemini.requests[1].body


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 409, 413, 499, 501])
def test_a_lasting_one_is_not(gemini, model, waits, status):
    gemini.script(Fail(status, retry_after=1))
    with pytest.raises(APIError):
        model.generate("Hi")
    assert not waits


def test_four_retries_back_off_with_jitter_and_are_logged(gemini, model, waits, caplog):
    gemini.default = Fail(503, "You said: my diagnosis")
    with pytest.raises(ServerError):
        model.generate("my diagnosis")
    assert len(gemini.requests) == 5
    ratios = [wait / base for wait, base in zip(waits, [0.5, 1, 2, 4], strict=True)]
    assert all(0.75 <= ratio <= 1.25 for ratio in ratios) and len(set(ratios)) == 4
    assert [record.getMessage()[:12] for record in caplog.records] == [
        f"Retry {n} of 4" for n in "1234"
    ]
    assert "diagnosis" not in caplog.text


def test_a_refused_connection_is_retried(waits):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        client = Client("key", base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(TransportError, match="refused"):
            client.model("m").generate("Hi")
    assert len(waits) == 4


def test_nothing_is_retried_once_output_has_reached_the_caller(gemini, model):
    gemini.script(Say("a", then=Fail(503)), Say("a", then=Fail(503)), "b")
    with pytest.raises(ServerError):
        list(model.stream("Hi"))
    assert len(gemini.requests) == 1
    assert model.generate("Hi", stream=True).text == "b"  # Here, none had.


def limited(header=None, info=None, message="Please retry in 1.5s."):
    error = {"code": 429, "message": message, "details": [{"retryDelay": info}] if info else []}
    headers = {"Retry-After": header} if header else {}
    return Raw(json.dumps({"error": error}).encode(), status=429, headers=headers)


def test_the_wait_comes_from_the_header_then_the_details_then_the_message(gemini, model, waits):
    date = email.utils.formatdate(time.time() + 50, usegmt=True)
    gemini.script(limited("7", "3s"), limited("nan", "3s"), limited(), limited(date), "a")
    model.generate("Hi")
    assert 7 <= waits[0] <= 14 and 3 <= waits[1] <= 6 and 1.5 <= waits[2] <= 3 and waits[3] > 20


@pytest.mark.parametrize(
    ("reply", "timeout", "kind", "retry_after"),
    [
        (limited("86400"), None, RateLimitError, 86400),
        (limited(message="retry in 1h2m3s"), None, RateLimitError, 3723),
        (limited("61"), 600, RateLimitError, 61),
        (limited("30"), 20, RateLimitError, 30),
        (limited("1", message="limit: 20 requests per day"), None, QuotaError, 1),
    ],
)
def test_a_useless_wait_raises_at_once(gemini, model, waits, reply, timeout, kind, retry_after):
    gemini.script(reply)
    with pytest.raises(RateLimitError) as caught:
        model.generate("Hi", timeout=timeout)
    assert (caught.type, caught.value.retry_after, waits) == (kind, retry_after, [])
