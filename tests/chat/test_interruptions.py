"""A turn in which a call started is kept, whatever ends it."""

import gc
import json
import pickle
import re
import subprocess
import sys
import threading

import pytest

from chatting import counted, history, texts
from google_interactions import (
    APIError,
    BlockedError,
    Client,
    ConflictError,
    ContextLengthError,
    Function,
    MemoryStore,
    RateLimitError,
    RequestError,
    ServerError,
    ToolResult,
    hookimpl,
)
from google_interactions_testing import Call, Fail, Say

TOO_LONG = Fail(400, "The input token count exceeds the maximum number of tokens allowed (9).")


def tool(handler, name="pay"):
    return Function(name, handler=handler)


def with_plugins(model, *plugins):
    client = Client(plugins=plugins, max_retries=0)
    return client.model(model.name, dialect=model.dialect)


@pytest.mark.parametrize("parallel", [False, True])
def test_the_next_turn_tells_what_became_of_each_of_many_calls(gemini, model, parallel):
    def pay(number: int) -> str:
        if number == 2:
            raise KeyError
        return f"Paid {number}."

    gemini.script(Say(calls=[Call("pay", {"number": n}) for n in range(40)]), "Sorry")
    chat = model.chat(tools=[pay], parallel=parallel)
    pytest.raises(KeyError, chat.send, "Pay them all")
    chat.send("And?")
    sent = gemini.requests[-1].body.decode()
    told = re.findall(r"Paid \d+|outcome is unknown|not run", sent)
    ran = 32 if parallel else 3
    paid = ["outcome is unknown" if n == 2 else f"Paid {n}" for n in range(ran)]
    assert told == paid + ["not run"] * (40 - ran)
    assert [each.title for each in model.client.conversations(chat.store)] == ["Pay them all"]


@pytest.mark.parametrize("end", ["429", "closed", "dropped", "collected"])
@pytest.mark.parametrize("way_on", ["asks again", "resumes"])
def test_the_result_of_a_call_outlives_its_request(gemini, model, storage, end, way_on):
    runs = []
    chat = model.chat(storage, "a", tools=[counted(runs)])
    gemini.script(Call("pay"), *[Fail(429)] * (end == "429"), "Paid")
    stream = chat.stream("Pay")
    next(event for event in stream if isinstance(event, ToolResult))
    if end == "429":
        pytest.raises(RateLimitError, stream.reply)
    elif end == "closed":
        stream.close()
    elif end == "collected":
        stream.cycle = stream
    del stream
    gc.collect()

    (turn,) = chat.turns()
    assert (turn.status, turn.calls[0].state, turn.calls[0].result.content) == (
        "interrupted",
        "done",
        "done",
    )
    chat.send("Well?") if way_on == "asks again" else chat.resume()
    assert runs == ["pay"] and b'"done"' in gemini.requests[-1].body
    expected = ["interrupted", "completed"] if way_on == "asks again" else ["completed"]
    assert [turn.status for turn in chat.turns()] == expected


def test_a_call_is_saved_before_it_runs_and_its_result_before_the_next(gemini, model):
    def look():
        (turn,) = chat.turns()
        return [turn.status, *(call.state for call in turn.calls)]

    gemini.script(Say(calls=[Call("look"), Call("look")]), "Done")
    chat = model.chat(tools=[tool(look, "look")])
    chat.send("Go")
    assert [call.result.content for call in chat.turns()[0].calls] == [
        ["running", "started", "waiting"],
        ["running", "done", "started"],
    ]


def test_of_two_racing_turns_only_one_runs_its_call(gemini, model, storage):
    runs = []
    chat = model.chat(storage, "a", tools=[counted(runs)])
    gemini.script(Call("pay"), Call("pay"), "Paid")
    with chat.stream("First tab") as first, chat.stream("Second tab") as second:
        second.reply()
        with pytest.raises(ConflictError) as caught:
            first.reply()
    assert (runs, texts(chat), caught.value.resume) == (["pay"], ["Second tab", "Paid"], None)


