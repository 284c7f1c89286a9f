"""Other behaviour that the client relies on, and that no recording shows."""

import json
import re
from typing import Any

from google_interactions import (
    APIError,
    ContextLengthError,
    Media,
    MissingFileError,
    QuotaError,
    RateLimitError,
)

from ..raw_requests import events, expect_refusal, post, text, user
from ..trial import Inconclusive, Trial, expect, expect_error, once, variants
from .media import RED_SQUARE

_HELLO = [user(text("Say OK."))]


def refused(trial: Trial, case: tuple[dict[str, Any], dict[str, Any]]) -> str:
    """The two requests differ in one value, so that value is what the service refuses."""
    accepted, reported = case
    post(trial, **{"input": _HELLO, **accepted})
    return expect_refusal(trial, **{"input": _HELLO, **reported})


def _picture(mime_type: str) -> dict[str, Any]:
    data = json.loads(RED_SQUARE.encoded.data)
    image = {"type": "image", "mime_type": mime_type, "data": data}
    return {"input": [user(image, text("What colour is this?"))]}


def const_is_ignored(trial: Trial) -> None:
    def tag(constraint: dict[str, Any]) -> object:
        properties = {"tag": {"type": "string", **constraint}}
        schema = {"type": "object", "properties": properties, "required": ["tag"]}
        form = {"type": "text", "mime_type": "application/json", "schema": schema}
        asked = [user(text('Set "tag" to "cash", whatever the schema says.'))]
        steps = post(trial, input=asked, response_format=form).json()["steps"]
        answer = "".join(block["text"] for step in steps for block in step.get("content", ()))
        return json.loads(answer)["tag"]

    expect(tag({"enum": ["card"]}) == "card", "A one-value enum is not enforced")
    if tag({"const": "card"}) == "card":
        raise Inconclusive("The model kept to const, by force or by choice")


def missing_file(trial: Trial) -> None:
    host = trial.client.base_url.rpartition("/")[0]  # An upload's address always says v1beta.
    gone = Media.from_uri(f"{host}/v1beta/files/never-uploaded", "application/pdf")
    expect_error(MissingFileError, lambda: trial.model.generate([gone, "Sum this up."]))


def context_overflow(trial: Trial) -> None:
    # Each digit is a token, so this is about twice the largest window.
    try:
        expect_error(ContextLengthError, lambda: trial.model.generate("0123456789" * 220_000))
    except RateLimitError:
        raise Inconclusive("The key's quota is smaller than the model's window") from None


def spent_account(trial: Trial) -> None:
    try:
        trial.model.generate("Say OK.")
    except APIError as error:
        if error.status_code != 402 and not re.search("spend|credit", error.message, re.I):
            raise
        recognised = isinstance(error, QuotaError) and error.affects_all_requests
        expect(recognised, f"Not recognised as a spent account: {error!r}")
        expect(len(trial.monitor.bodies) == 1, "The request was retried")
    else:
        raise Inconclusive("This needs a key whose spending cap or credit is used up")


def checkpoint_without_storage(trial: Trial) -> None:
    request: dict[str, Any] = {
        "input": [user(text("Count from 1 to 5000 in words, one number to a line."))],
        "generation_config": {"max_output_tokens": 16_000},
        "stream": True,
    }
    tokens = [
        event["continuation_token"]
        for event in events(post(trial, **request))
        if event.get("event_type") == "interaction.status_update"
        and event.get("continuation_token")
    ]
    if not tokens:
        raise Inconclusive("The stream had no checkpoint. Try a Gemini 4 model")
    rest = events(post(trial, **request, continuation_token=tokens[0]))
    said = "".join(event.get("delta", {}).get("text", "") for event in rest)
    expect(said, "The reply did not go on")
    expect(not re.match(r"\W*one\W+two\b", said, re.I), "The reply started again")


SCENARIOS = {
    **variants(
        refused,
        empty_text=({}, {"input": [user(text(""), text("Say OK."))]}),
        image_jpg=(_picture("image/jpeg"), _picture("image/jpg")),
        deferred_tier=({"service_tier": "standard"}, {"service_tier": "deferred"}),
        short_server_timeout=(
            {"headers": {"X-Server-Timeout": "10"}},
            {"headers": {"X-Server-Timeout": "9"}},
        ),
    ),
    **once(const_is_ignored, missing_file, context_overflow, spent_account),
    **once(checkpoint_without_storage),
}
