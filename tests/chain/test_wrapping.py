import dataclasses
from contextlib import suppress

import pytest

from google_interactions import (
    AuditError,
    CapabilityError,
    Client,
    Function,
    InteractionsError,
    OutputError,
    PluginError,
    Reply,
    RequestError,
    ServerError,
    TextDelta,
    dumps,
    hookimpl,
)
from google_interactions_testing import Call, Fail, Say
from modes import models_asked

SECRET = "hunter2"
LEAK = Say(["The word", " is ", SECRET, "."], thoughts=[f"I know {SECRET}"])


class VetoError(Exception):
    pass


def wrapper(function):
    """Return a plugin whose `wrap_request` is a function of the request and `send`."""

    class Wrapper:
        @hookimpl
        def wrap_request(self, request, send):
            return function(request, send)

    return Wrapper()


def redact(request, send):
    answer, text = send(request), ""
    for delta in answer:
        if isinstance(delta, TextDelta):
            piece = delta.text.replace(SECRET, "***")
            text += piece
            yield TextDelta(piece)
    return answer.reply().with_text(text)


def veto(kind):
    def guard(request, send):
        answer = send(request)
        for delta in answer:
            if isinstance(delta, TextDelta):
                if SECRET in delta.text:
                    raise kind("Not allowed")
                yield delta
        return answer.reply()

    return wrapper(guard)


def carried_by(error):
    """Return all the text that an error and its causes hand to the caller."""
    if error is None:
        return ""
    reply, resume = getattr(error, "reply", None), getattr(error, "resume", None)
    saved = [dumps(each) for each in (reply, resume and resume.continuation) if each]
    parts = [str(error), getattr(error, "partial_text", ""), *saved]
    return "".join(parts) + carried_by(error.__cause__) + carried_by(error.__context__)


class Reroute:
    def __init__(self, model):
        self.model = model

    @hookimpl
    def transform_request(self, request):
        return request.replace(model=self.model)


@pytest.mark.parametrize("hook", ["transform_request", "wrap_request"])
def test_the_gate_follows_the_final_model(gemini, model_with, call, hook):
    def to(model):
        if hook == "transform_request":
            return Reroute(model)
        return wrapper(lambda request, send: send(request.replace(model=model)))

    has_it, lacks_it = "gemini-3.6-flash", "gemini-3.8-flash"
    gemini.script("Yes.")
    with pytest.raises(CapabilityError, match=lacks_it):
        call(model_with(to(lacks_it), name=has_it), thinking_level="minimal")
    call(model_with(to(has_it), name=lacks_it), thinking_level="minimal")
    assert models_asked(gemini) == [has_it]


def test_the_audit_and_store_false_apply_inside_the_chain(gemini, model_with, call):
    class NoSeeds:
        @hookimpl
        def audit_request(self, wire):
            if b"seed" in wire.body:
                raise AuditError("No seeds")

    def adding(**fields):
        return wrapper(lambda request, send: send(request.replace(**fields)))

    with pytest.raises(AuditError, match="No seeds"):
        call(model_with(adding(settings={"seed": 1}), NoSeeds()))
    with pytest.raises(RequestError, match="store"):
        call(model_with(adding(extra={"store": True})))
    assert not gemini.requests


def test_what_a_guardrail_removes_is_neither_shown_nor_returned(gemini, model_with, call):
    gemini.script(LEAK)
    reply = call(model_with(wrapper(redact)))
    assert reply.text == "The word is ***."
    assert call.shown == (reply.text if call.is_live else "")
    assert SECRET not in dumps(reply) + repr(call.events)


@pytest.mark.parametrize("kind", [VetoError, InteractionsError, OutputError])
def test_a_veto_reaches_the_caller_and_is_still_metered(gemini, model_with, call, charges, kind):
    gemini.script(LEAK)
    with pytest.raises(kind, match="Not allowed") as caught:
        call(model_with(veto(kind)))
    assert SECRET not in carried_by(caught.value) + repr(call.events)
    assert [charge.usage.output_tokens > 0 for charge in charges] == [True]


