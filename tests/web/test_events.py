import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from browser_events import read_events, wait_until
from google_interactions import (
    AudioDelta,
    Citation,
    Client,
    ClosedError,
    Function,
    Media,
    Message,
    RequestError,
    ServerError,
    Stream,
    ToolError,
    ToolResult,
)
from google_interactions_cost import Budget
from google_interactions_testing import Call, Cite, Fail, HangUp, Say
from google_interactions_web import EventStream, message_data


@pytest.fixture(params=["sync", "async"])
def body(request):
    async def collect(events):
        return b"".join([chunk async for chunk in events])

    def read(stream, **options):
        events = EventStream(stream, **options)
        return b"".join(events) if request.param == "sync" else asyncio.run(collect(events))

    return read


def parsed(data):
    return list(read_events([data]))


def look_up(account: str) -> str:
    """Find a balance."""
    return "private result"


def test_text_then_done(gemini, model, body):
    gemini.script(Say(["Hel", "lo"]))
    done = {"status": "completed", "role": "assistant", "text": "Hello", "citations": []}
    assert parsed(body(model.stream("Hi"))) == [
        ("text", {"text": "Hel"}),
        ("text", {"text": "lo"}),
        ("done", done | {"search_suggestions": "", "files": [], "pending": []}),
    ]


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n", "\u2028", "\x85", "\x0c"])
def test_text_cannot_forge_an_event(gemini, model, body, end):
    forged = f"{end}{end}event: error{end}data: {{}}{end}{end}"
    gemini.script(Say([forged]))
    data = body(model.stream("Hi"))
    assert [(name, each["text"]) for name, each in parsed(data)] == [
        ("text", forged),
        ("done", forged),
    ]
    assert "event: error" not in data.decode().splitlines()


@pytest.mark.parametrize("reveal", [[], ["thoughts"], ["arguments"], ["results"]])
def test_only_what_is_revealed_reaches_the_browser(gemini, model, body, reveal):
    call = Call("look_up", {"account": "private argument"}, id="c1")
    gemini.script(Say(thoughts=["private thought"], calls=[call]), "Done.")
    data = body(model.run_stream("Hi", tools=[look_up]), reveal=reveal)
    kinds = ["thoughts", "arguments", "results"]
    assert [kind for kind in kinds if f"private {kind[:-1]}".encode() in data] == reveal
    events = dict(parsed(data))
    assert events["tool_call"].items() >= {"id": "c1", "name": "look_up"}.items()
    assert events["tool_result"].items() >= {"id": "c1", "is_error": False}.items()


def test_revealed_results_may_be_objects_or_errors(gemini, model, body):
    def refuse():
        raise ToolError("No.")

    native = Function("native", handler=lambda: ToolResult("any", {"a": 1}, native=True))
    gemini.script(Say(calls=[Call("native"), Call("refuse")]), "Done.")
    events = parsed(body(model.run_stream("Hi", tools=[native, refuse]), reveal=["results"]))
    results = [(data["result"], data["is_error"]) for name, data in events if name == "tool_result"]
    assert results == [({"a": 1}, False), ("No.", True)]


def test_a_paused_turn_lists_its_pending_calls(gemini, model, body):
    gemini.script(Call("look_up", {"account": "private"}, id="c1"))
    data = body(model.chat(tools=[look_up], approve=lambda call: "pause").stream("Hi"))
    done = dict(parsed(data))["done"]
    assert done["status"] == "requires_action"
    assert done["pending"] == [{"id": "c1", "name": "look_up", "needs_approval": True}]
    assert b"private" not in data


def test_done_matches_the_history(gemini, model, body):
    cite = Cite("blå 🌍", "https://example.com/a", "A")
    gemini.script(
        Say("First 😀.", calls=[Call("look_up", {"account": "a"})]),
        Say("😀😀 blå 🌍!", citations=[cite], searches=["sky"]),
    )
    chat = model.chat(tools=[look_up, "google_search"])
    done = dict(parsed(body(chat.stream("Hi"))))["done"]
    assert done["citations"] == [{"url": cite.url, "title": "A", "start": 5, "end": 11}]
    assert "sky" in done["search_suggestions"]
    assert done.items() > message_data(chat.messages[-1]).items()


