"""Each supported annotation: what the model is told, what loads, and what is refused."""

import collections.abc as abc
import datetime as dt
import enum
import json
import sys
from dataclasses import KW_ONLY, InitVar, dataclass, field, make_dataclass
from decimal import Decimal
from pathlib import Path
from typing import (
    Annotated,
    Any,
    ClassVar,
    Final,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Required,
    Self,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import annotated_types
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from marshmallow import validate
from typing_extensions import Doc, ReadOnly, TypeAliasType

from google_interactions import RequestError
from google_interactions_schemas import schema_for

T = TypeVar("T")


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 1


@dataclass
class Point:
    x: int
    y: int = 0


class Pair(NamedTuple):
    left: int
    right: str = "r"


class Movie(TypedDict):
    title: ReadOnly[str]
    year: "NotRequired[int]"


class Draft(Movie, total=False):
    plot: str
    cast: "Annotated[Required[list[str]], 'Who plays.']"


@dataclass
class Page(Generic[T]):
    items: list[T]


@dataclass
class PointPage(Page[Point]):
    number: int = 1


class Box(TypedDict, Generic[T]):
    content: T


@dataclass
class Tree:
    name: str
    children: list["Tree"] = field(default_factory=list)
    twin: "Tree" = None


@dataclass
class Sum:
    op: Literal["+"]
    terms: list["Sum | Product | int"]


@dataclass
class Product:
    op: Literal["*"]
    terms: list["Sum | Product | int"]


Nest = TypeAliasType("Nest", "list[Nest] | int")
Twice = TypeAliasType("Twice", tuple[T, T], type_params=(T,))
ID = "12345678-1234-5678-1234-567812345678"
NOON = dt.datetime(2027, 1, 2, 12, tzinfo=dt.UTC)

# An annotation, JSON that fits, what that loads as, and JSON that does not fit.
CASES = [
    (str, "a", "a", [1, None, True, ["a"]]),
    (int, 3, 3, [True, 1.9, "1", None, 1e300]),
    (int, 2.0, 2, []),
    (float, 1, 1.0, [True, "1", "nan", 10**400]),
    (bool, True, True, [1, 0, "true"]),
    (Any, {"a": [None]}, {"a": [None]}, []),
    (Decimal, "0.10000000000000000001", Decimal("0.10000000000000000001"), ["NaN", "$1", True]),
    (Decimal, 0.1, Decimal("0.1"), []),
    (dt.date, "2027-01-02", dt.date(2027, 1, 2), ["2027-02-30", "2027-01-02T10:00", 20270102]),
    (dt.datetime, "2027-01-02T12:00:00Z", NOON, ["noon", 0]),
    (dt.time, "12:30:00", dt.time(12, 30), ["25:00"]),
    (dt.timedelta, 90, dt.timedelta(seconds=90), ["90", 1e300]),
    (UUID, ID, UUID(ID), ["1234", 1]),
    (Path, "a/b", Path("a/b"), [1]),
    (Colour, "red", Colour.RED, ["RED", ["red"], None]),
    (Level, 1, Level.LOW, [True, "1", 2]),
    (Literal[1, "a", None], None, None, [True, "1", {}]),
    (Literal[True], True, True, [1]),
    (Literal[Colour.RED], "red", Colour.RED, ["blue"]),
    (NewType("UserId", int), 7, 7, ["7"]),
    (list[int], [1, 2], [1, 2], [[1, "2"], "12", {}, [None]]),
    (list, [1, "a"], [1, "a"], [{}]),
    (abc.Sequence[str], ["a"], ["a"], ["a"]),
    (tuple[int, ...], [1, 2], (1, 2), [[1.5]]),
    (tuple[int, str], [1, "a"], (1, "a"), [[1], [1, "a", 2], ["a", 1]]),
    (tuple[()], [], (), [[1]]),
    (set[int], [1], {1}, [["1"]]),
    (frozenset, [1], frozenset([1]), [[[1]]]),
    (dict[str, int], {"a": 1}, {"a": 1}, [{"a": "1"}, []]),
    (dict[Colour, int], {"red": 1}, {Colour.RED: 1}, [{"green": 1}]),
    (dict, {"a": [1]}, {"a": [1]}, [[]]),
    (int | None, None, None, ["1"]),
    (Colour | None, None, None, ["green"]),
    (int | str, "1", "1", [True, 1.5, None]),
    (float | int, 2**60 + 1, 2**60 + 1, []),
    (dt.date | str, "soon", "soon", [1]),
    (dt.date | str, "2027-01-02", dt.date(2027, 1, 2), []),
    (list[int] | list[str] | None, ["a"], ["a"], [[1, "a"]]),
    (Point | Pair, {"left": 1}, Pair(1), [{"x": 1, "left": 1}, 1]),
    (Point, {"x": 1}, Point(1), [{}, {"x": 1, "z": 1}, {"x": 1, "y": None}, [1, 2], None]),
    (Movie, {"title": "M"}, {"title": "M"}, [{"year": 1}]),
    (Draft, {"title": "M", "cast": []}, {"title": "M", "cast": []}, [{"title": "M"}]),
    (Page[dt.date], {"items": ["2027-01-02"]}, Page([dt.date(2027, 1, 2)]), [{"items": [1]}]),
    (PointPage, {"items": [{"x": 1}]}, PointPage([Point(1)]), [{"items": [1]}]),
    (Box[int], {"content": 1}, {"content": 1}, [{"content": "1"}]),
    (Tree, {"name": "a", "children": [{"name": "b"}], "twin": None}, Tree("a", [Tree("b")]), [{}]),
    (list[Tree], [{"name": "a", "twin": {"name": "b"}}], [Tree("a", [], Tree("b"))], [[{}]]),
    (
        Sum,
        {"op": "+", "terms": [1, {"op": "*", "terms": []}]},
        Sum("+", [1, Product("*", [])]),
        [{"op": "+", "terms": [{"op": "-", "terms": []}]}],
    ),
    (Nest, [[1], 2], [[1], 2], [[["1"]]]),
    (Twice[int], [1, 2], (1, 2), [[1, "2"]]),
    (Annotated[int | None, validate.Range(1, 5)], None, None, [0, 6]),
    (Annotated[str, validate.Length(max=2), validate.Regexp("^a")], "ab", "ab", ["abc", "b"]),
    (Annotated[list[int], annotated_types.Len(1, 2)], [1], [1], [[], [1, 2, 3]]),
    (Annotated[float, annotated_types.Gt(0)], 0.5, 0.5, [0]),
    (Annotated[dt.datetime, validate.Range(min=NOON)], "2027-01-02T12:00Z", NOON, ["2028-01-01"]),
    (Annotated[int, {"unhashable": "note"}], 1, 1, ["1"]),
]
each_case = pytest.mark.parametrize(("annotation", "good", "loaded", "bad"), CASES)


@each_case
def test_what_fits_is_loaded_and_the_rest_is_refused(annotation, good, loaded, bad):
    schema = schema_for(annotation)
    Draft202012Validator.check_schema(schema.json_schema)
    Draft202012Validator(schema.json_schema).validate(good)
    assert repr(schema.load(good)) == repr(loaded)
    for value in bad:
        with pytest.raises(ValueError, match=r"\w"):
            schema.load(value)


WORDS = st.sampled_from(["x", "y", "name", "children", "twin", "op", "terms", "+", "red", "title"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 6) | st.sampled_from([0.5, 1.0]) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
# The schema of these says only "a string in this format", or is narrowed by Python itself.
PARSED = (Decimal, dt.date, dt.datetime, dt.time, UUID, frozenset, set[int])


@given(JSON)
def test_the_loader_accepts_exactly_what_the_schema_allows(value):
    for annotation, *_ in CASES:
        if annotation in PARSED or "datetime" in str(annotation):
            continue
        schema = schema_for(annotation)
        try:
            schema.load(value)
        except ValueError:
            assert not Draft202012Validator(schema.json_schema).is_valid(value), annotation
        else:
            assert Draft202012Validator(schema.json_schema).is_valid(value), annotation


def test_a_class_is_described_in_its_own_order_with_its_own_words():
    @dataclass
    class Order:
        """What was bought.

        Attributes:
            zone: Where it goes.
        """

        zone: str
        _: KW_ONLY
        count: Annotated[int, "How many."] = 1
        at: Point = field(metadata={"description": "The shelf."})
        colour: Annotated[Colour, Doc("Its paint.")] = Colour.RED
        note: str | None = None
        token: str = "a secret"
        total: int = field(init=False)
        rate: ClassVar[bytes]

    point = {
        "type": "object",
        "properties": {"x": {"type": "integer"}, "y": {"type": "integer", "default": 0}},
        "required": ["x"],
        "additionalProperties": False,
    }
    colour = {"type": "string", "enum": ["red", "blue"]}
    assert json.dumps(schema_for(Order).json_schema) == json.dumps(
        {
            "type": "object",
            "properties": {
                "zone": {"type": "string", "description": "Where it goes."},
                "count": {"type": "integer", "description": "How many.", "default": 1},
                "at": point | {"description": "The shelf."},
                "colour": colour | {"description": "Its paint.", "default": "red"},
                "note": {"type": ["string", "null"]},
                "token": {"type": "string"},
            },
            "required": ["zone", "at"],
            "additionalProperties": False,
            "description": "What was bought.",
        }
    )


def test_a_recursive_root_is_inline_and_refers_to_itself():
    schema = schema_for(Tree).json_schema
    assert schema["properties"]["children"] == {"type": "array", "items": {"$ref": "#"}}
    assert "$defs" not in schema


def test_a_type_used_twice_is_sent_once_however_often_it_doubles():
    cls = Point
    for _ in range(30):
        cls = make_dataclass("Fork", [("a", Annotated[cls, "First."]), ("b", cls)])
    schema = schema_for(cls).json_schema
    assert len(schema["$defs"]) == 30
    assert schema["properties"] == {
        "a": {"anyOf": [{"$ref": "#/$defs/Fork2"}], "description": "First."},
        "b": {"$ref": "#/$defs/Fork2"},
    }


def test_an_error_gives_each_path_with_what_was_expected():
    value = {"items": [{"x": 1}, {"y": "2", "z": 3}], "number": True}
    with pytest.raises(ValueError) as caught:
        schema_for(PointPage).load(value)
    assert str(caught.value).split("; ") == [
        "items[1].x: required, but missing",
        'items[1].y: expected an integer, not "2"',
        "items[1].z: unknown (the names are: x, y)",
        "number: expected an integer, not true",
    ]


def test_an_error_stays_short_whatever_the_model_wrote():
    with pytest.raises(ValueError, match="and more$") as caught:
        schema_for(Point).load({"x": "x" * 10**5} | {f"{n}" * 999: n for n in range(999)})
    assert len(str(caught.value)) < 2000


def test_a_union_reports_the_option_that_was_meant():
    load = schema_for(Sum | Product).load
    with pytest.raises(ValueError, match=r"^terms\[0\]: expected an object or an integer, not 1.5"):
        load({"op": "*", "terms": [1.5]})
    with pytest.raises(ValueError, match=r"^op: expected one of"):
        load({"op": "-", "terms": []})


@dataclass
class Counted:
    inner: "Counted | Labelled | None"
    mark: int


@dataclass
class Labelled:
    inner: "Counted | Labelled | None"
    mark: str


@pytest.mark.parametrize("leaf", [None, 1])
def test_options_that_look_alike_are_not_tried_exponentially_often(leaf):
    value = leaf
    for _ in range(60):
        value = {"inner": value, "mark": "a"}
    if leaf is None:
        assert isinstance(schema_for(Labelled).load(value).inner.inner, Labelled)
    else:
        with pytest.raises(ValueError, match="expected an object, not 1"):
            schema_for(Labelled).load(value)


def test_a_class_can_refuse_a_value_itself():
    @dataclass
    class Span:
        start: "Final[int]"
        length: "InitVar[int]"

        def __post_init__(self, length):
            if length < 0:
                raise ValueError("it ends before it starts")
            self.end = self.start + length

    assert schema_for(Span).load({"start": 1, "length": 2}).end == 3
    with pytest.raises(ValueError, match=r"^\[0\]: it ends before it starts$"):
        schema_for(list[Span]).load([{"start": 1, "length": -1}])


def test_a_postponed_annotation_finds_its_own_and_nested_classes_but_no_default():
    @dataclass
    class Entry:
        class Kind(enum.Enum):
            A = "a"

        kind: "Kind"
        next: "Entry | None" = None
        Path: "Path | None" = None

    loaded = schema_for(Entry).load({"kind": "a", "next": {"kind": "a", "Path": "p"}})
    assert loaded == Entry(Entry.Kind.A, Entry(Entry.Kind.A, None, Path("p")))


@pytest.mark.parametrize(
    "annotation",
    [
        bytes,
        complex,
        abc.Callable[[], int],
        type[int],
        list[bytes],
        int | bytes,
        dict[float, str],
        set[Point],
        Literal[b"a"],
        enum.Enum("Planet", {"EARTH": (1, 2)}),
        enum.Enum("Empty", {}),
        Annotated[int, annotated_types.MultipleOf(2)],
        "Missing",
        "not python",
        [int],
    ],
)
def test_an_unsupported_annotation_is_an_error_that_names_the_field(annotation):
    inner = make_dataclass("Inner", [("fine", int), ("odd", annotation)])
    with pytest.raises(RequestError, match=r"Outer\.rows\[\]\.odd"):
        schema_for(make_dataclass("Outer", [("rows", list[inner])]))


def test_an_init_that_takes_other_names_than_the_fields_is_refused():
    @dataclass
    class Heat:
        kelvin: float

        def __init__(self, celsius):
            self.kelvin = celsius + 273.15

    with pytest.raises(RequestError, match=r"Heat\.celsius"):
        schema_for(Heat)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="The syntax is new in Python 3.12")
def test_type_parameters_in_postponed_annotations():
    module = {"__name__": __name__, "TypedDict": TypedDict}
    source = "class Of[U](TypedDict): it: 'U'\nclass Int(Of[int]): ...\ndef f[U: int](it: 'U'): ..."
    exec(source, module)
    for name in ("Int", "f"):
        assert schema_for(module[name]).json_schema["properties"] == {"it": {"type": "integer"}}


@dataclass
class Endless(Generic[T]):
    next: "Endless[list[T]]"


def test_a_type_without_end_is_refused():
    with pytest.raises(RequestError):
        schema_for(Endless[int])


def test_self_is_the_class_that_is_being_loaded():
    @dataclass
    class Label:
        text: str

    @dataclass
    class Node:
        label: Label
        children: list[Self] = field(default_factory=list)

    @dataclass
    class Branch(Node):
        pass

    loaded = schema_for(Branch).load(
        {"label": {"text": "a"}, "children": [{"label": {"text": "b"}}]}
    )
    assert loaded == Branch(Label("a"), [Branch(Label("b"))])


def test_a_bare_date_stays_a_date_beside_datetime():
    load = schema_for(dt.datetime | dt.date | None).load
    assert load("2027-01-02") == dt.date(2027, 1, 2)
    assert load("2027-01-02T03:04") == dt.datetime(2027, 1, 2, 3, 4)


def test_keys_that_are_choices_are_sent_as_properties():
    schema = schema_for(dict[Colour, int])
    assert schema.json_schema == {
        "type": "object",
        "properties": {"red": {"type": "integer"}, "blue": {"type": "integer"}},
        "additionalProperties": False,
    }
    assert schema.load({"blue": 1}) == {Colour.BLUE: 1}


def test_the_values_of_such_keys_are_described_once():
    schema = schema_for(dict[Colour, dict[Colour, list[int]]])
    assert schema.encoded.data.count(b"integer") == 1
    value = {"red": {"blue": [1]}}
    Draft202012Validator(schema.json_schema).validate(value)
    assert schema.load(value) == {Colour.RED: {Colour.BLUE: [1]}}


def test_a_flags_named_combination_is_a_choice():
    Access = enum.Flag("Access", {"READ": 1, "WRITE": 2, "BOTH": 3})
    assert schema_for(Access).load(3) is Access.BOTH
