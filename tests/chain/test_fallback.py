import flask
import pytest

from google_interactions import (
    APIError,
    Function,
    InteractionsError,
    Profile,
    RequestError,
    ServerError,
    hookimpl,
)
from google_interactions_fallback import Fallback
from google_interactions_flask import stream_response
from google_interactions_testing import Call, Fail, HangUp, Say
from modes import models_asked

FIRST, LITE, OLD = "gemini-3.6-flash", "gemini-3.5-flash-lite", "gemini-2.5-flash-lite"
BUSY = Fail(503, retry_after=0)
MCP = {
    "google_interactions": {"type": "mcp_server", "name": "pay", "url": "https://pay.invalid"},
    "google_genai": {"mcpServers": [{"name": "pay"}]},
}
LOOK = Function("look", handler=lambda: "seen")


def test_the_next_model_answers_without_a_retry_of_the_first(gemini, model_with, call, charges):
    gemini.script(Fail(503), "From the second.")
    reply = call(model_with(Fallback(LITE), max_retries=4))
    assert (reply.text, reply.model) == ("From the second.", LITE)
    assert call.shown == (reply.text if call.is_live else "")
    assert models_asked(gemini) == [charge.model for charge in charges] == [FIRST, LITE]


@pytest.mark.parametrize(
    "failure",
    [
        Fail(500),
        Fail(429),
        Fail(429, "Quota exceeded for requests per day"),
        Fail(404, "The model is not found"),
        Say(then=Fail(503)),
    ],
)
def test_these_failures_go_to_the_next_model(gemini, model_with, failure):
    gemini.script(failure, "Yes.")
    assert model_with(Fallback(LITE)).stream("Hello").reply().model == LITE


@pytest.mark.parametrize(
    "failure", [Fail(400), Fail(401), Fail(429, "The project exceeded its monthly spending cap")]
)
def test_a_failure_that_no_model_escapes_is_raised(gemini, model_with, failure):
    gemini.script(failure)
    with pytest.raises(APIError):
        model_with(Fallback(LITE), max_retries=4).generate("Hello")
    assert models_asked(gemini) == [FIRST]


def test_it_falls_back_only_while_the_caller_has_seen_nothing(gemini, model_with, call):
    gemini.script(Say("Half an", then=Fail(503)), "Whole.")
    model = model_with(Fallback(LITE))
    if call.is_live:
        with pytest.raises(ServerError) as caught:
            call(model)
        assert caught.value.partial_text == call.shown == "Half an"
    else:
        assert call(model, stream=True).text == "Whole."


def test_only_the_last_model_is_retried_and_its_error_is_raised(gemini, model_with):
    gemini.script(BUSY, BUSY, BUSY, Fail(503, "Still busy"))
    with pytest.raises(ServerError, match="Still busy"):
        model_with(Fallback(FIRST, LITE, OLD), max_retries=1).generate("Hello")
    assert models_asked(gemini) == [FIRST, LITE, OLD, OLD]


def test_a_dropped_connection_is_retried_on_the_same_model(gemini, model_with):
    gemini.script(HangUp(), "Yes.")
    assert model_with(Fallback(LITE), max_retries=1).generate("Hello").model == FIRST


def test_the_thinking_level_becomes_the_nearest_that_the_model_has(gemini, model_with):
    gemini.script(BUSY, "Yes.")
    model_with(Fallback("gemini-3.8-flash")).generate("Hello", thinking_level="minimal")
    assert b'"low"' in gemini.requests[1].body.lower()


def test_a_model_that_neither_thinks_nor_streams_is_asked_plainly(gemini, model_with):
    class Plain:
        @hookimpl
        def model_profile(self, model):
            return Profile(reasoning=False, streaming=False) if model == "plain" else None

    gemini.script(BUSY, "All at once.")
    stream = model_with(Fallback("plain"), Plain()).stream("Hello", thinking_level="high")
    assert list(stream.iter_text()) == ["All at once."]
    assert b"thinking" not in gemini.requests[1].body


