import json
import pickle
import time

import pytest

import google_interactions as gi
from google_interactions_testing import Fail, Raw, Say, sse
from wire import completed, document, events, output, text_events


def error(code, message="The reason.", **fields):
    return {"error": {"code": code, "message": message, **fields}}


def failure(model, stream=False):
    with pytest.raises(gi.InteractionsError) as caught:
        model.generate("Hi", stream=stream)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), vars(copy)) == (
        caught.type,
        str(caught.value),
        vars(caught.value),
    )
    return caught.value


PER_DAY = [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "5s"}]
MEANINGS = [
    (400, error("invalid_request"), gi.APIError),
    (400, error("safety"), gi.BlockedError),
    (400, error("PROHIBITED_CONTENT"), gi.BlockedError),
    (400, error(400, details=[{"reason": "API_KEY_INVALID"}]), gi.AuthenticationError),
    (401, error(401, status="UNAUTHENTICATED"), gi.AuthenticationError),
    (402, error("payment_required"), gi.QuotaError),
    (403, error("permission_denied"), gi.AuthenticationError),
    (429, error("too_many_requests", "limit: 0.5 per minute"), gi.RateLimitError),
    (429, error("too_many_requests", "limit: 20 requests per day"), gi.QuotaError),
    (429, error(429, "limit: 0, model: m. Please retry in 3s."), gi.QuotaError),
    (429, error(429, details=PER_DAY), gi.QuotaError),
    (429, error("quota_exceeded"), gi.QuotaError),
    (501, error("unimplemented"), gi.ServerError),
    (503, error(503, status="UNAVAILABLE"), gi.ServerError),
    (504, error("gateway_timeout"), gi.ServerError),
]
BODIES = {
    "object": lambda e: json.dumps(e).encode(),
    "array": lambda e: json.dumps([e], indent=1).encode(),
    "frame": lambda e: sse(e | {"event_type": "error"}),
}
ENDINGS = {
    "event": BODIES["frame"],
    "bare": BODIES["object"],
    "bare lines": lambda e: BODIES["array"](e) + b"\n\n",
    "failed": lambda e: sse(completed("failed", errors=[e["error"]])),
}


@pytest.mark.parametrize("shape", BODIES)
def test_http_errors(gemini, model, stream, shape):
    for status, body, kind in MEANINGS:
        gemini.script(Raw(BODIES[shape](body), status=status))
        found = failure(model, stream)
        assert (type(found), found.status_code) == (kind, status)
        assert (found.code, found.message) == (body["error"]["code"], body["error"]["message"])


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize("shape", ENDINGS)
def test_errors_in_mid_stream(gemini, model, shape, cut):
    for _, body, kind in MEANINGS:
        whole = sse(*text_events("so ", "far")[:-1]) + ENDINGS[shape](body)
        gemini.script(Raw([whole[i : i + 9] for i in range(0, len(whole), 9)], cut=cut))
        found = failure(model, stream=True)
        assert (type(found), found.message) == (kind, body["error"]["message"])
        assert found.partial_text == "so far"


def test_errors_inside_an_unstreamed_200(gemini, model):
    gemini.script(
        document(output("so far"), status="failed", errors=[error("SAFETY")["error"]]),
        document(output("so far") | error(14)),
    )
    for kind in (gi.BlockedError, gi.ServerError):
        found = failure(model)
        assert (type(found), found.message, found.partial_text) == (kind, "The reason.", "so far")


@pytest.mark.parametrize(
    ("status", "kind"),
    [("failed", gi.APIError), ("cancelled", gi.APIError), ("in_progress", gi.ProtocolError)],
)
def test_a_status_that_is_no_answer(gemini, model, stream, status, kind):
    gemini.script(events(completed(status)) if stream else document(status=status))
    found = failure(model, stream)
    assert type(found) is kind and status in str(found)


def test_a_page_from_a_proxy(gemini, model, stream):
    page = b"<html><style>p {}</style><h1>Bad &amp; gateway</h1>\n<p>\xff</p></html>"
    gemini.script(*(Raw(page, status=s, headers={"Content-Type": "text/html"}) for s in (502, 200)))
    found = failure(model, stream)
    assert (type(found), found.message) == (gi.ServerError, "Bad & gateway \ufffd")
    assert type(failure(model, stream)) is gi.ProtocolError


def test_an_error_keeps_its_status_when_its_body_is_cut(gemini, model):
    gemini.script(Raw(b'{"err', status=401, cut=True))
    assert type(failure(model)) is gi.AuthenticationError


def test_a_block_in_both_modes(gemini, model, stream):
    gemini.script(Say("a", then=Fail(400, code="recitation")))
    assert type(failure(model, stream)) is gi.BlockedError


BLOCK = {"error": {"code": "safety", "message": "No"}}


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Raw(sse({"event_type": "ping"}, BLOCK), status=400), gi.BlockedError),
        (Raw(b"<p>&#" + b"1" * 5000 + b";</p>", status=502), gi.ServerError),
    ],
    ids=["in a later frame", "an endless entity"],
)
def test_odd_error_bodies(gemini, model, stream, answer, kind):
    gemini.script(answer)
    with pytest.raises(kind):
        model.generate("Hi", stream=stream)


def test_bare_json_that_comes_well_before_done(gemini, model):
    def body():
        yield json.dumps(BLOCK).encode() + b"\n\n"
        time.sleep(0.05)
        yield b"data: [DONE]\n\n"

    gemini.script(Raw(body()))
    with pytest.raises(gi.BlockedError):
        model.generate("Hi", stream=True)
