"""Callables as tools. The annotations here are postponed."""

from __future__ import annotations

import asyncio
import enum
import functools
import inspect
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, Unpack

import pytest

from google_interactions import RequestError
from google_interactions_schemas import schema_for

if TYPE_CHECKING:
    from django.http import HttpRequest, HttpResponse


def names(tool):
    return list(schema_for(tool).json_schema["properties"])


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Counting:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, *args, **kwargs):
        return self.__wrapped__(*args, **kwargs)


def orders(request: HttpRequest, user: str, since: date, **filters) -> HttpResponse:
    """List orders.

    Args:
        request: Private.
        user: Private.
        since: The first day.
    """
    return request, user, since


class Shop:
    """Not what a call does."""

    orders = staticmethod(orders)

    def method(self, user: str, since: date):
        """List orders.

        :param user: Private.
        :type user: str
        :param since: The first day.
        """
        return "request", user, since

    __call__ = method
    of_class = classmethod(method)
    mine = functools.partialmethod(method, user="me")


class Branch(Shop):
    def method(self, user: str, since: date):
        return super().method(user, since)


def keeping_own_name(tool):
    tool.note = "An attribute stops Python from flattening nested partials."
    return tool


BOUND = {
    "positional": partial(orders, "request", "me"),
    "keywords": partial(orders, request="request", user="me"),
    "nested": partial(keeping_own_name(partial(orders, user="me")), "request"),
    "renamed": functools.update_wrapper(partial(orders, "request", "me"), orders),
    "of a decorated function": partial(passing_on(passing_on(orders)), "request", user="me"),
    "decorated": passing_on(functools.update_wrapper(partial(orders, "r", user="me"), orders)),
    "of a decorator object": partial(Counting(orders), "request", user="me"),
    "of a cached function": partial(functools.cache(orders), "request", user="me"),
    "of a method": partial(Shop().method, user="me"),
    "of an override": partial(Branch().method, "me"),
    "of a class method": partial(Shop.of_class, "me"),
    "of a static method": partial(Shop().orders, "request", "me"),
    "of a callable object": partial(Shop(), user="me"),
    "partialmethod": Shop().mine,
}


@pytest.mark.parametrize("tool", BOUND.values(), ids=BOUND)
def test_bound_arguments_can_be_neither_seen_nor_overridden(tool):
    schema = schema_for(tool)
    assert schema.description == "List orders."
    assert schema.json_schema == {
        "type": "object",
        "properties": {
            "since": {"type": "string", "format": "date", "description": "The first day."}
        },
        "required": ["since"],
        "additionalProperties": False,
    }
    assert tool(**schema.load({"since": "2027-01-02"}))[1:] == ("me", date(2027, 1, 2))
    for name in ("user", "request", "self", "filters"):
        with pytest.raises(ValueError, match=f"^{name}: unknown"):
            schema.load({"since": "2027-01-02", name: "admin"})


def test_a_decorated_partial_does_not_take_the_docstring_of_partial():
    assert schema_for(passing_on(partial(orders, "request", "me"))).description == "List orders."


class Filters(TypedDict, total=False):
    tenant: str
    limit: int


def test_keywords_are_offered_only_if_declared_and_not_bound():
    def search(query: str, *args, **filters: Unpack[Filters]):
        pass

    assert names(search) == ["query", "tenant", "limit"]
    assert names(partial(search, tenant="ours")) == ["query", "limit"]


def test_defaults_are_left_to_the_function():
    def weather(city, unit: Literal["c", "f"] = "c", *, days: int = None, key: str = "secret"):
        pass

    schema = schema_for(weather)
    assert schema.json_schema["properties"] == {
        "city": {},
        "unit": {"type": "string", "enum": ["c", "f"], "default": "c"},
        "days": {"type": ["integer", "null"]},
        "key": {"type": "string"},
    }
    assert schema.json_schema["required"] == ["city"]
    assert schema.load({"city": "Oslo", "days": None}) == {"city": "Oslo", "days": None}


def test_a_decorator_that_changes_the_signature_is_believed():
    @functools.wraps(orders)
    def spelt_out(since):
        pass

    declared = passing_on(orders)
    declared.__signature__ = inspect.signature(spelt_out, follow_wrapped=False)
    counted = Counting(orders)
    counted.__signature__ = declared.__signature__
    for tool in (spelt_out, declared, counted):
        assert schema_for(tool).load({"since": "2027-01-02"}) == {"since": date(2027, 1, 2)}


def test_local_and_nested_classes_are_found():
    class Tone(enum.Enum):
        LOW = "low"

    class Radio:
        class Band(enum.Enum):
            FM = "fm"

        def tune(self, band: Band, tone: Tone):
            return tone is Tone.LOW

    loaded = schema_for(Radio().tune).load({"band": "fm", "tone": "low"})
    assert loaded == {"band": Radio.Band.FM, "tone": Tone.LOW}