def test_a_model_that_lacks_a_feature_is_skipped_and_costs_no_retries(gemini, model_with):
    both = {"tools": [LOOK, "google_search"]}
    gemini.script(BUSY, "Yes.", BUSY, "Yes.")
    model_with(Fallback(OLD, LITE)).generate("Hello", **both)
    model_with(Fallback(OLD), max_retries=1).generate("Hello", **both)
    assert models_asked(gemini) == [FIRST, LITE, FIRST, FIRST]


def test_a_chat_falls_back_in_the_middle_of_a_turn_and_goes_on(gemini, model_with):
    gemini.script(Call("look"), BUSY, "Seen.", "Back.")
    chat = model_with(Fallback(LITE)).chat(tools=[LOOK])
    assert [chat.send(prompt).model for prompt in ("Look", "Again")] == [LITE, FIRST]
    assert models_asked(gemini) == [FIRST, FIRST, LITE, FIRST]


def test_a_model_that_refuses_the_others_signature_hands_the_run_back(gemini, model_with):
    unsigned = Fail(400, "Function call is missing a thought_signature")
    gemini.script(BUSY, Call("look"), unsigned, "Seen.")
    assert model_with(Fallback(OLD)).run("Look", tools=[LOOK]).model == OLD


@pytest.mark.parametrize("models", [(), ("",), ([LITE],)])
def test_it_needs_the_names_of_models(models):
    with pytest.raises(RequestError, match="model names"):
        Fallback(*models)


def test_a_web_response_shows_only_the_answer_of_the_model_that_worked(gemini, model_with):
    gemini.script(Say(then=Fail(503)), "Hello there.")
    model, app = model_with(Fallback(LITE)), flask.Flask(__name__)
    app.get("/")(lambda: stream_response(model.chat().stream("Hello")))
    events = app.test_client().get("/").text
    assert ("event: done" in events, "event: error" in events) == (True, False)
    assert '"Hello there."' in events
    assert models_asked(gemini) == [FIRST, LITE]


def test_the_follow_up_of_a_long_answer_keeps_its_retries(gemini, model_with, call):
    gemini.script(Say("One", status="requires_continuation"), BUSY, " two.")
    assert call(model_with(Fallback(LITE), max_retries=1)).text == "One two."
    assert models_asked(gemini) == [FIRST] * 3


@pytest.mark.parametrize("name", ["gemini-3.1-flash-image", "gemini-3.8-flash-tts"])
def test_a_model_that_draws_or_speaks_does_not_fall_back_to_text(gemini, model_with, name):
    gemini.script(BUSY, "Only text.")
    with pytest.raises(ServerError):
        model_with(Fallback(LITE), name=name).generate("A cat")


@pytest.mark.parametrize("failure", [HangUp(), Fail(504, retry_after=0), Say(then=BUSY)])
@pytest.mark.parametrize("plugins", [[], [Fallback(LITE)]])
def test_a_request_whose_mcp_server_may_have_acted_is_not_sent_again(
    gemini, model_with, dialect, failure, plugins
):
    gemini.script(failure, "Paid twice.")
    with pytest.raises(InteractionsError) as caught:
        model_with(*plugins, max_retries=2).stream("Pay", tools=[MCP[dialect]]).reply()
    assert (caught.value.may_have_acted, caught.value.retryable) == (True, False)
    assert len(gemini.requests) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_request_with_an_mcp_server_is_retried_after_a_refusal(
    gemini, model_with, dialect, status
):
    gemini.script(Fail(status, retry_after=0), "Paid.")
    assert model_with(max_retries=1).generate("Pay", tools=[MCP[dialect]]).text == "Paid."


def test_an_overload_after_a_dropped_connection_is_not_waited_out(gemini, model_with):
    gemini.script(HangUp(), BUSY, "Yes.")
    assert model_with(Fallback(LITE), max_retries=4).generate("Hello").model == LITE
    assert models_asked(gemini) == [FIRST, FIRST, LITE]