def test_a_running_turn_refuses_rivals_before_they_pay(gemini, model):
    def pay():
        for rival in (chat.send, chat.start, chat.extend, lambda _: chat.resume()):
            pytest.raises(ConflictError, rival, "Me too")
        chat.update(title="Renamed meanwhile")
        return "done"

    gemini.script(Call("pay"), "Paid")
    chat = model.chat(tools=[tool(pay)])
    chat.send("Pay")
    assert (texts(chat), len(gemini.requests)) == (["Pay", "Paid"], 2)


@pytest.mark.parametrize("rival", ["undo", "delete", "stop"])
def test_a_displaced_owner_saves_nothing(gemini, model, rival):
    def pay():
        getattr(chat, rival)()
        saved.append(chat.store.load(chat.id))

    saved = []
    gemini.script(Call("pay"))
    chat = model.chat(tools=[tool(pay)])
    with pytest.raises(ConflictError):
        chat.send("Pay")
    assert saved == [chat.store.load(chat.id)]


def test_parallel_calls_keep_their_results_when_one_fails(gemini, model):
    together = threading.Barrier(3)

    def work(n):
        together.wait(20)
        return 6 // n

    gemini.script(Say(calls=[Call("work", {"n": n}) for n in (1, 0, 2)]))
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    chat = model.chat(tools=[Function("work", "", schema, handler=work)], parallel=True)
    with pytest.raises(ZeroDivisionError):
        chat.send("Go")
    found = [(call.state, call.result and call.result.content) for call in chat.turns()[0].calls]
    assert found == [("done", 6), ("started", None), ("done", 3)]


def test_a_program_that_ends_in_a_turn_does_not_block_the_chat(gemini, model, tmp_path):
    program = """if True:
        import sys, google_interactions as g
        model = g.Client().model("m", dialect=sys.argv[2])
        stream = model.chat(sys.argv[1], "a", tools=[g.Function("pay", handler=str)]).stream("Pay")
        next(event for event in stream if isinstance(event, g.ToolResult))
    """
    gemini.script(Call("pay"), "Paid")
    url = f"sqlite:///{tmp_path}/db"
    subprocess.run([sys.executable, "-c", program, url, model.dialect], check=True)
    assert model.chat(url, "a").resume().text == "Paid"


class Bracket:
    """It is not idempotent, so a second pass would show."""

    @hookimpl
    def transform_request(self, request):
        return request.map_text(lambda text: f"<{text.replace('4111', '#')}>")


@pytest.mark.parametrize("parallel", [False, True])
def test_input_and_results_are_redacted_once_before_any_write(gemini, model, parallel):
    class Watched(MemoryStore):
        def save(self, id, revision, keep, turns):
            assert b"card 4111" not in b"".join(turns)
            super().save(id, revision, keep, turns)

    gemini.script(Say(calls=[Call("pay"), Call("pay")]), Fail(500), "Paid")
    tools = [tool(lambda: "card 4111")]
    chat = with_plugins(model, Bracket()).chat(Watched(), "a", tools=tools, parallel=parallel)
    pytest.raises(ServerError, chat.send, "My card 4111")
    chat.resume()
    body = gemini.requests[-1].body
    assert (body.count(b'"<card #>"'), body.count(b'"<My card #>"')) == (2, 1)
    assert body == gemini.requests[-2].body


def test_a_result_that_a_transform_refuses_is_not_stored(gemini, model):
    class Veto:
        @hookimpl
        def transform_request(self, request):
            if request.messages[0].role == "tool" and "secret" in repr(request.messages):
                raise PermissionError

    gemini.script(Call("pay"), "Fine")
    chat = with_plugins(model, Veto()).chat(tools=[tool(lambda: "secret")])
    pytest.raises(PermissionError, chat.send, "Pay")
    assert b"secret" not in b"".join(chat.store.load(chat.id).turns)
    chat.resume()
    assert b"This call ran" in gemini.requests[-1].body