DOCSTRINGS = {
    "google": """Find a room.

    Only free ones.

    Args:
        city (dict(str, str), optional): Where: a name
            in English.
        *args: Unused.

    Keyword Args:
        nights:
            How long.

    Returns:
        rooms: Cheapest first.
    """,
    "numpy": """
    Find a room.

    Only free ones.

    Parameters
    ----------
    city : str, optional
        Where: a name
        in English.

    other, nights
        How long.

    Returns
    -------
    rooms: Cheapest first.
    """,
    "sphinx": """Find a room.

    Only free ones.

    :param dict[str, int] city: Where: a name
        in English.
    :type city: str
    :keyword nights: How long.
    :returns: rooms: Cheapest first.
    """,
}


@pytest.mark.parametrize("doc", DOCSTRINGS.values(), ids=DOCSTRINGS)
def test_each_style_of_docstring(doc):
    def find(city: str, nights: int, rooms: int, other: Annotated[int, "This wins."]):
        pass

    find.__doc__ = doc
    schema = schema_for(find)
    described = [each.get("description") for each in schema.json_schema["properties"].values()]
    assert described == ["Where: a name in English.", "How long.", None, "This wins."]
    assert schema.description.startswith("Find a room.\n\nOnly free ones.\n\n")
    assert schema.description.endswith("rooms: Cheapest first.")
    assert "city" not in schema.description and "nights" not in schema.description


def test_a_docstring_that_opens_with_its_arguments():
    def find(city: str):
        pass

    find.__doc__ = "Args:\n        city: Where.\n    "
    assert schema_for(find).json_schema["properties"]["city"]["description"] == "Where."
    assert schema_for(find).description == ""


async def waits(city: str):
    return city


async def yields():
    yield


class Waits:
    async def __call__(self, *args, **kwargs):
        pass


@pytest.mark.parametrize(
    "tool",
    [waits, yields, partial(waits, "Oslo"), Waits(), functools.update_wrapper(Waits(), names)],
)
def test_async_tools_are_refused(tool):
    with pytest.raises(RequestError, match="is async"):
        schema_for(tool)


def test_a_plain_wrapper_may_run_an_async_function():
    @functools.wraps(waits)
    def blocking(**kwargs):
        return asyncio.run(waits(**kwargs))

    assert names(blocking) == ["city"]


def only_positional(a: int, /, b: int):
    pass


def total(*numbers: int):
    pass


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        (only_positional, r"only_positional\.a .* positional"),
        (total, r"total\.numbers .* positional"),
        (functools.wraps(names)(lambda *args: None), r"names\.args .* positional"),
        (len, r"len\.obj .* positional"),
        (Shop.method, r"Shop\.method\.self .* from an instance"),
        (max, "signature of a tool cannot be read"),
        (partial(only_positional, 1, c=2), "bound to tool only_positional do not fit"),
        (orders, r"orders\.request .*'HttpRequest' is not defined"),
    ],
)
def test_a_signature_that_a_model_cannot_call_is_refused(tool, message):
    with pytest.raises(RequestError, match=message):
        schema_for(tool)


def test_a_positional_parameter_may_be_bound():
    assert names(partial(only_positional, 1)) == ["b"]


class Ledger:
    def entries(self, user: str, limit: int):
        """List the entries."""

    mine = __call__ = functools.partialmethod(entries, user="me")
    also_mine = functools.partialmethod(entries, "me")


def keeping_signature(function):
    wrapper = passing_on(function)
    wrapper.__signature__ = inspect.signature(function)
    return wrapper


@pytest.mark.parametrize(
    "tool",
    [
        Ledger(),
        partial(Ledger.mine, Ledger()),
        partial(Ledger.also_mine, Ledger()),
        partial(passing_on(Ledger.mine), Ledger()),
        keeping_signature(partial(Ledger().entries, user="me")),
        keeping_signature(keeping_signature(Ledger().mine)),
    ],
)
def test_what_is_bound_stays_hidden_behind_a_partialmethod_or_a_copied_signature(tool):
    assert names(tool) == ["limit"]
    assert schema_for(tool).description == "List the entries."
    with pytest.raises(ValueError, match="user: unknown"):
        schema_for(tool).load({"limit": 1, "user": "someone else"})


def test_a_lazy_default_is_left_asleep():
    class Lazy:  # As Django's `request.user` and Flask's `current_app` are.
        @property
        def __class__(self):
            raise RuntimeError("Working outside of a request")

    user = Lazy()

    def tool(limit: int, user=user):
        pass

    assert names(tool) == ["limit", "user"]
