"""Callers' marshmallow schemas and pydantic models."""

import datetime as dt
import enum
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest
from django.core import validators
from django.utils.functional import lazy
from jsonschema import Draft202012Validator
from marshmallow import EXCLUDE, Schema, ValidationError, fields, post_load, validate, validates

from google_interactions import RequestError
from google_interactions_schemas import schema_for


class Size(enum.Enum):
    SMALL = "s"


class Author(Schema):
    """Who wrote it."""

    name = fields.String(required=True, data_key="fullName", metadata={"description": "In full."})
    age = fields.Integer(validate=validate.Range(min=0), allow_none=True)
    mentor = fields.Nested(lambda: Author())
    id = fields.Integer(dump_only=True)

    @validates("name")
    def known(self, name, data_key):
        if name == "?":
            raise ValidationError("Name somebody.")

    @post_load
    def shout(self, data, **kwargs):
        return data | {"name": data["name"].upper()} if "name" in data else data


def test_a_marshmallow_schema_is_described_and_its_hooks_run():
    schema = schema_for(Author)
    assert schema.json_schema == {
        "type": "object",
        "properties": {
            "fullName": {"type": "string", "description": "In full."},
            "age": {"type": ["integer", "null"], "minimum": 0},
            "mentor": {"$ref": "#"},
        },
        "required": ["fullName"],
        "additionalProperties": False,
        "description": "Who wrote it.",
    }
    loaded = schema.load({"fullName": "a", "mentor": {"fullName": "b"}})
    assert loaded == {"name": "A", "mentor": {"name": "B"}}
    with pytest.raises(ValueError, match=r"^mentor\.fullName: Name somebody\.$"):
        schema.load({"fullName": "a", "mentor": {"fullName": "?"}})


@pytest.mark.parametrize(
    ("field", "good", "loaded", "bad"),
    [
        (fields.Integer(), 2.0, 2, [1.9, "1", True]),
        (fields.Integer(as_string=True), "2", 2, [1.9]),
        (fields.Float(), 1, 1.0, ["1"]),
        (fields.Boolean(), False, False, [0, "no"]),
        (fields.Decimal(), "1.10", Decimal("1.10"), [[]]),
        (fields.Email(), "a@example.com", "a@example.com", ["a"]),
        (fields.String(validate=validate.OneOf({"b", "a"})), "a", "a", ["c"]),
        (fields.Date(), "2027-01-02", dt.date(2027, 1, 2), [1]),
        (fields.Date("%d.%m.%Y"), "02.01.2027", dt.date(2027, 1, 2), ["2027-01-02"]),
        (fields.DateTime("timestamp"), 0, dt.datetime(1970, 1, 1), ["0"]),
        (fields.TimeDelta("hours"), 2, dt.timedelta(hours=2), ["2"]),
        (fields.Enum(Size), "SMALL", Size.SMALL, ["s"]),
        (fields.Enum(Size, by_value=True), "s", Size.SMALL, ["SMALL"]),
        (fields.List(fields.Integer()), [1], [1], [[1.5]]),
        (fields.Tuple([fields.Integer(), fields.Raw()]), [1, {}], (1, {}), [[1]]),
        (fields.Dict(values=fields.Integer()), {"a": 1}, {"a": 1}, [{"a": 1.5}]),
        (fields.Nested(Author, only=["age"], many=True), [{"age": 1}], [{"age": 1}], [{"age": 1}]),
        (fields.Nested(Author(partial=True), unknown=EXCLUDE), {"x": 1}, {}, [{"age": 1.5}]),
        (fields.Pluck(Author, "age", many=True), [1], [{"age": 1}], [[1.5]]),
        (fields.Function(deserialize=len, metadata={"type": "string"}), "ab", 2, [[1]]),
    ],
)
def test_marshmallow_fields_load_without_coercion(field, good, loaded, bad):
    schema = schema_for(Schema.from_dict({"it": field}))
    Draft202012Validator(schema.json_schema).validate({"it": good})
    assert repr(schema.load({"it": good})) == repr({"it": loaded})
    for value in bad:
        with pytest.raises(ValueError, match="^it"):
            schema.load({"it": value})


def test_the_options_of_a_schema_instance_count():
    schema = schema_for(Author(many=True, only=["age", "name"], partial=["name"]))
    assert list(schema.json_schema["items"]["properties"]) == ["age", "fullName"]
    assert schema.load([{"age": 1}]) == [{"age": 1}]


@pytest.mark.parametrize("field", [fields.Function(deserialize=len), fields.Nested("Nowhere")])
def test_a_marshmallow_field_of_no_known_type_is_named(field):
    with pytest.raises(RequestError, match=r"Odd\.it"):
        schema_for(Schema.from_dict({"it": field}, name="Odd"))


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = pydantic.Field(le=9, alias="livesLeft")


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    livesLeft: str


