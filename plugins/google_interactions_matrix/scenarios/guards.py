"""What must be refused: by the client before it sends, or by the service."""

from typing import Any

from google_interactions import APIError, AuthenticationError, CapabilityError, RequestError

from ..trial import Trial, both_modes, expect, expect_error, once, variants
from .functions import temperature


def refuses_state(trial: Trial, field: dict[str, Any]) -> None:
    expect_error(RequestError, lambda: trial.model.generate("Hello", **field))
    expect_error(RequestError, lambda: trial.model.generate("Hello", extra=field))


def capability_gate(trial: Trial) -> None:
    model = trial.client.model(trial.model.name, profile={"function_calling": False})
    expect_error(CapabilityError, lambda: model.generate("Hello", tools=[temperature]))


def unanswered_call(trial: Trial) -> None:
    first = trial.model.generate("How warm is Oslo?", tools=[temperature], tool_choice="required")
    expect(first.tool_calls, "The model called nothing")
    history = first.continuation
    expect_error(RequestError, lambda: trial.model.generate("Never mind.", continuation=history))


def bad_key(trial: Trial) -> None:
    model = trial.client.with_options(api_key="not-a-real-key").model(trial.model.name)
    error = expect_error(AuthenticationError, lambda: model.generate("Hello"))
    expect(error.status_code == 401 or "api key" in str(error).lower(), f"Not the key: {error}")


def unknown_model(trial: Trial, stream: bool) -> None:
    model = trial.client.model("no-such-model")
    error = expect_error(APIError, lambda: model.generate("Hello", stream=stream))
    named = error.code == "model_not_found" or model.name in str(error)  # A wrong path is 404 too.
    expect(error.status_code == 404 and named, f"Not the model: {error}")


SCENARIOS = {
    **variants(
        refuses_state,
        store={"store": True},
        previous_interaction_id={"previous_interaction_id": "earlier"},
        background={"background": True},
    ),
    **once(capability_gate, unanswered_call, bad_key),
    **both_modes(unknown_model),
}