@pytest.mark.parametrize(
    ("say", "options", "kind"),
    [
        (dataclasses.replace(LEAK, then=Fail(503)), {"stream": True}, ServerError),
        (LEAK, {"output": list[int]}, OutputError),
        (Say(f'["{SECRET}"]'), {"output": list[int]}, OutputError),
        (Say(f'["{SECRET}"]'), {"output": list[int], "reasks": 1}, OutputError),
    ],
    ids=["cut", "not JSON", "quoted in the message", "re-asked"],
)
def test_an_error_carries_nothing_past_a_guardrail(gemini, model_with, call, say, options, kind):
    gemini.default = say
    with pytest.raises(kind) as caught:
        call(model_with(wrapper(redact)), **options)
    assert SECRET not in carried_by(caught.value) + repr(call.events)


def test_a_reask_through_a_plugin_that_holds_the_text_still_gives_the_reason(gemini, model_with):
    gemini.script('["one"]', "[1]")
    model = model_with(wrapper(lambda request, send: send(request).reply()))
    assert model.generate("Hello", output=list[int], reasks=1).parsed == [1]
    assert b"expected an integer" in gemini.requests[1].body


def test_an_error_that_a_guardrail_translates_carries_nothing_either(gemini, model_with, call):
    def translate(request, send):
        try:
            return send(request).reply()
        except ServerError as error:
            raise VetoError("Try later") from error

    gemini.script(dataclasses.replace(LEAK, then=Fail(503)))
    with pytest.raises(VetoError) as caught:
        call(model_with(wrapper(translate)), stream=True)
    assert SECRET not in carried_by(caught.value)


@pytest.mark.parametrize("guard", [lambda: wrapper(redact), lambda: veto(VetoError)])
@pytest.mark.parametrize("method", ["send", "stream", "start"])
def test_what_a_guardrail_removes_is_never_saved(gemini, model_with, tmp_path, guard, method):
    gemini.script(Call("look"), LEAK, "Fine.")
    tools = [Function("look", handler=lambda: "seen")]
    chat = model_with(guard()).chat(f"sqlite:///{tmp_path}/chats.db", "one", tools=tools)
    shown = []
    with suppress(VetoError, InteractionsError):
        result = getattr(chat, method)("Hello")
        shown.extend([result] if method == "send" else result)
    assert SECRET not in repr(shown)
    assert chat.send("Go on").text == "Fine."
    assert SECRET.encode() not in gemini.requests[-1].body
    assert SECRET.encode() not in b"".join(path.read_bytes() for path in tmp_path.iterdir())


def test_a_guardrail_that_forgets_the_reply_does_not_fail_open(gemini, model_with, call):
    def forgetful(request, send):
        answer = send(request)
        for delta in answer:
            yield TextDelta(delta.text.replace(SECRET, "***"))
        return answer.reply()

    gemini.script(Say(LEAK.text))
    with pytest.raises(PluginError, match="with_text"):
        call(model_with(wrapper(forgetful)))
    assert SECRET not in call.shown


def test_a_plugin_may_hold_the_deltas_until_it_has_seen_the_reply(gemini, model_with, call):
    gemini.script(LEAK)
    reply = call(model_with(wrapper(lambda request, send: send(request).reply().with_text("No."))))
    assert (reply.text, call.shown) == ("No.", "No." if call.is_live else "")
    assert SECRET not in dumps(reply) + repr(call.events)


def test_a_plugin_may_answer_by_itself_and_the_conversation_goes_on(gemini, model_with, call):
    def canned(request, send):
        return None if request.continuation else Reply.from_text('["canned"]')

    gemini.script("Real.")
    model = model_with(wrapper(canned))
    first = call(model, output=list[str])
    assert (first.parsed, len(gemini.requests)) == (["canned"], 0)
    assert model.generate("Next", continuation=first.continuation).text == "Real."
    assert b"Hello" in gemini.requests[0].body
    assert b"canned" in gemini.requests[0].body


