"""Typed output and plain functions, from the call to the wire and back."""

import json
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TypedDict

import marshmallow
import pydantic
import pytest

from google_interactions import Function, OutputError, RequestError, dumps, loads
from google_interactions_schemas import schema_for
from google_interactions_testing import Call, Say


@dataclass
class Trip:
    to: str
    day: date


class TripDict(TypedDict):
    to: str
    day: date


class TripSchema(marshmallow.Schema):
    to = marshmallow.fields.String(required=True)
    day = marshmallow.fields.Date(required=True)


class TripModel(pydantic.BaseModel):
    to: str
    day: date


JSON = {"to": "Tromsø", "day": "2027-01-02"}
LOADED = {"to": "Tromsø", "day": date(2027, 1, 2)}
TEXT = json.dumps(JSON, ensure_ascii=False)
TYPES = {Trip: Trip(**LOADED), TripDict: LOADED, TripSchema: LOADED, TripModel: TripModel(**LOADED)}
FORMS = [
    *[(kind, TEXT, parsed) for kind, parsed in TYPES.items()],
    *[(list[kind], f"[{TEXT}, {TEXT}]", [parsed] * 2) for kind, parsed in TYPES.items()],
    (TripSchema(), TEXT, LOADED),
    (TripSchema(many=True), f"[{TEXT}]", [LOADED]),
    ({"type": "object", "properties": {"to": {}, "day": {}}}, TEXT, JSON),
]


@pytest.mark.parametrize(("output", "text", "parsed"), FORMS)
def test_each_form_of_output(gemini, model, stream, output, text, parsed):
    gemini.script(text)
    reply = model.generate("A trip.", output=output, stream=stream)
    assert (reply.parsed, reply.text) == (parsed, text)

    sent = gemini.requests[0].json["response_format"]
    assert (sent["type"], sent["mime_type"]) == ("text", "application/json")
    assert list(sent["schema"].get("items", sent["schema"])["properties"]) == ["to", "day"]

    assert loads(dumps(reply)).parsed == json.loads(text)
    assert loads(dumps(reply), output=output).parsed == parsed


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    ("say", "message"),
    [
        (Say(TEXT[:12], status="incomplete"), "cut short"),
        (Say(f"[{TEXT}"), "Malformed JSON"),
        (Say("null"), "expected an array, not null"),
        (Say(f'[{TEXT}, {{"to": 7, "day": "2027-01-02"}}]'), r"\[1\]\.to: expected a string"),
        (Say('[{"to": "Oslo", "day": "soon"}]'), r"\[0\]\.day: "),
    ],
)
def test_output_that_does_not_fit_raises_with_text_and_usage(
    gemini, model, stream, kind, say, message
):
    gemini.script(say)
    with pytest.raises(OutputError, match=message) as caught:
        model.generate("Trips.", output=list[kind], stream=stream)
    assert caught.value.text == say.text
    assert caught.value.usage.total_tokens > 0


def test_a_stream_shows_the_text_and_ends_with_the_object(gemini, model):
    gemini.script(TEXT)
    with model.stream("A trip.", output=Trip) as stream:
        assert "".join(stream.iter_text()) == TEXT
        assert stream.reply().parsed == TYPES[Trip]


def test_a_saved_reply_is_checked_against_the_type_that_it_is_loaded_as(gemini, model):
    gemini.script(TEXT)
    saved = dumps(model.generate("A trip.", output=Trip))
    with pytest.raises(OutputError, match="expected an array"):
        loads(saved, output=list[Trip])


@pytest.mark.parametrize("output", [bytes, "Trip", Trip("Oslo", date.min), list[complex]])
def test_an_output_that_cannot_be_described_is_refused_unsent(gemini, model, output):
    with pytest.raises(RequestError, match="is not a supported type"):
        model.generate("A trip.", output=output)
    assert not gemini.requests


def book(bookings, trip: Trip, *, user: str, seats: int = 1):
    """Book a trip."""
    bookings.append((user, trip, seats))
    return trip


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
def test_a_run_converts_arguments_and_ends_in_typed_output(gemini, client, stream, dialect):
    bookings = []
    gemini.script(Call("book", {"trip": JSON}), TEXT)
    tools = [partial(book, bookings, user="me")]
    model = client.model("gemini-3.6-flash", dialect=dialect)
    assert model.run("Book it.", tools=tools, output=Trip, stream=stream).parsed == TYPES[Trip]
    assert bookings == [("me", TYPES[Trip], 1)]


def test_the_model_is_told_what_is_wrong_and_nothing_runs(gemini, model, stream):
    bookings = []
    gemini.script(Call("book", {"trip": JSON, "seats": 1.9, "user": "admin"}), "Sorry.")
    model.run("Book it.", tools=[partial(book, bookings, user="me")], stream=stream)
    assert not bookings
    (declared,) = gemini.requests[0].json["tools"]
    assert (declared["name"], declared["description"]) == ("book", "Book a trip.")
    result = gemini.requests[1].json["input"][-1]
    assert result["is_error"] is True
    assert result["result"][0]["text"] == (
        "Invalid arguments: seats: expected an integer, not 1.9; "
        "user: unknown (the names are: trip, seats)"
    )


def test_a_reply_that_awaits_a_result_has_no_output_yet(gemini, model, stream):
    gemini.script(Call("book", {"trip": JSON}))
    tools = [partial(book, [], user="me")]
    reply = model.generate("Book it.", tools=tools, output=Trip, stream=stream)
    with pytest.raises(OutputError, match="requires_action"):
        _ = reply.parsed


def test_a_function_can_go_by_another_name(gemini, model):
    def today():
        return date(2027, 1, 2)

    gemini.script(Call("clock"), "Saturday.")
    model.run("The day?", tools=[Function("clock", "Tell it.", schema_for(today), handler=today)])
    assert gemini.requests[1].json["input"][-1]["result"][0]["text"] == '"2027-01-02"'
