"""`needs_approval`, on every kind of tool."""

from functools import partial, wraps

import pytest

from google_interactions import Function, RequestError, ToolSet, hide_parameters, needs_approval
from google_interactions_bindings import load_bindings
from google_interactions_testing import Call

REFUND = Call("refund", {"order": 7})
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}


class Till(ToolSet):
    def __init__(self):
        self.refunded = []

    def tools(self, deadline=None):
        return [self.refund]

    def refund(self, order: int, user: str = "me"):
        self.refunded.append(order)


class GuardedTill(Till):
    refund = needs_approval(Till.refund)


def logged(function):
    return wraps(function)(lambda **arguments: function(**arguments))


@pytest.mark.parametrize(
    "mark",
    [
        lambda till: needs_approval(till.refund),
        lambda till: needs_approval(partial(till.refund, user="me")),
        lambda till: partial(needs_approval(till.refund), user="me"),
        lambda till: logged(hide_parameters(needs_approval(till.refund), "user")),
        lambda till: GuardedTill.refund.__get__(till),
        lambda till: needs_approval(Function("refund", "", SCHEMA, handler=till.refund)),
        lambda till: Function("refund", "", SCHEMA, handler=needs_approval(till.refund)),
        needs_approval,
    ],
)
def test_a_marked_tool_runs_only_once_approve_agrees(gemini, model, mark):
    till = Till()
    tools = [mark(till)]
    gemini.script(REFUND, "Refunded.")
    paused = model.run("Refund it.", tools=tools)
    with pytest.raises(RequestError, match="Unanswered"):
        model.run([], continuation=paused.continuation, tools=tools)
    assert (paused.status, till.refunded) == ("requires_action", [])
    reply = model.run([], continuation=paused.continuation, tools=tools, approve=lambda call: True)
    assert (reply.text, till.refunded) == ("Refunded.", [7])


def test_the_original_stays_unmarked(gemini, model):
    till = Till()
    needs_approval(till.refund)(1)
    gemini.script(REFUND, "Refunded.")
    model.run("Refund it.", tools=[till.refund])
    assert till.refunded == [1, 7]


def test_a_binding_keeps_the_mark(gemini):
    till = Till()
    entry = {"model": "gemini-3.6-flash", "options": {"tools": [needs_approval(till.refund)]}}
    gemini.script(REFUND)
    chat = load_bindings({"support": entry}).model("support").chat()
    assert (chat.send("Refund it.").status, till.refunded) == ("requires_action", [])


def test_a_hosted_tool_cannot_be_marked():
    with pytest.raises(RequestError, match="takes a function"):
        needs_approval("google_search")
