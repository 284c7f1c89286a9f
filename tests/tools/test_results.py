"""What a function returns, as the model gets it."""

import collections
import dataclasses
import datetime as dt
import ipaddress
import itertools
import json
import sqlite3
import subprocess
import sys
import types
from contextlib import closing
from decimal import Decimal

import numpy
import pandas
import pydantic
import pytest
import sqlalchemy
from django.utils.functional import lazy

from google_interactions import Function, RequestError, ToolError, ToolResult
from google_interactions_testing import Call

hello = lazy(lambda: "Hallo", str)()


class Reading(pydantic.BaseModel):
    value: float


def sqlite_rows():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("select 1 as id, 'a' as name, 2 as id").fetchall()


def sqlalchemy_result():
    with sqlalchemy.create_engine("sqlite://").connect() as connection:
        return connection.execute(sqlalchemy.text("select 1 as id")).freeze()()


def result_of(gemini, model, handler):
    gemini.script(Call("lookup"), "Done.")
    model.run("Go.", tools=[Function("lookup", handler=handler)])
    return gemini.requests[-1].json["input"][-1]


@pytest.mark.parametrize(
    ("handler", "sent"),
    [
        (sqlite_rows, [{"id": 1, "name": "a", "id (3)": 2}]),
        (sqlalchemy_result, [{"id": 1}]),
        (lambda: sqlalchemy_result().mappings(), [{"id": 1}]),
        ({"b": 1, "a": 2}.keys, ["b", "a"]),
        ({"b": 1}.values, [1]),
        ({"b": 1}.items, [["b", 1]]),
        (lambda: (n * n for n in range(3)), [0, 1, 4]),
        (lambda: ToolResult("any", {"a": map(str, range(2))}), {"a": ["0", "1"]}),
        (lambda: [range(2), collections.deque("a")], [[0, 1], ["a"]]),
        (lambda: {"mean": float("nan"), "most": float("inf")}, {"mean": None, "most": None}),
        (lambda: Reading(value=float("nan")), {"value": None}),
        (lambda: {hello: [hello]}, {"Hallo": ["Hallo"]}),
        (lambda: {1: 1, (1, "a"): 2, dt.date.min: 3}, {"1": 1, '[1, "a"]': 2, "0001-01-01": 3}),
        (lambda: [Decimal("1.10"), ipaddress.ip_network("10.0.0.0/8")], ["1.10", "10.0.0.0/8"]),
        (lambda: ["caf\udce9"], ["caf\udce9"]),
        (lambda: [numpy.int64(1), numpy.array([0.5, numpy.nan])], [1, [0.5, None]]),
        (lambda: numpy.datetime64("2027-01-02", "ns"), "2027-01-02T00:00:00.000000000"),
        (lambda: pandas.DataFrame({"a": [1], "b": [pandas.NaT]}), [{"a": 1, "b": None}]),
        (
            lambda: pandas.DataFrame({"k": [7, 7], "v": [1, 2]}).groupby("k").sum(),
            [{"k": 7, "v": 3}],
        ),
        (lambda: pandas.Series({"a": 1}), {"a": 1}),
    ],
)
def test_ordinary_values_go_as_json(gemini, model, handler, sent):
    text = result_of(gemini, model, handler)["result"][0]["text"]
    assert json.loads(text, parse_constant=pytest.fail) == sent


def test_a_lazy_translation_goes_as_text(gemini, model):
    assert result_of(gemini, model, lambda: hello)["result"][0]["text"] == "Hallo"


def test_a_generator_can_fail_as_a_function_does(gemini, model):
    def rows(error):
        yield 1
        raise error

    result = result_of(gemini, model, lambda: rows(ToolError("No more.")))
    assert (result["is_error"], result["result"][0]["text"]) == (True, "No more.")
    with pytest.raises(ZeroDivisionError):
        result_of(gemini, model, lambda: rows(ZeroDivisionError()))


class Account:
    def __iter__(self):
        yield "password", "hunter2"


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (Account, "Account is not JSON"),
        (lambda: iter([types.SimpleNamespace(password="hunter2")]), "SimpleNamespace is not"),
        (lambda: {"file": b"hunter2"}, "bytes is not JSON"),
        (itertools.count, "over the limit"),
        (lambda: {"rows": itertools.repeat("a" * 1000)}, "over the limit"),
    ],
)
def test_other_values_are_an_error_that_names_the_tool(gemini, model, handler, cause):
    with pytest.raises(RequestError, match=f"'lookup'.*{cause}") as caught:
        result_of(gemini, model, handler)
    assert "hunter2" not in str(caught.value)
    assert len(gemini.requests) == 1


def test_a_copy_of_a_result_keeps_what_an_iterator_gave():
    result = ToolResult("a", iter([1, 2]))
    assert dataclasses.replace(result, call_id="b").value == result.value


def test_a_queryset_goes_only_if_its_fields_were_chosen():
    program = """
import django
from django.conf import settings
from django.core.management import call_command
settings.configure(
    INSTALLED_APPS=["django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
django.setup()
call_command("migrate", verbosity=0)
from django.contrib.contenttypes.models import ContentType
from google_interactions import RequestError, ToolResult
rows = ContentType.objects
for query in rows.values("model"), rows.values_list("model", flat=True), rows.all():
    try:
        print(ToolResult("c", query).value[0].text)
    except RequestError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert lines[:2] == ['[{"model": "contenttype"}]', '["contenttype"]']
    assert "ContentType is not JSON. Choose its fields" in lines[2]


def test_text_with_an_undecodable_file_name_reaches_the_model(gemini, model):
    def newest_file():
        return "é caf\udce9.txt"

    gemini.script(Call("newest_file"), "Done.")
    model.run("Go.", tools=[newest_file])
    assert gemini.requests[-1].json["input"][-1]["result"][0]["text"] == r"é caf\udce9.txt"
