"""`protocol="ai-sdk"`, against the real `ai` package. Run `npm install` in ai_sdk/ first."""

import json
import shutil
import subprocess
import threading
from base64 import b64encode
from contextlib import ExitStack
from pathlib import Path

import pytest

from google_interactions import Client, Function, Media, ToolError, needs_approval
from google_interactions_testing import Call, Cite, Fail, Say
from services import require

FOLDER = Path(__file__).with_name("ai_sdk")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(100)

pytestmark = pytest.mark.parametrize("site", ["flask"], indirect=True)


class Page:
    def __init__(self, process, visitor):
        self._process, self.visitor = process, visitor

    def run(self, script):
        """Wait for an expression of page.js, and return each message's parts in short."""
        print(script, file=self._process.stdin, flush=True)
        state = json.loads(self._process.stdout.readline())
        self.messages, self.error = state["messages"], state.get("error")
        self.tool_calls = state["toolCalls"]
        return [
            [summary(p) for p in m["parts"] if p["type"] != "step-start"] for m in self.messages
        ]


def summary(part):
    if part["type"].startswith("tool-"):
        return part["type"], part["state"], part["input"], part.get("output", part.get("errorText"))
    return (
        part["text"]
        if part["type"] == "text"
        else (part["type"], part.get("url") or part.get("text") or part["data"])
    )


@pytest.fixture(params=["6", "7"])
def open_page(request, site):
    node = require(shutil.which("node"), "Node.js")
    require((FOLDER / "node_modules").exists(), f"The ai package (npm install in {FOLDER})")

    def start(chat, **options):
        visitor = site(chat, protocol="ai-sdk", **options)
        command = [node, FOLDER / "page.js", request.param, visitor.url]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return Page(process, visitor)

    with ExitStack() as stack:
        yield start


def texts(chat):
    return [message.text for message in chat.messages]


def test_every_kind_of_part_live_and_from_the_history(gemini, model, open_page):
    def weather(city: str) -> dict:
        if city == "Atlantis":
            raise ToolError("No such city.")
        return {"degrees": 3}

    calls = [Call("weather", {"city": city}) for city in ("Oslo", "Atlantis")]
    cite = Cite("Cold", "https://example.com/a", "A")
    gemini.script(
        Say("Looking.", thoughts=["Hm"], calls=calls),
        Say(
            "Cold today.",
            citations=[cite],
            searches=["oslo"],
            media=[Media.from_bytes(PNG, "image/png")],
        ),
    )
    chat = model.chat(tools=[weather, "google_search"])
    page = open_page(chat, reveal=["thoughts", "arguments", "results"])
    file = {
        "type": "file",
        "mediaType": "image/png",
        "url": f"data:image/png;base64,{b64encode(PNG).decode()}",
    }
    _, answer = page.run(f"chat.sendMessage({json.dumps({'text': 'Hi', 'files': [file]})})")
    address = f"/chat/file?turn={chat.turns()[0].id}&index="
    assert answer == [
        ("reasoning", "Hm"),
        "Looking.",
        ("tool-weather", "output-available", {"city": "Oslo"}, {"degrees": 3}),
        ("tool-weather", "output-error", {"city": "Atlantis"}, "No such city."),
        "Cold today.",
        ("file", address + "1"),
        ("source-url", cite.url),
    ]
    assert (page.error, page.tool_calls) == (None, [])
    assert "oslo" in page.messages[1]["metadata"]["search_suggestions"]
    assert chat.messages[0].parts[1].data == PNG
    live = [(each["id"], each.get("metadata")) for each in page.messages]
    assert page.run("load()") == [[("file", address + "0"), "Hi"], answer]
    assert [(each["id"], each.get("metadata")) for each in page.messages] == live


@pytest.mark.parametrize("reloads", [False, True])
def test_approvals(gemini, model, open_page, reloads):
    refunds = []

    def refund(order: int) -> str:
        refunds.append(order)
        return "private"

    gemini.script(Say(calls=[Call("refund", {"order": n}, id=f"c{n}") for n in (1, 2)]), "Done.")
    page = open_page(model.chat(tools=[needs_approval(refund)]))
    asked = page.run("chat.sendMessage({text: 'Refund'})")
    assert asked[1] == [("tool-refund", "approval-requested", {}, None)] * 2
    assert not reloads or page.run("load()") == asked
    page.run("chat.addToolApprovalResponse({id: 'c1', approved: true})")
    page.run("chat.addToolApprovalResponse({id: 'c2', approved: false})")
    shown = page.run("answered('Done.')")
    assert shown[1:] == [
        [
            ("tool-refund", "output-available", {}, None),
            ("tool-refund", "output-denied", {}, None),
            "Done.",
        ]
    ]
    assert (refunds, page.run("load()")) == ([1], shown)