@given(st.lists(st.text("aé会😀\U0010ffff"), min_size=3, max_size=3))
def test_offsets_count_utf16_units(pieces):
    before, span, _ = pieces
    citation = Citation(None, "A", len(before), len(before + span))
    data = message_data(Message("assistant", "".join(pieces), citations=(citation,)))
    [found] = data["citations"]
    units = data["text"].encode("utf-16-le")
    assert units[2 * found["start"] : 2 * found["end"]].decode("utf-16-le") == span


@pytest.mark.parametrize("url", ["javascript:void(0)", " https://example.com", "data:,", "//a"])
def test_only_web_links_are_kept(url):
    message = Message("assistant", "a", citations=(Citation(url, "A", 0, 1),))
    assert message_data(message)["citations"][0]["url"] is None


@pytest.mark.parametrize(
    ("action", "code"),
    [
        (Fail(400, "internal detail"), "failed"),
        (Fail(429, "internal detail"), "rate_limited"),
        (Fail(503, "internal detail"), "overloaded"),
        (Say("Half", then=Fail(503, "internal detail")), "overloaded"),
        (
            Fail(400, "The input token count exceeds the maximum number of tokens allowed"),
            "too_long",
        ),
        (Say("Half", then=Fail(500, "internal detail")), "failed"),
        (Say("Half", then=HangUp()), "failed"),
        (Call("crash"), "failed"),
    ],
)
def test_a_failure_is_one_event_and_is_logged(gemini, model, body, caplog, action, code):
    def crash():
        raise KeyError("internal detail")

    gemini.script(action)
    chat = model.chat(tools=[crash])
    data = body(chat.stream("Hi"))
    *earlier, (name, failure) = parsed(data)
    assert (name, failure["code"]) == ("error", code)
    assert not {"done", "error"} & dict(earlier).keys()
    assert b"internal" not in data
    [record] = caplog.records
    assert (record.name, bool(record.exc_info)) == ("google_interactions.web", True)
    assert [turn.status for turn in chat.turns()] == ["interrupted"] * isinstance(action, Call)


def test_a_timeout_and_a_lost_race_have_their_own_codes(gemini, model, body):
    chat = model.chat()
    gemini.script(lambda request: chat.delete() or "Too late.", Say("Slow", delay=60))
    assert parsed(body(chat.stream("Hi")))[-1][1]["code"] == "conflict"
    assert parsed(body(chat.stream("Hi", timeout=0.05)))[-1][1]["code"] == "timeout"


def test_a_hidden_thought_still_writes(gemini, model):
    gemini.script(Say("Hi", thoughts=["a", "b"]))
    assert list(EventStream(model.stream("Hi"))).count(b":\n\n") == 2


def test_cancelling_ends_the_call(gemini, model, caplog):
    gemini.script(Say("a b", pace=60))
    chat = model.chat()
    stream = chat.stream("Hi")

    async def read():
        async for chunk in EventStream(stream):
            if b"text" in chunk:
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(read())
    with pytest.raises(ClosedError):
        stream.reply()
    assert (chat.messages, caplog.records) == ([], [])


def test_bad_arguments_are_refused(gemini, model):
    with pytest.raises(RequestError, match="Expected a Stream.* not generator"):
        EventStream(model.stream("Hi").iter_text())
    for reveal in ("thoughts", ["everything"]):
        with pytest.raises(RequestError, match="reveal"):
            EventStream(model.stream("Hi"), reveal=reveal)
    for name, value in [("heartbeat", 0), ("protocol", "x"), ("errors", {1: 2}), ("colour", 1)]:
        with pytest.raises(RequestError, match=name):
            EventStream(model.stream("Hi"), **{name: value})


