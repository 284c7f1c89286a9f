"""Schemas go in the keywords that the service honours, whatever made them."""

import copy
import json
from typing import Annotated, Literal

import pydantic
import pytest

from google_interactions import Function, RequestError

A = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
REF = {"$ref": "#/$defs/A"}


def sent(model, output):
    return json.loads(model.prepare("Hi", output=output).body)["response_format"]["schema"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"const": "a"}, {"type": "string", "enum": ["a"]}),
        ({"const": None}, {"type": "null"}),
        ({"type": "integer", "exclusiveMinimum": 0}, {"type": "integer", "minimum": 1}),
        ({"type": "integer", "exclusiveMaximum": 2.5}, {"type": "integer", "maximum": 2}),
        (
            {"type": "integer", "exclusiveMinimum": 0, "minimum": 5},
            {"type": "integer", "minimum": 5},
        ),
        (
            {"minimum": 0, "exclusiveMinimum": True, "description": "Price."},
            {"minimum": 0, "description": "Price. Must be greater than 0."},
        ),
        (REF | {"description": "D"}, {"anyOf": [REF], "description": "D"}),
        ({"allOf": [REF]}, {"anyOf": [REF]}),
        (
            {"allOf": [REF, {"properties": {"b": {"const": 1}}, "required": ["b"]}]},
            {
                "type": "object",
                "properties": {"a": {"type": "string"}, "b": {"type": "integer", "enum": [1]}},
                "required": ["a", "b"],
            },
        ),
        ({"type": "STRING", "nullable": True}, {"type": ["string", "null"]}),
        ({"items": [A], "additionalItems": False}, {"prefixItems": [A], "maxItems": 1}),
        ({"properties": {"const": A}, "default": {"const": 1}, "maxLength": 3}, None),
    ],
)
def test_each_rewrite(model, given, expected):
    schema = {"properties": {"it": given}, "$defs": {"A": A}}
    before = copy.deepcopy(schema)
    assert sent(model, schema)["properties"]["it"] == (expected or given)
    assert schema == before


def test_old_definitions_are_renamed(model):
    schema = {"items": {"$ref": "#/definitions/A"}, "definitions": {"A": A}}
    assert sent(model, schema) == {"items": REF, "$defs": {"A": A}}


def test_a_malformed_schema_is_a_request_error(model):
    with pytest.raises(RequestError, match="malformed"):
        sent(model, {"allOf": [{"properties": 1}, A]})


class Card(pydantic.BaseModel):
    kind: Literal["card"] = "card"


class Cash(pydantic.BaseModel):
    kind: Literal["cash"]


class Payment(pydantic.BaseModel):
    method: Annotated[Card | Cash, pydantic.Field(discriminator="kind")]


def test_the_tags_of_a_pydantic_union_are_enforced(model):
    card = sent(model, Payment)["$defs"]["Card"]
    assert (card["properties"]["kind"]["enum"], card["required"]) == (["card"], ["kind"])


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
def test_outputs_and_parameters_in_both_dialects(client, dialect):
    def pay(payment: Payment):
        pass

    tools = [pay, Function("other", "", Payment.model_json_schema())]
    model = client.model("gemini-3.6-flash", dialect=dialect)
    body = model.prepare("Hi", tools=tools, output=list[Payment]).body
    assert (body.count(b'"enum":["card"]'), body.count(b'"const"')) == (3, 0)
