"""Each failure that the service reports gets the class, the reach and the retries that it needs."""

import json
import pickle

import pytest

import google_interactions as gi
from google_interactions_testing import Fail, Raw, Say

ACCOUNT, MODEL, REQUEST = (True, False), (False, True), (False, False)
NO_FILE = "You do not have permission to access the File a1b2 or it may not exist."
TOO_LONG = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
PERMANENT = [
    (429, "Your project has exceeded its monthly spending cap.", gi.QuotaError, ACCOUNT),
    (429, "Your prepayment credits are depleted.", gi.QuotaError, ACCOUNT),
    (402, "Payment required.", gi.QuotaError, ACCOUNT),
    (401, "Bad credentials.", gi.AuthenticationError, ACCOUNT),
    (400, "API key expired. Please renew the API key.", gi.AuthenticationError, ACCOUNT),
    (403, "Your API key was reported as leaked.", gi.AuthenticationError, ACCOUNT),
    (403, "The API has not been used before or it is disabled.", gi.AuthenticationError, ACCOUNT),
    (403, "This API method requires billing to be enabled.", gi.AuthenticationError, ACCOUNT),
    (400, "User location is not supported for the API use.", gi.APIError, ACCOUNT),
    (400, "The free tier is not available in your country.", gi.APIError, ACCOUNT),
    (429, "Rate limit exceeded (limit: 20 requests per day).", gi.QuotaError, MODEL),
    (429, "Check your plan and billing details. limit: 0, model: m", gi.QuotaError, MODEL),
    (404, "Model 'm' not found.", gi.APIError, MODEL),
    (404, "models/m is not found for API version v1beta.", gi.APIError, MODEL),
    (403, "Your project has no access to this model.", gi.AuthenticationError, MODEL),
    (403, NO_FILE, gi.MissingFileError, REQUEST),
    (403, "The agent lacks storage.objects.get access.", gi.AuthenticationError, REQUEST),
    (403, "The caller does not have permission", gi.AuthenticationError, REQUEST),
    (400, TOO_LONG, gi.ContextLengthError, REQUEST),
    (
        400,
        "The input exceeds the maximum number of tokens allowed.",
        gi.ContextLengthError,
        REQUEST,
    ),
    (400, "Corrupted thought signature.", gi.SignatureError, REQUEST),
    (400, "Unable to submit because Thought signature is not valid.", gi.SignatureError, REQUEST),
    (400, "Function call is missing a thought_signature.", gi.SignatureError, REQUEST),
    (400, "This model does not support that.", gi.APIError, REQUEST),
    (526, "Invalid certificate.", gi.ServerError, REQUEST),
]


@pytest.fixture(params=["google_interactions", "google_genai"])
def model(request, gemini, monkeypatch):
    monkeypatch.setattr(gi.Deadline, "sleep", lambda self, seconds: None)
    with gi.Client(max_retries=2) as client:
        yield client.model("m", dialect=request.param)


def failure(model, stream=False):
    with pytest.raises(gi.APIError) as caught:
        model.generate("Hi", stream=stream)
    return pickle.loads(pickle.dumps(caught.value))


@pytest.mark.parametrize("mid_stream", [False, True])
def test_a_permanent_error_takes_one_request_and_tells_its_reach(gemini, model, mid_stream):
    for count, (status, message, kind, reach) in enumerate(PERMANENT, 1):
        if mid_stream and status == 526:  # Only a gateway sends it, before any stream.
            continue
        fail = Fail(status, message)
        gemini.script(Say("So far", then=fail) if mid_stream else fail)
        error = failure(model, mid_stream)
        assert (type(error), error.message) == (kind, message)
        assert (error.affects_all_requests, error.affects_model) == reach, message
        assert len(gemini.requests) == count


def test_a_short_limit_that_mentions_billing_is_retried(gemini, model):
    gemini.script(Fail(429, "Check your plan and billing details. limit: 1000000"), "Done")
    assert model.generate("Hi").text == "Done"


def test_a_reason_in_the_details_counts(gemini, model):
    body = {
        "error": {"code": 403, "message": "No model.", "details": [{"reason": "SERVICE_DISABLED"}]}
    }
    gemini.script(Raw(json.dumps(body).encode(), status=403))
    assert failure(model).affects_all_requests


@pytest.mark.parametrize("fail", [Fail(403, NO_FILE), Fail(400, "Corrupted thought signature.")])
def test_an_error_in_the_history_names_the_repair(gemini, model, fail):
    gemini.script(fail)
    assert "chat.repair(error)" in str(failure(model))


@pytest.mark.parametrize(
    "fault",
    [
        Fail(409, code="aborted"),
        Fail(400, code="malformed_function_call"),
        Fail(400, code="malformed_tool_call"),
        Raw(b"<html>Unknown error</html>", status=520),
        Raw(b"<html>Timeout</html>", status=524),
    ],
)
def test_a_transient_error_is_retried_within_max_retries(gemini, model, stream, fault):
    gemini.script(fault, "Done", fault, fault, fault, "Too late")
    assert model.generate("Hi", stream=stream).text == "Done"
    assert failure(model, stream).retryable
    assert len(gemini.requests) == 5


def test_generate_content_retries_a_malformed_call(gemini, stream, monkeypatch):
    monkeypatch.setattr(gi.Deadline, "sleep", lambda self, seconds: None)
    gemini.script(Say(status="malformed_function_call"), "Done")
    with gi.Client() as client:
        reply = client.model("m", dialect="google_genai").generate("Hi", stream=stream)
    assert reply.text == "Done"
