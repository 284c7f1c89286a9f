"""A chat page's requests, through each framework and a real server."""

import threading
from urllib.parse import urljoin

import pytest
import requests

from browser_events import wait_until
from google_interactions import Client, ConflictError, Function, Media, needs_approval
from google_interactions_ratelimit import RateLimit
from google_interactions_testing import Call, Fail, Say
from google_interactions_web import conversation_data
from web_servers import Events

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 400
one_framework = pytest.mark.parametrize("site", ["flask"], indirect=True)


@pytest.fixture
def gate():
    gate = threading.Semaphore(0)
    yield gate
    gate.release(100)


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def refund(refunds):
    def refund(order: int) -> str:
        refunds.append(order)
        return "Refunded"

    return needs_approval(refund)


def said(visitor):
    return [(turn["status"], *(m["text"] for m in turn["messages"])) for turn in visitor.turns()]


def failure(response):
    return response.status_code, response.json()["code"]


def test_a_reload_picks_the_answer_up(gemini, model, site, gate):
    gemini.script(Say(["a", "b", "c"], pace=gate.acquire))
    visitor = site(model.chat())
    first = visitor.send(message="Hi")
    turn_id = first.until("start")["turn_id"]
    first.until("text")
    first.leave()
    assert said(visitor) == [("running", "Hi")]
    assert failure(visitor.post(data={"message": "Again"})) == (409, "busy")
    reloaded = visitor.follow()
    gate.release(3)
    done = reloaded.until("done")
    assert (reloaded.text, done["turn"]["id"], [done["turn"]]) == ("abc", turn_id, visitor.turns())
    late = visitor.follow(after=first.last_id)
    late.until("done")
    assert (late.text, visitor.get("stream").status_code, len(gemini.requests)) == ("bc", 204, 1)


def test_stop_keeps_the_text_and_the_next_message_works(gemini, model, site, gate):
    gemini.script(Say(["a", "b"], pace=gate.acquire), "Next.")
    visitor = site(model.chat())
    events = visitor.send(message="One")
    events.until("text")
    assert visitor.post("stop").json() == {"stopped": True}
    visitor.send(message="Two").until("done")
    assert events.until("done")["status"] == "stopped"
    assert said(visitor) == [("stopped", "One", "a"), ("completed", "Two", "Next.")]


@one_framework
def test_regenerating_and_editing(gemini, model, site, gate):
    gemini.script("First.", Say(["x", "y"], pace=gate.acquire), "Second.", "Third.")
    visitor = site(model.chat())
    old = visitor.send(message="Hi").until("done")["turn"]["id"]
    events = visitor.send(replace=old)
    events.until("text")
    assert said(visitor) == [("running", "Hi")]
    visitor.post("stop")
    assert events.until("done").items() >= {"status": "stopped", "turn": None}.items()
    assert said(visitor) == [("completed", "Hi", "First.")]
    new = visitor.send(replace=old).until("done")["turn"]["id"]
    assert failure(visitor.post(data={"replace": old})) == (409, "conflict")
    visitor.send(replace=new, message="Hello").until("done")
    assert said(visitor) == [("completed", "Hello", "Third.")]


@pytest.mark.parametrize("queued", [False, True])
def test_approving_and_declining(gemini, model, site, refund, refunds, queued):
    calls = [Call("refund", {"order": n}, id=f"c{n}") for n in (1, 2)]
    gemini.script(Say(calls=calls), Call("refund", {"order": 3}, id="c1"))
    chat = model.chat(tools=[refund])
    visitor = site(
        chat, reveal=["arguments"], launch=(lambda id: chat.resume()) if queued else None
    )
    pending = visitor.send(message="Refund").until("done")["pending"]
    assert [(each["arguments"], each["needs_approval"]) for each in pending] == [
        ({"order": 1}, True),
        ({"order": 2}, True),
    ]
    assert failure(visitor.post(data={"message": "Hello?"})) == (409, "approval_pending")
    assert failure(visitor.post(json={"results": {"c1": "Refunded"}})) == (400, "bad_request")
    pending = visitor.send(approve="c1").until("done")["pending"]
    assert ([each["needs_approval"] for each in pending], refunds) == ([False, True], [])
    turn = Events(visitor.post(json={"decline": ["c2"]})).until("done")["turn"]
    # An approval does not carry over to a later call, even one with the same id.
    assert [call["state"] for call in turn["calls"]] == ["done", "declined", "waiting"]
    assert failure(visitor.post(data={"approve": "c2"})) == (409, "conflict")
    assert refunds == [1]