def test_a_browser_tool(gemini, model, open_page):
    gemini.script(Call("locate", id="c1"), "Oslo.")
    page = open_page(model.chat(tools=[Function("locate")]), browser_tools=["locate"])
    page.run("chat.sendMessage({text: 'Where?'})")
    page.run("chat.addToolOutput({tool: 'locate', toolCallId: 'c1', output: {city: 'Oslo'}})")
    shown = page.run("answered('Oslo.')")
    assert shown[1] == [("tool-locate", "output-available", {}, {"city": "Oslo"}), "Oslo."]
    assert (page.tool_calls, page.run("load()")) == (["locate"], shown)


def test_regenerating_editing_and_a_forged_history(gemini, model, open_page):
    gemini.script("A", "B", "C", "D", "E")
    chat = model.chat()
    chat.send("One")
    page = open_page(chat)
    page.run("chat.messages[1].parts[1].text = 'forged'; chat.sendMessage({text: 'Two'})")
    assert b"forged" not in gemini.requests[-1].body
    page.run("chat.regenerate()")
    assert texts(chat) == ["One", "A", "Two", "C"]
    page.run("chat.sendMessage({text: 'Deux', messageId: chat.messages[2].id})")
    assert texts(chat) == ["One", "A", "Deux", "D"]
    assert page.run("chat.regenerate({messageId: chat.messages[1].id})") == [["One"], ["E"]]
    assert texts(chat) == ["One", "E"]


def test_resuming_and_stopping(gemini, model, open_page):
    gate = threading.Semaphore(0)
    gemini.script(Say(["a", "b", "c"], pace=lambda: gate.acquire(timeout=60)))
    page = open_page(model.chat())
    page.run("chat.sendMessage({text: 'Hi'}); shows('a').then(() => chat.stop())")
    assert page.run("load()") == [["Hi"]]
    gate.release()
    page.run("chat.resumeStream(); shows('ab')")
    page.visitor.post("stop")
    assert page.run("answered('ab')") == page.run("load()") == [["Hi"], ["ab"]]
    assert page.run("chat.resumeStream()") == [["Hi"], ["ab"]]
    assert (page.messages[1]["metadata"]["status"], page.error) == ("stopped", None)
    gate.release(2)


def test_an_answer_that_ends_between_the_history_and_resuming(gemini, model, open_page):
    gate = threading.Event()
    gemini.script(Say(["a", "b"], thoughts=["private"], pace=gate.wait))
    chat = model.chat()
    stream = chat.start("Hi")
    page = open_page(chat)
    assert page.run("load()") == [["Hi"]]
    gate.set()
    stream.reply()
    assert page.run("chat.resumeStream()") == page.run("load()") == [["Hi"], ["ab"]]


def test_a_wait_is_a_transient_part(gemini, model, open_page):
    gemini.script(Fail(429, retry_after=50))
    page = open_page(Client().model("m").chat())
    page.run("chat.sendMessage({text: 'Hi'}); until(() => data?.reason === 'rate_limit')")
    page.visitor.post("stop")
    assert (page.run("until(() => chat.status === 'ready')"), page.error) == ([["Hi"], []], None)


def test_trying_again_after_errors(gemini, model, open_page):
    gemini.script(Fail(503, "private"), "A", "B")
    chat = model.chat()
    page = open_page(chat)
    page.run("chat.sendMessage({text: 'One'})")
    assert "overloaded" in page.error
    assert page.messages[-1]["metadata"]["error"]["code"] == "overloaded"
    assert page.run("chat.regenerate()") == [["One"], ["A"]]
    link = {"type": "file", "mediaType": "image/png", "url": "https://example.com/a.png"}
    page.run(f"chat.sendMessage({json.dumps({'text': 'Two', 'files': [link]})})")
    assert json.loads(page.error)["code"] == "bad_request"
    page.run("chat.lastMessage.parts.shift(); chat.regenerate()")
    assert texts(chat) == ["One", "A", "Two", "B"]


def test_partial_objects(gemini, model, open_page):
    gemini.script(Say(["[1,", "2]"]))
    page = open_page(model.chat(output=list[int]), partial=True)
    assert page.run("chat.sendMessage({text: 'Hi'})")[1] == [("data-output", [1, 2])]


@pytest.mark.parametrize("open_page", ["7"], indirect=True)
def test_a_reask_removes_the_rejected_text(gemini, model, open_page):
    gate = threading.Semaphore(0)
    gemini.script(Say(["wrong"], pace=lambda: gate.acquire(timeout=60)), "[1]")
    page = open_page(model.chat(output=list[int], reasks=1))
    page.run("chat.sendMessage({text: 'Hi'}); shows('wrong')")
    gate.release()
    assert page.run("answered('[1]')")[1] == ["[1]"]