def test_a_plugin_may_send_several_and_each_is_metered(gemini, model_with, call, charges):
    def longest(request, send):
        return max((send(request).reply() for _ in range(3)), key=lambda reply: len(reply.text))

    gemini.script("One.", "The longest.", "Three.")
    assert call(model_with(wrapper(longest))).text == "The longest."
    assert call.shown == ("The longest." if call.is_live else "")
    assert len(charges) == 3


def test_the_tool_loop_acts_on_what_the_plugin_returns(gemini, model_with):
    def no_calls(request, send):
        return dataclasses.replace(send(request).reply(), tool_calls=[], text="Refused.")

    ran = []
    gemini.script(Call("wipe"))
    wipe = Function("wipe", handler=lambda: ran.append(True))
    reply = model_with(wrapper(no_calls)).run("Wipe it", tools=[wipe])
    assert (reply.status, reply.text, ran) == ("completed", "Refused.", [])


def test_the_last_plugin_is_the_outermost(gemini, model_with):
    def adding(mark):
        def add(request, send):
            reply = send(request).reply()
            return reply.with_text(reply.text + mark)

        return wrapper(add)

    gemini.script("0")
    assert model_with(adding("1"), adding("2")).generate("Hello").text == "012"


@pytest.mark.parametrize("where", ["hook", "tool"])
def test_an_inner_calls_error_comes_as_a_copy_without_its_reply(gemini, model_with, where):
    def judge():
        Client().model("gemini-3.6-flash").generate("Judge", output=list[int])

    gemini.script(*([Call("judge")] if where == "tool" else []), "A private verdict")
    plugins = [wrapper(lambda request, send: judge())] if where == "hook" else []
    with pytest.raises(OutputError) as caught:
        model_with(*plugins).run("Hello", tools=[Function("judge", handler=judge)])
    error = caught.value
    assert "verdict" not in error.text + error.partial_text
    assert error.__cause__.text == "A private verdict"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda request, send: "text", "must return a Reply"),
        (lambda request, send: (piece for piece in ["text"]), "may yield deltas"),
        (lambda request, send: send(request.replace(dialect="other")), "may not change"),
    ],
)
def test_a_misuse_is_named(model_with, function, cause):
    with pytest.raises(PluginError, match=cause):
        model_with(wrapper(function)).generate("Hello")


@pytest.mark.parametrize("said", [{"text": "Fine."}, {"calls": [Call("look")]}])
def test_thoughts_that_a_guardrail_dropped_stay_dropped(gemini, model_with, call, said):
    gemini.script(Say(thoughts=[f"I know {SECRET}"], **said), "Fine.")
    reply = call(model_with(wrapper(redact)), tools=[Function("look", handler=lambda: "seen")])
    assert SECRET not in dumps(reply) + repr(call.events)


def test_a_guardrail_that_drops_all_the_text_and_forgets_the_reply_is_stopped(
    gemini, model_with, call
):
    def drop(request, send):
        answer = send(request)
        yield from (delta for delta in answer if SECRET not in delta.text)
        return answer.reply()

    gemini.script(SECRET)
    with pytest.raises(PluginError, match="with_text"):
        call(model_with(wrapper(drop)))
    assert not call.shown


def test_a_copy_of_the_reply_does_not_hide_that_its_text_is_unchanged(gemini, model_with, call):
    def forgetful(request, send):
        answer = send(request)
        yield from (TextDelta("*") for _ in answer)
        return dataclasses.replace(answer.reply(), citations=[])

    gemini.script(SECRET)
    with pytest.raises(PluginError, match="with_text"):
        call(model_with(wrapper(forgetful)))


def test_a_plugin_that_only_reads_the_deltas_keeps_the_reply_whole(gemini, model_with, call):
    def read(request, send):
        answer = send(request)
        assert list(answer)
        return answer.reply()

    gemini.script(LEAK)
    reply = call(model_with(wrapper(read)))
    assert (reply.text, reply.thoughts) == (LEAK.whole_text, LEAK.thoughts)