class Home(pydantic.BaseModel):
    pets: list[Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]] = []
    since: dt.date | None = None
    at: tuple[float, bool] = (0, False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def untouched(cls, data):
        return data


class Folder(pydantic.BaseModel):
    folders: list["Folder"]


def test_a_pydantic_model_uses_its_own_methods():
    schema = schema_for(Home)
    assert schema.json_schema == Home.model_json_schema()
    value = {"pets": [{"kind": "cat", "livesLeft": 9}], "since": "2027-01-02", "at": [1, True]}
    assert schema.load(value) == Home.model_validate(value)
    with pytest.raises(ValueError, match=r"^pets\[0\]\.cat\.livesLeft: Input should be less"):
        schema.load({"pets": [{"kind": "cat", "livesLeft": 10}]})


@pytest.mark.parametrize(
    "value",
    [
        {"pets": [{"kind": "cat", "livesLeft": "1"}]},
        {"pets": [{"kind": "cat", "livesLeft": True}]},
        {"since": 0},
        {"at": ["1", True]},
        {"at": [1, "yes"]},
    ],
)
def test_a_pydantic_model_does_not_coerce(value):
    Home.model_validate(value)
    with pytest.raises(ValueError, match="expected"):
        schema_for(Home).load(value)


def test_a_recursive_pydantic_root_is_inline():
    schema = schema_for(Folder).json_schema
    assert schema["properties"]["folders"]["items"] == {"$ref": "#"}
    assert not schema.keys() & {"$ref", "$defs"}


def test_libraries_mix_and_classes_of_one_name_stay_apart():
    other_cat = pydantic.create_model("Cat", purrs=(bool, ...))
    shelter = pydantic.create_model("Shelter", cat=(other_cat, ...))

    @dataclass
    class Street:
        homes: list[Home]
        corner: Home
        shelter_: shelter
        files: Folder
        author: Author

    value = {
        "homes": [{"pets": [{"kind": "cat", "livesLeft": 1}]}],
        "corner": {},
        "shelter_": {"cat": {"purrs": True}},
        "files": {"folders": [{"folders": []}]},
        "author": {"fullName": "a", "mentor": {"fullName": "b"}},
    }
    schema = schema_for(Street)
    Draft202012Validator(schema.json_schema).validate(value)
    street = schema.load(value)
    assert (street.homes[0].pets[0].lives, street.shelter_.cat.purrs) == (1, True)
    assert (street.files.folders, street.author["name"]) == ([Folder(folders=[])], "A")


def test_pydantic_types_and_fields_work_in_a_signature():
    def fetch(url: pydantic.HttpUrl, tries: Annotated[int, pydantic.Field(ge=1, description="N.")]):
        pass

    schema = schema_for(fetch)
    tries = {"type": "integer", "minimum": 1, "description": "N."}
    assert schema.json_schema["properties"]["tries"] == tries
    assert schema.load({"url": "https://example.com", "tries": 1})["url"].host == "example.com"
    with pytest.raises(ValueError, match="^tries: "):
        schema.load({"url": "https://example.com", "tries": 0})


def test_what_pydantic_cannot_describe_is_a_request_error():
    def fetch(tries: int = pydantic.Field(ge=1)):
        pass

    with pytest.raises(RequestError, match=r"fetch\.tries.*Annotated"):
        schema_for(fetch)
    with pytest.raises(RequestError, match="pydantic says"):
        schema_for(pydantic.create_model("Job", work=(Callable, ...)))


def test_libraries_are_imported_only_when_needed():
    program = """
import sys
from google_interactions import Client
model = Client("key", base_url="http://127.0.0.1").model("gemini-3.6-flash")
model.prepare("Hi", output={"type": "object"})
print("marshmallow" in sys.modules)
model.prepare("Hi", output=list[int])
print("marshmallow" in sys.modules, "pydantic" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["False", "True", "False"]


def test_a_lazy_translation_is_a_description():
    text = lazy(lambda: "How many.", str)()

    @dataclass
    class Order:
        first: Annotated[int, text]
        second: int = field(metadata={"description": text})

    theirs = Schema.from_dict({"first": fields.Integer(metadata={"description": text})})
    for output in Order, theirs:
        sent = json.loads(schema_for(output).encoded.data)["properties"]
        assert {each["description"] for each in sent.values()} == {"How many."}


@pytest.mark.parametrize(
    "check", [validators.MinLengthValidator(2), validators.validate_ipv4_address]
)
def test_a_validator_of_djangos_is_refused_and_not_passed_over(check):
    with pytest.raises(RequestError, match="not a supported constraint"):
        schema_for(Annotated[str, check])


@pytest.mark.parametrize(
    ("theirs", "keywords"),
    [
        (fields.String(validate=validate.OneOf(frozenset("hgfedcba"))), {"enum": list("abcdefgh")}),
        (fields.String(validate=validate.Equal("a")), {"enum": ["a"]}),
        (
            fields.List(fields.String(), validate=validate.ContainsOnly(["b", "a"])),
            {"items": {"type": "string", "enum": ["b", "a"]}},
        ),
        (fields.Integer(load_default=3), {"default": 3}),
        (fields.Enum(Size, load_default=Size.SMALL), {"default": "SMALL"}),
        (fields.Enum(Size, by_value=True, load_default=Size.SMALL), {"default": "s"}),
        (fields.String(load_default="a secret"), {"default": None}),
    ],
)
def test_the_model_is_told_a_marshmallow_fields_choices_and_default(theirs, keywords):
    sent = schema_for(Schema.from_dict({"it": theirs})).json_schema["properties"]["it"]
    assert {name: sent.get(name) for name in keywords} == keywords