@pytest.mark.parametrize(
    ("refusal", "kind", "wasted"),
    [
        (TOO_LONG, ContextLengthError, 0),
        (Fail(400, code="safety"), BlockedError, 0),
        (Fail(400, "Unsupported MIME type"), APIError, 1),
    ],
)
def test_a_result_that_the_service_refuses_does_not_wedge_the_chat(
    gemini, model, refusal, kind, wasted
):
    gemini.script(Call("pay"))
    gemini.default = lambda request: refusal if b"poison" in request.body else "Fine"
    chat = model.chat(tools=[tool(lambda: "poison")])
    pytest.raises(APIError if model.dialect == "google_genai" else kind, chat.send, "Pay")
    chat.send("Hello?")
    before = len(gemini.requests)
    chat.send("Again")
    assert len(gemini.requests) == before + 1 <= 5 and before >= 3 + wasted
    assert b"This call ran" in gemini.requests[-1].body
    assert chat.turns()[0].calls[0].result.content == "poison"


def test_a_result_is_still_sent_if_it_was_the_next_input_that_was_refused(gemini, model):
    gemini.script(Call("pay"), Fail(500))
    gemini.default = lambda request: Fail(400) if b"Bad" in request.body else "Fine"
    chat = model.chat(tools=[counted([])])
    pytest.raises(ServerError, chat.send, "Pay")
    pytest.raises(APIError, chat.send, "Bad")
    chat.send("Good")
    assert b'"done"' in gemini.requests[-1].body


@pytest.mark.parametrize("where", ["tool", "approve", "transform", "attempt", "wrapper"])
def test_the_error_of_an_inner_call_is_foreign(gemini, model, where):
    def inner_call(*_):
        if not failed:
            failed.append(True)
            gemini.script(Say("Inner text", calls=[Call("note")]), Fail(503))
            model.run("Inner question", tools=[counted([], "note")], system_instruction="Inner")
        return True

    def in_second_round(request, name):
        if where == name and request.messages[0].role == "tool":
            inner_call()

    class Calling:
        @hookimpl
        def transform_request(self, request):
            in_second_round(request, "transform")

        @hookimpl
        def exchange_starting(self, request):
            in_second_round(request, "attempt")

        @hookimpl
        def wrap_request(self, request):
            in_second_round(request, "wrapper")

    failed = []
    gemini.script(Call("pay"))
    chat = with_plugins(model, Calling()).chat(
        tools=[tool(inner_call if where == "tool" else str)],
        approve=inner_call if where == "approve" else lambda call: True,
    )
    with pytest.raises(ServerError) as caught:
        chat.send("Pay")
    error, inner = caught.value, caught.value.__cause__
    assert (error.partial_text, error.reply, error.retryable) == ("", None, False)
    assert inner.partial_text == "Inner text" and inner.resume.reply.text == "Inner text"
    pytest.raises(RequestError, chat.send, inner.resume)
    gemini.script("Paid")
    chat.send(pickle.loads(pickle.dumps(error)).resume)
    assert texts(chat) == ["Pay", "Paid"] and b"Inner" not in gemini.requests[-1].body


@pytest.mark.parametrize("value", ["cv.pdf", None])
def test_an_exceptions_own_attribute_is_left_alone(gemini, model, value):
    class Rejected(Exception):
        resume = value

    def pay():
        raise Rejected

    gemini.script(Call("pay"), "Sorry")
    chat = model.chat(tools=[tool(pay)])
    with pytest.raises(Rejected) as caught:
        chat.send("Pay")
    assert caught.value.resume == value and chat.resume().text == "Sorry"


def test_a_chats_resume_point_cannot_run_its_calls_elsewhere(gemini, model):
    gemini.script(Call("pay"))
    with pytest.raises(ZeroDivisionError) as caught:
        model.chat(tools=[counted([])]).send("Pay", approve=lambda call: 1 / 0)
    with pytest.raises(RequestError, match="from a chat"):
        model.run(caught.value.resume, tools=[counted([])])


def test_calls_that_never_ran_are_closed_when_another_turn_follows(gemini, model):
    runs = []
    gemini.script(Say(calls=[Call("fail"), Call("pay")]), "Fine")
    chat = model.chat(tools=[tool(lambda: 1 / 0, "fail"), counted(runs)])
    pytest.raises(ZeroDivisionError, chat.send, "Both")
    chat.send("Never mind")
    sent = json.dumps(history(gemini.requests[-1]))
    assert runs == [] and "outcome is unknown" in sent and "was not run" in sent
