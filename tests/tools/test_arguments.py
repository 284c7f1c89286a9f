"""What the model may and may not pass to a function."""

import json
from functools import partial, update_wrapper, wraps

import pytest

from google_interactions import Function, RequestError, hide_parameters
from google_interactions_schemas import schema_for
from google_interactions_testing import Call

STRING = {"type": "string"}
SINCE = {"type": "object", "properties": {"since": STRING}}


def orders(user, since="ever", admin=False):
    return [user, since, admin]


def logged(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Shop:
    def orders(self, user, since="ever", admin=False):
        return [user, since, admin]

    __call__ = orders


@pytest.mark.parametrize(
    "handler",
    [
        partial(orders, user="me"),
        partial(orders, "me"),
        logged(partial(logged(orders), user="me")),
        update_wrapper(partial(orders, user="me"), orders),
        partial(Shop().orders, "me"),
        partial(Shop(), user="me"),
    ],
)
@pytest.mark.parametrize(
    "schema",
    [
        SINCE,
        SINCE | {"additionalProperties": False},
        SINCE | {"additionalProperties": True},
        {"type": "object"},
        {"properties": {"since": STRING, "user": STRING}, "required": ["user"]},
    ],
)
def test_the_model_can_never_set_a_bound_argument(handler, schema):
    function = Function("orders", "", schema, handler=handler)
    assert b"user" not in function.schema.encoded.data
    assert function.bind({"since": "May"})() == ["me", "May", False]
    with pytest.raises(ValueError, match="user: unknown"):
        function.bind({"user": "you"})


def test_nor_through_a_loader_that_allows_it():
    function = Function("orders", "", schema_for(orders), handler=partial(orders, user="me"))
    with pytest.raises(ValueError, match="user: unknown"):
        function.bind({"user": "you"})


@pytest.mark.parametrize("schema", [SINCE, None])
def test_a_parameter_that_the_schema_leaves_out_keeps_its_default(schema):
    with pytest.raises(ValueError, match="admin: unknown"):
        Function("orders", "", schema, handler=partial(orders, "me")).bind({"admin": True})


@pytest.mark.parametrize(
    ("schema", "good", "bad", "message"),
    [
        ({"type": "integer"}, 2.0, True, "it: expected integer, not true"),
        ({"type": ["string", "null"]}, None, 1, "expected string or null"),
        ({"type": "STRING", "nullable": True}, None, 1, "expected string"),
        ({"enum": [1, "a"]}, 1, True, "one of"),
        ({"const": "a"}, "a", "b", "one of"),
        ({"exclusiveMinimum": 0}, 0.1, 0, "more than 0"),
        ({"items": STRING, "maxItems": 1}, ["a"], [1], r"it\[0\]: expected string"),
        ({"prefixItems": [STRING], "minItems": 1}, ["a", 1], [], "at least 1"),
        ({"uniqueItems": True}, [7, "7", 1, True], [7, 8, 7.0], r"it\[2\]: repeats item 0"),
        ({"uniqueItems": True}, [[1, 2], [2, 1], [True, 2]], [[1], [1.0]], "must be unique"),
        ({"uniqueItems": True}, [{}, []], [{"a": 1, "b": 2}, {"b": 2, "a": 1}], "must be unique"),
        ({"uniqueItems": False, "maxItems": 2}, [7, 7], [7, 7, 7], "at most 2"),
        ({"minLength": 2}, "ab", "😀", "at least 2 characters"),
        ({"maxLength": 1}, "😀", "ab", "at most 1 characters"),
        ({"pattern": "^[a-z]+$"}, "notes", "../notes", "a string that matches"),
        ({"pattern": r"^\p{L}+$", "maxLength": 1}, "é", "éé", "at most 1"),  # Python lacks \p.
        ({"required": ["a"]}, {"a": 1}, {}, "it.a: required"),
        ({"additionalProperties": False}, {}, {"a": 1}, "it.a: unknown"),
        ({"additionalProperties": STRING}, {"a": ""}, {"a": 1}, "it.a: expected"),
        ({"anyOf": [STRING, {"$ref": "#"}]}, {"it": {"it": ""}}, {"it": {"it": 1}}, "expected"),
    ],
)
def test_arguments_are_checked_against_a_given_schema(schema, good, bad, message):
    parameters = {"type": "object", "properties": {"it": schema}, "required": ["it"]}
    function = Function("f", "", parameters, handler=lambda it: it)
    assert function.bind({"it": good})() == good
    with pytest.raises(ValueError, match=message):
        function.bind({"it": bad})


def test_bad_arguments_go_back_to_the_model_and_nothing_runs(gemini, model):
    ran = []
    handler = partial(lambda user, since="": ran.append(user), user="me")
    gemini.script(Call("orders", {"user": "you"}), Call("orders", {"since": 1}), "Sorry.")
    model.run("Mine?", tools=[Function("orders", "", SINCE, handler=handler)])
    assert [each.json["input"][-1]["is_error"] for each in gemini.requests[1:]] == [True, True]
    assert not ran


class Database:
    pass


def by_keyword(function):
    return wraps(function)(lambda **kwargs: function(db="real", **kwargs))


def by_position(function):
    return wraps(function)(lambda *args, **kwargs: function("real", *args, **kwargs))


def unless_given(function):
    return wraps(function)(lambda **kwargs: function(**{"db": "real"} | kwargs))


@pytest.mark.parametrize("inject", [by_keyword, by_position, unless_given])
def test_an_injected_parameter_can_be_hidden(gemini, model, inject):
    @inject
    def stock(db: Database, item: str):
        """Count an item."""
        return f"{db} {item}"

    with pytest.raises(RequestError, match=r"stock\.db.*hide_parameters"):
        model.prepare("Nails?", tools=[stock])
    gemini.script(Call("stock", {"item": "a", "db": "x"}), Call("stock", {"item": "a"}), "Done.")
    model.run("Nails?", tools=[hide_parameters(stock, "db")])
    (declared,) = gemini.requests[0].json["tools"]
    assert (declared["name"], declared["description"]) == ("stock", "Count an item.")
    assert "db" not in json.dumps(declared)
    refused, answered = (each.json["input"][-1] for each in gemini.requests[1:])
    assert (refused["is_error"], answered["result"][0]["text"]) == (True, "real a")


@pytest.mark.parametrize("inject", [by_keyword, by_position])
def test_the_error_for_one_that_is_not_hidden_names_the_cause(gemini, model, inject):
    @inject
    def stock(db):
        pass

    gemini.script(Call("stock", {"db": "x"}))
    with pytest.raises(RequestError, match=r"decorator.*hide_parameters\(stock, 'db'\)"):
        model.run("Nails?", tools=[stock])


def test_a_misspelt_name_is_not_hidden_silently():
    with pytest.raises(RequestError, match="no parameter 'usr'"):
        hide_parameters(logged(orders), "usr")