def test_an_app_maps_its_own_errors(gemini, model, body):
    def crash():
        raise KeyError("internal detail")

    gemini.script(Call("crash"), Fail(503))
    errors = {LookupError: ("no_account", "Open an account."), ServerError: ("down", "Later.")}
    ends = [parsed(body(model.run_stream("Hi", tools=[crash]), errors=errors))[-1] for _ in "12"]
    assert ends == [
        ("error", {"code": "no_account", "message": "Open an account."}),
        ("error", {"code": "down", "message": "Later."}),
    ]


def test_a_spent_budget_has_its_own_code(gemini, body):
    budget = Budget(1)
    budget.add(1)
    stream = Client(plugins=[budget]).model("gemini-2.5-flash").stream("Hi")
    assert parsed(body(stream))[-1][1]["code"] == "over_budget"


def test_an_unknown_event_is_not_sent(gemini, model, body):
    class Novel(Stream):
        def __init__(self, stream):
            self.reply, self.close = stream.reply, stream.close
            self.events = iter([object(), AudioDelta(b"private")])

        def wait(self, seconds, thread_context):
            return True

        def __next__(self):
            return next(self.events)

    gemini.script("Hello")
    assert [name for name, _ in parsed(body(Novel(model.stream("Hi"))))] == ["done"]


def test_a_reask_tells_the_page_to_discard_the_text(gemini, model, body):
    gemini.script(Say(['"private"']), Say(["[1]"]))
    events = parsed(body(model.stream("Hi", output=list[int], reasks=1)))
    assert events[1:3] == [("reask", {}), ("text", {"text": "[1]"})]


def test_partial_objects(gemini, model, body):
    gemini.script(Say(['["a', 'b", "c', '"]']))
    *partials, (_, done) = parsed(body(model.stream("Hi", output=list[str]), partial=True))
    assert partials == [("partial", {"value": ["a"]}), ("partial", {"value": ["ab", "c"]})]
    assert done["output"] == ["ab", "c"]


def test_large_partial_objects_are_thinned_out(gemini, model):
    gemini.script(Say(['["', *["x" * 1000] * 500, '"]']))
    data = b"".join(EventStream(model.stream("Hi", output=list[str]), partial=True))
    assert len(data) < 25_000_000  # All of them would be 125 MB.
    assert parsed(data)[-1][1]["output"] == ["x" * 500_000]


@pytest.mark.parametrize(
    ("given", "sent"), [("image/png", "image/png"), ("image/svg+xml", "application/octet-stream")]
)
def test_generated_files_are_sent_under_a_harmless_type(gemini, model, body, given, sent):
    gemini.script(Say("Here.", media=[Media.from_bytes(b"abc", given)]))
    [file] = parsed(body(model.stream("Draw")))[-1][1]["files"]
    assert file == {"kind": "image", "mime_type": sent, "url": f"data:{sent};base64,YWJj"}


def test_a_regeneration_that_is_stopped_is_not_an_error(gemini, model, body, caplog):
    gemini.script("Hello", Say("a b", pace=60))
    chat = model.chat()
    chat.send("Hi")
    stream = chat.start(replace=chat.turns()[0].id)
    chat.stop()
    name, data = parsed(body(stream))[-1]
    assert (name, data["status"], caplog.records) == ("done", "stopped", [])


def test_a_dropped_response_leaves_no_thread(gemini, model):
    gemini.script(Say("a b", pace=60))
    chunks = iter(EventStream(model.chat().stream("Hi")))
    assert any(b"text" in chunk for chunk in chunks)
    del chunks
    wait_until(lambda: "google-interactions-request" not in str(threading.enumerate()))


def test_no_tool_runs_for_a_browser_that_has_left(gemini, model):
    ran = []
    gemini.script(Call("act"))
    chunks = iter(
        EventStream(model.run_stream("Hi", tools=[Function("act", handler=lambda: ran.append(1))]))
    )
    assert any(b"tool_call" in chunk for chunk in chunks)
    chunks.close()
    assert ran == []
