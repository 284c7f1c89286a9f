"""Schemas go in the keywords that the service honours, whatever made them."""

import copy
import json
from typing import Annotated, Literal

import pydantic
import pytest
from jsonschema import Draft202012Validator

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
        ({"allOf": [{"enum": ["a", "b", 1]}, {"enum": ["b", True]}]}, {"enum": ["b"]}),
        (
            {"allOf": [{"type": "number", "minimum": 0}, {"type": "integer", "minimum": 10}]},
            {"type": "integer", "minimum": 10},
        ),
        (
            {
                "allOf": [
                    {"type": "integer", "maximum": 9, "exclusiveMaximum": True},
                    {"maximum": 5},
                ]
            },
            {"type": "integer", "maximum": 5},
        ),
        ({"allOf": [{"type": "string", "nullable": True}, {"type": "string"}]}, {"type": "string"}),
        ({"allOf": [A, A], "nullable": True}, A | {"type": ["object", "null"]}),
        (
            {"items": [A], "additionalItems": {"const": None}},
            {"prefixItems": [A], "items": {"type": "null"}},
        ),
        ({"propertyNames": {"const": "x"}}, {"propertyNames": {"type": "string", "enum": ["x"]}}),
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


def having(**properties):
    return {"type": "object", "properties": properties}


def to(path):
    return {"$ref": f"#/{path}"}


TEXT = {"type": "string"}
TREE = having(name=TEXT, child={"allOf": [to("$defs/Tree"), {"required": ["name"]}]})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            having(child=to("$defs/Tree")) | {"$defs": {"Tree": TREE}},
            {"child": {"child": {"name": "a", "child": {"name": "b", "child": {"name": "c"}}}}},
            {"child": {"child": {"name": "a", "child": {"name": "b", "child": {}}}}},
        ),
        (
            having(n=TEXT, c={"allOf": [{"$ref": "#"}, {"description": "The child."}]}),
            {"c": {"c": {"c": {"n": "a"}}}},
            {"c": {"c": {"c": {"n": 1}}}},
        ),
        (
            {
                "allOf": [to("definitions/Mid"), having(k={"enum": ["cat", "cow"]})],
                "definitions": {
                    "Base": having(k={"enum": ["cat", "dog"]}),
                    "Mid": {"allOf": [to("definitions/Base"), having(m=TEXT)]},
                },
            },
            {"k": "cat", "m": "a"},
            {"k": "cow", "m": "a"},
        ),
        (
            having(a={"allOf": [having(x=TEXT), A]}, b=to("properties/a/allOf/0/properties/x")),
            {"b": "a"},
            {"b": 1},
        ),
        (
            having(a=A | {"nullable": True, "enum": [{}]}, b=to("properties/a/properties/a")),
            {"b": "a"},
            {"b": 1},
        ),
        (
            {"allOf": [A | {"additionalProperties": False}, having(b=TEXT)]},
            {"a": ""},
            {"a": "", "b": ""},
        ),
        ({"allOf": [{"prefixItems": [TEXT]}, {"items": {"enum": ["a", 1]}}]}, ["a", 1], ["b"]),
    ],
)
def test_a_rewritten_schema_allows_what_the_original_does(model, schema, good, bad):
    rewritten = sent(model, schema)
    assert '"allOf"' not in json.dumps(rewritten)
    for each in map(Draft202012Validator, (schema, rewritten)):
        assert (each.is_valid(good), each.is_valid(bad)) == (True, False)


def test_what_cannot_be_merged_stays_in_all_of(model):
    schema = {"allOf": [TEXT | {"pattern": "a"}, {"pattern": "b", "minLength": 2}]}
    expected = TEXT | {"pattern": "a", "minLength": 2, "allOf": [{"pattern": "b"}]}
    assert sent(model, schema) == expected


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