@one_framework
def test_a_visitor_cannot_overrule_the_chats_approve(gemini, model, site, refund, refunds):
    gemini.script(Say(calls=[Call("refund", {"order": n}, id=f"c{n}") for n in (1, 2)]), "Done.")
    visitor = site(model.chat(tools=[refund], approve=lambda call: call.id == "c1" and "pause"))
    visitor.send(message="Refund").until("done")
    assert "order" not in visitor.get("history").text
    visitor.send(approve=["c1", "c2"]).until("done")
    assert refunds == [1]


@one_framework
def test_the_page_runs_a_browser_tool(gemini, model, site):
    gemini.script(Call("locate", id="c1"), "Oslo it is.")
    visitor = site(model.chat(tools=[Function("locate")]), browser_tools=["locate"])
    assert visitor.send(message="Where?").until("done")["pending"][0]["arguments"] == {}
    assert Events(visitor.post(json={"results": {"c1": "Oslo"}})).until("done")["text"]
    assert gemini.requests[1].json["input"][-1]["result"][0]["text"] == "Oslo"


@one_framework
def test_a_failed_turn_can_be_resumed(gemini, model, site):
    gemini.script(Fail(503), "At last.")
    visitor = site(model.chat())
    assert visitor.send(message="Hi").until("error")["code"] == "overloaded"
    assert said(visitor) == [("interrupted", "Hi")]
    visitor.send(resume=1).until("done")
    assert said(visitor) == [("completed", "Hi", "At last.")]
    assert failure(visitor.post(data={"resume": 1})) == (409, "conflict")


def test_attachments_and_generated_files(gemini, model, site, tmp_path):
    drawing = b"<svg xmlns='http://www.w3.org/2000/svg'/>"
    gemini.script(Say("Here.", media=[Media.from_bytes(drawing, "image/svg+xml")]))
    visitor = site(model.chat(f"sqlite:///{tmp_path}/chats.db", "a"))
    files = [("files", ("a.png", PNG)), ("files", ("notes.txt", "blå".encode()))]
    done = Events(visitor.post(data={"message": "See"}, files=files)).until("done")
    asked, answer = visitor.turns()[0]["messages"]
    assert (asked["text"], done["files"]) == (
        "See\n\nAttached file notes.txt:\nblå",
        answer["files"],
    )
    urls = [urljoin(visitor.url, each["files"][0]["url"]) for each in (asked, answer)]
    photo, svg = (requests.get(url, timeout=30) for url in urls)
    assert (photo.content, photo.headers["Content-Type"]) == (PNG, "image/png")
    assert (svg.content, svg.headers["Content-Type"]) == (drawing, "application/octet-stream")
    assert svg.headers["Content-Disposition"].startswith("attachment")
    assert svg.headers["Content-Security-Policy"] == "sandbox"
    part = requests.get(urls[0], headers={"Range": "bytes=1-3"}, timeout=30)
    assert (part.status_code, part.content) == (206, b"PNG")
    for query in ("", "turn=other&index=0", f"turn={done['turn']['id']}&index=-1"):
        assert failure(visitor.get(f"file?{query}")) == (404, "not_found")


def test_bad_requests_are_refused_before_anything_is_saved(gemini, model, site, caplog):
    visitor = site(model.chat(), max_characters=5, max_files=1, max_file_bytes=10)
    as_json = {"Content-Type": "application/json"}
    for request in [
        {"data": {"message": " \n"}},
        {"data": "{", "headers": as_json},
        {"data": "[" * 100_000, "headers": as_json},
        {"data": '{"message": "\\ud800"}', "headers": as_json},
        {"json": {"message": ["Hi"]}},
        {"json": {"approve": [{}]}},
        {"json": {"message": "Hi", "resume": True}},
        {"files": {"files": ("empty.png", b"")}},
        {"files": {"files": ("a.txt", b"\xff\xff\xff")}},
    ]:
        assert failure(visitor.post(**request)) == (400, "bad_request"), request
    for request in [
        {"data": {"message": "123456"}},
        {"data": {"message": "x" * 3_000_000}},
        {"files": {"files": ("a.png", PNG)}},
        {"files": [("files", ("a.txt", b"a"))] * 2},
    ]:
        assert failure(visitor.post(**request)) == (413, "too_long")
    assert failure(visitor.get("send")) == failure(visitor.get("stop")) == (405, "wrong_method")
    assert failure(visitor.get("_events")) == (404, "not_found")
    assert failure(visitor.get("stream", headers={"Last-Event-ID": "x"})) == (400, "bad_request")
    assert (visitor.turns(), gemini.requests) == ([], [])
    assert not [each for each in caplog.records if each.name.startswith("google")]


