import enum
import gc
import weakref
from dataclasses import dataclass, make_dataclass
from datetime import date
from functools import partial, wraps
from typing import Literal

from marshmallow import Schema, fields, validate

from google_interactions_schemas import schema_for


class Account:
    def balance(self, currency: str | None = None):
        pass

    __call__ = balance


def statement(account, months: list[int]):
    pass


def tools_of_a_view(account):
    def closure(limit: int = 5, *, source=account):
        return account

    @wraps(closure)
    def decorated(**kwargs):
        return closure(**kwargs)

    bound = [partial(statement, account), partial(statement, account=account)]
    return [closure, decorated, account.balance, account, *bound]


def test_tools_made_for_each_request_share_their_schemas_and_are_not_kept():
    account = Account()
    first = [schema_for(tool) for tool in tools_of_a_view(account)]
    alive = weakref.ref(account)
    del account
    gc.collect()
    assert alive() is None
    again = [schema_for(tool) for tool in tools_of_a_view(Account())]
    assert list(map(id, again)) == list(map(id, first))


def test_types_share_their_schemas_but_not_across_orders():
    @dataclass
    class Point:
        x: int

    assert schema_for(list[Point]) is schema_for(list[Point])
    assert schema_for(int | str).json_schema["anyOf"][0] == {"type": "integer"}
    assert schema_for(str | int).json_schema["anyOf"][0] == {"type": "string"}


def test_closures_of_one_function_keep_what_differs():
    def make(project="a", default=1, doc="Open."):
        def open_project(name: Literal[project], mode=default):
            pass

        open_project.__doc__ = doc
        return open_project

    tools = [make(), make("b"), make(default=True), make(doc="Shut."), partial(make(), mode=1)]
    schemas = [schema_for(tool) for tool in tools]
    assert len({(each.encoded.data, each.description) for each in schemas}) == len(tools)


def test_a_postponed_annotation_follows_the_class_in_each_closure():
    def make(Project):
        def open_project(project: "Project"):
            return Project(project)

        return open_project

    for name in ("ours", "theirs"):
        tool = make(enum.StrEnum("Project", [name]))
        assert schema_for(tool).json_schema["properties"]["project"]["enum"] == [name]


def test_equal_code_in_two_modules_is_not_confused():
    for kind, name in ((int, "integer"), (str, "string")):
        module = {"Kind": kind}
        exec("def tool(value: 'Kind'): pass", module)
        assert schema_for(module["tool"]).json_schema["properties"]["value"] == {"type": name}


def test_a_marshmallow_instance_is_not_kept():
    instance = Schema.from_dict({"a": fields.Integer()})()
    schema_for(instance)
    alive = weakref.ref(instance)
    del instance
    gc.collect()
    assert alive() is None


def test_types_made_on_the_fly_do_not_pile_up():
    cls = make_dataclass("Row", [("a", int)])
    schema_for(cls)
    alive = weakref.ref(cls)
    del cls
    for number in range(1024):
        schema_for(Literal[number])
    gc.collect()
    assert alive() is None


def test_closures_keep_the_order_of_their_choices_and_unions():
    def make(kind):
        def tool(value: kind):
            pass

        return schema_for(tool)

    for order in ("a", "b"), ("b", "a"):
        sent = make(list[Literal[order]]).json_schema["properties"]["value"]
        assert sent["items"]["enum"] == list(order)
    assert make(date | str).load({"value": "2027-01-01"}) == {"value": date(2027, 1, 1)}
    assert make(str | date).load({"value": "2027-01-01"}) == {"value": "2027-01-01"}


def test_a_schema_that_sets_itself_up_is_never_shared():
    visitors = iter(["first", "second"])

    class Choose(Schema):
        def __init__(self, **options):
            super().__init__(**options)
            self.fields["folder"].validators = [validate.OneOf([next(visitors)])]

        folder = fields.String()

    def choices():
        return schema_for(list[Choose]).json_schema["items"]["properties"]["folder"]["enum"]

    assert [choices(), choices()] == [["first"], ["second"]]
