import contextlib
import json
import re

import pytest

from google_interactions import (
    Client,
    ClosedError,
    Function,
    HostedTool,
    HostedUse,
    PluginError,
    RequestError,
    ServerError,
    ToolError,
    ToolResult,
    hookimpl,
    import_extra,
)
from google_interactions_testing import Call, Fail, Say
from wire import user


class Replace:
    def __init__(self, old, new):
        self.old, self.new = old, new

    @hookimpl
    def transform_request(self, request):
        return request.map_text(lambda text: text.replace(self.old, self.new))


class Log:
    def __init__(self):
        self.entries = []

    @hookimpl
    def exchange_starting(self, attempt):
        self.entries.append(attempt)

    @hookimpl
    def exchange_finished(self, request, reply, error):
        self.entries.append((request.context, reply and reply.text, error and type(error)))


def test_transforms_chain_and_their_result_is_sent_and_kept(gemini):
    gemini.script(Say(calls=[Call("f", id="1"), Call("f", id="2")]), "Done")
    model = Client(plugins=[Replace("half", "hidden"), Replace("secret", "half")]).model("m")
    reply = model.generate("secret", system_instruction="secret")
    results = [ToolResult("1", ["secret"]), ToolResult("2", {"a": ["secret"]}, native=True)]
    reply = model.generate(results, continuation=reply.continuation)
    assert gemini.requests[1].json["input"][0] == user("hidden")
    assert gemini.requests[1].body.count(b"hidden") == 4
    assert b"secret" not in b"".join(reply.continuation.steps)


def test_a_transform_sees_the_values_inside_a_json_result(gemini):
    class Redact:
        @hookimpl
        def transform_request(self, request):
            return request.map_text(lambda text: re.sub(r"\b\d{4}\b", "[pin]", text))

    gemini.script(Call("f", id="c"), "Done")
    found = {"note": "PIN:\n1234", "pin": 1234, "age": 40, "1111": True, "2222": None}
    Client(plugins=[Redact()]).model("m").run("Hi", tools=[Function("f", handler=lambda: found)])
    [sent] = gemini.requests[1].json["input"][-1]["result"]
    expected = {"note": "PIN:\n[pin]", "pin": "[pin]", "age": 40, "[pin]": True, "[pin] (5)": None}
    assert json.loads(sent["text"]) == expected


def test_an_edit_in_place_does_not_reach_the_next_call(gemini):
    class Label:
        @hookimpl
        def transform_request(self, request):
            request.settings["labels"].update(request.context or {})

    gemini.default = "a"
    model = Client(plugins=[Label()]).model("m", labels={"app": "a"})
    model.generate("Hi", context={"user": "u1"})
    model.generate("Hi")
    assert gemini.requests[1].json["labels"] == {"app": "a"}


def plugin_with(hook, answer):
    return type("Mine", (), {hook: hookimpl(lambda self: answer)})()


def hosted_with(reader):
    declarations = {"google_interactions": {"type": "google_search"}}
    tool = HostedTool("google_search", declarations, {"google_interactions": reader})
    return plugin_with("hosted_tools", [tool])


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (plugin_with("normalize_usage", {"tokens": 1}), "Usage.*dict.*Mine"),
        (plugin_with("model_profile", {"vision": False}), "Profile.*dict.*Mine"),
        (plugin_with("hosted_tools", HostedTool("t", {})), "list of HostedTool.*Mine"),
        (plugin_with("dialects", ["mine"]), "list of Dialect.*Mine"),
        (hosted_with(lambda use: ["a"]), "'google_search'.*list"),
        (hosted_with(lambda use: HostedUse("t", {}, object())), "'google_search'.*not JSON"),
    ],
)
def test_a_wrong_answer_from_a_hook_is_named(gemini, plugin, cause):
    gemini.script(Say("a", searches=["q"]))
    with pytest.raises(PluginError, match=cause):
        Client(plugins=[plugin]).model("m").generate("Hi")


def test_each_attempt_is_reported_once_when_it_has_ended(gemini):
    log = Log()
    model = Client(plugins=[log]).model("m", context="c")
    gemini.script(Fail(503, retry_after=0), Say("a", status="requires_continuation"), "b", "c d")
    model.generate("Hi")
    assert log.entries == [0, ("c", None, ServerError), 1, ("c", "a", None), 0, ("c", "b", None)]
    log.entries.clear()
    with model.stream("Hi") as stream:
        next(stream)
        assert log.entries == [0]
    assert log.entries == [0, ("c", None, ClosedError)]


def test_a_failing_observer_does_not_cost_the_reply(gemini, caplog):
    class Broken:
        @hookimpl
        def exchange_finished(self):
            raise RuntimeError("disk full")

    gemini.script("a")
    assert Client(plugins=[Broken()]).model("m").generate("Hi").text == "a"
    assert "disk full" in caplog.text


def test_a_manager_sees_a_tools_exception_and_cannot_swallow_it(gemini):
    seen, errors = [], [ToolError("no"), KeyError("bug")]

    class Swallow:
        @hookimpl
        @contextlib.contextmanager
        def around_tool(self, call):
            try:
                yield
            except Exception as error:
                seen.append((call.name, type(error)))

    def fail():
        raise errors.pop(0)

    gemini.default = Call("f")
    with pytest.raises(KeyError):
        Client(plugins=[Swallow()]).model("m").run("Hi", tools=[Function("f", handler=fail)])
    assert seen == [("f", ToolError), ("f", KeyError)]


class Misspelt:
    @hookimpl
    def audit_requests(self): ...


class Unmarked:
    def audit_request(self): ...


class Async:
    @hookimpl
    async def audit_request(self): ...


class WrongArgument:
    @hookimpl
    def audit_request(self, api_key): ...


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"plugins": [Misspelt()]}, "'Misspelt'.*'audit_requests'"),
        ({"plugins": [Unmarked()]}, "'Unmarked'.*without @hookimpl"),
        ({"plugins": [WrongArgument()]}, "(?s)'WrongArgument'.*api_key"),
        ({"plugins": [Async()]}, "'Async'.*async audit_request"),
        ({"plugins": ["cardguard"]}, "require="),
        ({"plugins": [Log]}, "instance"),
        ({"require": ["absent"]}, "'absent'"),
        ({"require": ["search"], "block": ["search"]}, "'search'"),
        ({"block": "audit"}, "list"),
    ],
)
def test_a_plugin_mistake_is_named_at_start_up(options, cause):
    with pytest.raises(PluginError, match=cause):
        Client("key", **options)


def test_each_client_has_its_own_plugins():
    assert "usage" not in Client("key", block=["usage"]).plugins
    assert "usage" in Client("key").plugins


def test_an_unknown_dialect_lists_the_known_ones(client):
    with pytest.raises(RequestError, match="google_interactions"):
        client.model("m", dialect="other")


def test_a_missing_library_names_its_extra():
    with pytest.raises(PluginError, match=r"google-interactions\[colour\]"):
        import_extra("no_such_library", "colour")