@one_framework
def test_a_queue_that_is_down_loses_no_question(gemini, model, site):
    def launch(id):
        raise ConnectionError("private address")

    visitor = site(model.chat(), launch=launch, errors={OSError: ("no_queue", "Try later.")})
    assert visitor.post(data={"message": "Hi"}).json() == {
        "code": "no_queue",
        "message": "Try later.",
    }
    assert said(visitor) == [("interrupted", "Hi")]


@one_framework
@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize(("status", "reason"), [(429, "rate_limit"), (503, "retry")])
def test_the_page_learns_why_it_waits(gemini, site, status, reason, queued):
    def work():
        with pytest.raises(ConflictError):
            chat.resume()

    gemini.script(Fail(status, retry_after=50))
    chat, worker = Client().model("m").chat(), threading.Thread(target=work)
    visitor = site(chat, launch=(lambda id: worker.start()) if queued else None)
    first = visitor.send(message="Hi")
    assert first.until("waiting") == visitor.follow().until("waiting") == {"reason": reason}
    visitor.post("stop")
    assert first.until("waiting") == {"reason": None}
    assert first.until("done")["status"] == "stopped"


@one_framework
def test_our_own_rate_limit_is_a_reason_to_wait(gemini, site):
    gemini.default = "Hello"
    model = Client(plugins=[RateLimit(requests_per_minute=1)]).model("m")
    model.generate("Hi")
    visitors = [site(model.chat()) for _ in range(2)]  # The second one queues behind the first.
    for visitor in visitors:
        assert visitor.send(message="Hi").until("waiting") == {"reason": "rate_limit"}
    assert all(visitor.post("stop").json()["stopped"] for visitor in visitors)


def test_another_site_cannot_post_a_form(gemini, model, site):
    gemini.default = "Hello"
    visitor, foreign = site(model.chat()), {"Sec-Fetch-Site": "cross-site"}
    for action in ("send", "stop"):
        response = visitor.post(action, data={"message": "Hi"}, headers=foreign)
        assert failure(response) == (403, "forbidden")
    assert visitor.turns() == []
    # A browser sends these two only if the app's CORS headers allow it.
    Events(visitor.post(json={"message": "Hi"}, headers=foreign)).until("done")
    assert visitor.post("stop", headers=foreign | {"X-Requested-With": "fetch"}).ok


@one_framework
def test_a_body_without_a_length_is_limited_too(gemini, model, site):
    visitor = site(model.chat(), max_characters=5, max_file_bytes=0)
    pieces = iter([b'{"message": "Hi"', b" " * 10_000_100, b"}"])
    response = visitor.post(data=pieces, headers={"Content-Type": "application/json"})
    assert (failure(response), gemini.requests) == ((413, "too_long"), [])


@one_framework
@pytest.mark.parametrize("reveal", [[], ["thoughts"]])
def test_the_history_has_thoughts_only_if_revealed(gemini, model, site, reveal):
    gemini.script(Say("Hello", thoughts=["private"]))
    visitor = site(model.chat(), reveal=reveal)
    live = visitor.post(data={"message": "Hi"}).text
    assert ("private" in live, "private" in visitor.get("history").text) == (bool(reveal),) * 2


def test_conversation_data(gemini, client, model, tmp_path):
    gemini.script("Hello")
    storage = f"sqlite:///{tmp_path}/chats.db"
    chat = model.chat(storage, "a")
    chat.start("Hi")
    wait_until(lambda: chat.turns()[0].status == "completed")
    chat.update(metadata={"note": "private"})
    [data] = map(conversation_data, client.conversations(storage))
    assert (data["id"], data["title"], data["status"]) == ("a", "Hi", "completed")
    assert data["updated"].endswith("+00:00")
    assert "private" not in str(data)
