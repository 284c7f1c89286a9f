"""Types that other plugins describe, and whatever else a cached schema depends on."""

import enum
import json
from dataclasses import dataclass, field
from typing import Annotated, Literal

import pydantic
import pytest
from django.utils.functional import lazy
from jsonschema import Draft202012Validator
from marshmallow import Schema, fields

from google_interactions import Client, OutputError, RequestError, TypeSchema, hookimpl
from google_interactions_schemas import schema_for
from google_interactions_testing import Call


@dataclass
class Money:
    cents: int


class Tree:
    pass


@dataclass
class Bill:
    total: Annotated[Money, "With tax."]
    tips: dict[str, Money]
    discount: Money | None = None


TREE = {"type": "array", "items": {"$ref": "#"}}


class Types:
    def __init__(self, factor=100):
        self.factor = factor

    @hookimpl
    def schema_for(self, annotation):
        if annotation is Money:
            return TypeSchema({"type": "string"}, self.load)
        return TypeSchema(TREE, len) if annotation is Tree else None

    def load(self, text):
        return Money(int(text.removeprefix("$")) * self.factor)


def model_with(*plugins, **options):
    return Client(plugins=plugins, **options).model("gemini-3.6-flash")


def sent(model, output):
    return json.loads(model.prepare("Hi", output=output).body)["response_format"]["schema"]


def test_a_plugins_type_works_inside_other_types(gemini):
    model = model_with(Types())
    gemini.script('[{"total": "$2", "tips": {"a": "$1"}, "discount": null}]', '["$1", "one"]')
    assert model.generate("Go.", output=list[Bill]).parsed == [Bill(Money(200), {"a": Money(100)})]
    assert sent(model, Bill)["properties"]["total"] == {
        "type": "string",
        "description": "With tax.",
    }
    with pytest.raises(OutputError, match=r"\[1\]: invalid literal"):
        model.generate("Go.", output=list[Money])


def test_and_as_a_parameter(gemini):
    paid = []

    def pay(amount: Money):
        paid.append(amount)

    gemini.script(Call("pay", {"amount": "$3"}), "Paid.")
    model_with(Types()).run("Pay.", tools=[pay])
    assert paid == [Money(300)]


def test_one_clients_plugin_never_serves_another(gemini):
    gemini.script('["$1"]', '["$1"]', '[{"cents": 5}]')
    models = [model_with(Types()), model_with(Types(factor=1)), model_with()]
    parsed = [model.generate("Go.", output=list[Money]).parsed for model in models]
    assert parsed == [[Money(100)], [Money(1)], [Money(5)]]


def test_a_recursive_schema_keeps_its_meaning_inside_another(gemini):
    validator = Draft202012Validator(sent(model_with(Types()), dict[str, Tree]))
    assert validator.is_valid({"a": [[], [[]]]})
    assert not validator.is_valid({"a": [{}]})


def test_a_plugin_can_ask_about_the_types_inside_its_own(gemini):
    class Wrapped:
        @hookimpl
        def schema_for(self, annotation, describe):
            return describe(list[Money]) if annotation is Tree else None

    assert sent(model_with(Types(), Wrapped()), Tree)["items"] == {"type": "string"}


def test_each_library_has_its_own_plugin(gemini):
    model = model_with(block=["schemas"])
    for output in pydantic.create_model("A", a=int), Schema.from_dict({"a": fields.Integer()}):
        assert sent(model, output)["properties"]["a"]["type"] == "integer"
    with pytest.raises(RequestError, match="No plugin"):
        sent(model, Bill)


def test_a_pydantic_validator_runs_once():
    seen = []

    def positive(value):
        seen.append(value)
        assert value > 0
        return value

    schema = schema_for(Annotated[int, pydantic.AfterValidator(positive)])
    assert [schema.load(1), schema.load(2.0)] == [1, 2]
    with pytest.raises(ValueError, match="Assertion"):
        schema.load(0)
    with pytest.raises(ValueError, match="expected an integer"):
        schema.load("3")
    assert seen == [1, 2, 0]


def test_true_is_not_a_pydantic_choice_of_one():
    with pytest.raises(ValueError, match="expected one of"):
        schema_for(pydantic.create_model("M", a=Literal[1, 2])).load({"a": True})


def test_a_lazy_translation_follows_the_active_language():
    active = ["en"]
    text = lazy(lambda: f"In {active[0]}.", str)()

    @dataclass
    class Order:
        first: Annotated[int, text]
        second: int = field(metadata={"description": text})

    def tool(first: Annotated[int, text]):
        pass

    theirs = Schema.from_dict({"first": fields.Integer(metadata={"description": text})})
    model = pydantic.create_model("M", first=(int, pydantic.Field(description=text)))
    for active[0] in "en", "de", "en":
        for source in Order, tool, theirs, list[theirs], model, list[model]:
            assert schema_for(source) is schema_for(source)
            schema = json.loads(schema_for(source).encoded.data)
            members = schema.get("items", schema)["properties"].values()
            assert {each["description"] for each in members} == {f"In {active[0]}."}


@pytest.mark.parametrize("key", [int, Literal[-1, 2], enum.IntEnum("Floor", {"LOW": -1, "UP": 2})])
def test_a_dict_with_integer_keys(key):
    schema = schema_for(dict[key, str])
    Draft202012Validator(schema.json_schema).validate({"-1": "a", "2": "b"})
    assert schema.load({"-1": "a", "2": "b"}) == {-1: "a", 2: "b"}
    for bad in "02", "2.0", "two", " 2", "2\n":
        with pytest.raises(ValueError, match="not an integer|unknown"):
            schema.load({bad: "a"})
