"""The example apps, under real servers, with a real browser."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from browser_events import read_events, wait_until
from google_interactions_testing import Call, Cite, Emulator, Fail, Raw, Say
from services import free_port, require

pytestmark = pytest.mark.xdist_group("examples")


EXAMPLE = Path(__file__).parents[2] / "examples" / "chat"
GUNICORN = "-m gunicorn --preload --workers 3 --threads 4 --bind 127.0.0.1:{port}"
SERVERS = {
    "flask-gunicorn": f"{GUNICORN} flask_app:app",
    "django-gunicorn": f"{GUNICORN} django_app:wsgi",
    "django-runserver": "django_app.py runserver --noreload 127.0.0.1:{port}",
    "django-uvicorn": "-m uvicorn --port {port} django_app:asgi",
}
MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'

every_server = pytest.mark.parametrize("site", SERVERS, indirect=True)
both_apps = pytest.mark.parametrize("site", ["flask-gunicorn", "django-uvicorn"], indirect=True)
expect.set_options(timeout=30_000)


@contextmanager
def serving(name, folder, environment):
    require((EXAMPLE / "static" / "vendor").is_dir(), "The example's JavaScript (npm ci)")
    port, log = free_port(), folder / "log"
    own = {"CHAT_DATA": str(folder), "CHAT_SECRET_KEY": secrets.token_hex(), "HOME": str(folder)}
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GOOGLE_", "GEMINI_"))}
    where = {"cwd": EXAMPLE, "env": inherited | environment | own | {"no_proxy": "127.0.0.1"}}
    if "django" in name:
        subprocess.run([sys.executable, "django_app.py", "migrate"], check=True, **where)
    command = [sys.executable, *SERVERS[name].format(port=port).split()]

    def listens():
        assert server.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        log.open("wb") as output,
        subprocess.Popen(command, stderr=output, start_new_session=True, **where) as server,
    ):
        try:
            wait_until(listens)
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}/", folder=folder, log=log)
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def service():
    # Not strict, since it would refuse a replay of search steps that it has not signed.
    with Emulator(strict=False) as emulator:
        yield emulator


@pytest.fixture(scope="module")
def start_once(service, tmp_path_factory):
    with ExitStack() as stack:
        yield cache(
            lambda name: stack.enter_context(
                serving(name, tmp_path_factory.mktemp("chat"), service.environment)
            )
        )


@pytest.fixture
def site(request, start_once):
    return start_once(getattr(request, "param", "flask-gunicorn"))


@pytest.fixture(scope="module")
def browser():
    program = require(shutil.which("chromium"), "Chromium (chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A new visitor's tab. An uncaught exception in any of the visitor's tabs fails the test."""
    problems = []
    with browser.new_context() as context:
        context.on("weberror", lambda error: problems.append(error.error))
        yield context.new_page()
    assert problems == []


@pytest.fixture
def held(service):
    """Script an answer that halts after its first piece, until the returned event is set."""
    gates = []

    def script(*pieces):
        gates.append(gate := threading.Event())
        service.script(Say(pieces, pace=gate.wait))
        return gate

    yield script
    for gate in gates:
        gate.set()


def ask(page, message):
    page.get_by_label("Message").fill(message)
    expect(page.locator("#send")).to_be_enabled()
    page.keyboard.press("Enter")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def shows(page, *messages):
    expect(page.locator(".user, .markdown")).to_have_text(list(messages))


def is_idle(page):
    expect(page.locator("#log")).to_have_attribute("aria-busy", "false")


@every_server
def test_a_reload_picks_the_answer_up_and_stop_holds(site, service, page, held):
    before = len(service.requests)
    page.goto(site.url)
    gate = held("One", " two")
    ask(page, "First")
    shows(page, "First", "One")
    page.reload()
    shows(page, "First", "One")
    gate.set()
    shows(page, "First", "One two")

    gate = held("Half", " and the rest")
    ask(page, "Second")
    shows(page, "First", "One two", "Second", "Half")
    page.reload()  # This may reach another worker, which shows only what is saved.
    shows(page, "First", "One two", "Second", "Half")
    click(page, "Stop")
    expect(page.get_by_text("Stopped.")).to_be_visible()
    expect(page.get_by_label("Message")).to_be_empty()
    service.script("Next")
    ask(page, "Third")
    shows(page, "First", "One two", "Second", "Half", "Third", "Next")
    gate.set()
    page.reload()
    shows(page, "First", "One two", "Second", "Half", "Third", "Next")
    assert len(service.requests) == before + 3


@both_apps
def test_attachments_approval_regeneration_and_the_list(site, service, page, browser):
    page.goto(site.url)
    picture = {"name": "a.png", "mimeType": "image/png", "buffer": page.screenshot()}
    notes = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"<b>Noted</b>"}
    page.locator("#files").set_input_files([picture, notes])
    service.script(Call("contact_support", {"subject": "Help", "body": MARKUP}), "Sent", "Saved")
    ask(page, "Report this")
    expect(page.locator(".approval dd")).to_have_text(["Help", MARKUP])
    page.reload()
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 1280)
    expect(page.locator(".user summary")).to_have_text("notes.txt")
    expect(page.locator(".user details p")).to_have_text("<b>Noted</b>")
    assert not (site.folder / "support.log").exists()
    click(page, "Approve")
    expect(page.locator(".markdown")).to_have_text(["Sent"])
    click(page, "Regenerate")
    expect(page.locator(".markdown")).to_have_text(["Saved"])
    first = page.url

    with browser.new_context() as context:
        stranger = context.new_page()
        stranger.goto(first)
        expect(stranger.locator("#welcome")).to_be_visible()

    page.get_by_role("link", name="New chat").click()
    expect(page.locator("#welcome")).to_be_visible()
    service.script(Call("contact_support", {"subject": "No", "body": "No"}), "Not sent")
    ask(page, "Another")
    click(page, "Decline")
    shows(page, "Another", "Not sent")
    assert len((site.folder / "support.log").read_text().splitlines()) == 1
    page.once("dialog", lambda dialog: dialog.accept(MARKUP))
    click(page, "Rename")
    expect(page.locator("nav li")).to_have_text([MARKUP, re.compile("^Report this")])
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Delete")
    expect(page.locator("nav li")).to_have_count(1)
    page.locator("nav li a").click()
    expect(page.locator(".markdown")).to_have_text(["Saved"])


def test_markdown_is_drawn_and_markup_stays_text(site, service, page):
    code = "print(a[0] + 1);\n"
    text = (
        f"مرحبا `f(x);`\n\n```python\n{code}```\n\n😀 **Noon.** {MARKUP}\n\n"
        "[run](javascript:alert(1)) ![](/static/chat.css)\n\n| a | b |\n|---|---|\n| 1 | 2 |"
    )
    citations = [
        Cite(f"{code}```", "https://example.com/", MARKUP),
        Cite("😀 **Noon.**", "javascript:0", "B"),
    ]
    suggestions = "<a>more</a><script>document.body.textContent = 'ran'</script>"
    search = [
        {"type": "google_search_call", "id": "s", "arguments": {"queries": ["more"]}},
        {"type": "google_search_result", "call_id": "s"}
        | {"result": [{"search_suggestions": suggestions}]},
    ]
    service.script(Say(text, citations=citations, steps=search))
    page.goto(site.url)
    ask(page, MARKUP)
    for _ in ("streamed", "reloaded"):
        expect(page.locator(".sources li")).to_have_text([MARKUP, "B"])
        expect(page.locator(".user")).to_have_text(MARKUP)
        expect(page.locator("p:has(strong)")).to_have_text(f"😀 Noon.[2] {MARKUP}")
        expect(page.locator("#log a")).to_have_attribute("href", "https://example.com/")
        expect(page.locator("td")).to_have_text(["1", "2"])
        expect(page.locator(".markdown p").first).to_have_css("direction", "rtl")
        expect(page.locator("pre .hljs-number").first).to_have_text("0")
        assert page.locator("#log code").all_text_contents() == ["f(x);", code]
        for each in page.locator("#log code").all():
            expect(each).to_have_css("direction", "ltr")
            expect(each).to_have_css("font-family", re.compile("monospace$"))
        expect(page.frame_locator("iframe").locator("a")).to_have_text("more")
        assert page.locator("#log img, #log b").count() == 0
        page.reload()


def test_recorded_search_suggestions_fit_their_frame(site, service, page, recordings):
    folder = recordings / "captures" / "vercel-google-search-stream"
    body = (folder / "response.sse").read_bytes()
    service.script(Raw(body, headers={"Content-Type": "text/event-stream"}))
    blocks = re.findall(rb'"search_suggestions": ?("(?:\\.|[^"])*")', body)
    [recorded] = map(json.loads, set(blocks))  # The service repeats one block for each query.
    page.goto(site.url)
    ask(page, "What is new?")
    for width, scheme in ((1280, "light"), (360, "dark")):
        page.set_viewport_size({"width": width, "height": 720})
        page.emulate_media(color_scheme=scheme)
        inside = page.frame_locator("iframe")
        expect(inside.locator(f".logo-{scheme}").first).to_be_visible()
        expect(inside.locator(".chip")).to_have_count(recorded.count('class="chip"'))
        assert page.locator("iframe").get_attribute("srcdoc").endswith(recorded)
        fits = "e => e.scrollHeight <= innerHeight && e.scrollWidth <= innerWidth"
        assert inside.locator("html").evaluate(fits)
        page.reload()

    chip, local = inside.locator(".chip").first, f"{site.url}static/chat.css"
    chip.evaluate("(link, url) => { link.href = url }", local)  # The test must not call Google.
    expect(chip).to_have_attribute("href", local)
    with page.context.expect_page() as opened:
        chip.click()
    expect(opened.value).to_have_url(local)


@both_apps
def test_two_first_tabs_share_a_lasting_visitor_and_keep_up(site, service, page, held):
    page.goto(site.url + "#shared")
    is_idle(page)
    page.context.clear_cookies()  # As if the second tab had asked before the first had its cookies.
    other = page.context.new_page()
    other.goto(site.url + "#shared")
    is_idle(other)
    gate = held("One", " two")
    ask(page, "Hello")
    shows(other, "Hello", "One")
    gate.set()
    shows(other, "Hello", "One two")
    expect(other.locator("nav li")).to_have_text(["Hello"])
    assert all(cookie["expires"] > 0 for cookie in page.context.cookies())


def test_the_message_box_loses_nothing_and_waits_are_explained(site, service, page, held):
    page.clock.install()
    page.goto(site.url)
    box, notice = page.get_by_label("Message"), page.get_by_role("alert")
    box.focus()
    page.keyboard.insert_text("a" * 50_001)
    expect(notice).to_contain_text("has 50,001 characters, and the limit is 50,000")
    expect(box).to_have_value("a" * 50_001)
    expect(page.locator("#send")).to_be_disabled()

    gate = held("One", " two")
    box.fill("Hello")
    page.locator("#send").click()
    shows(page, "Hello", "One")
    page.mouse.down(click_count=2)  # The second half of a slow double click.
    page.mouse.up(click_count=2)
    page.clock.fast_forward(10_000)
    expect(page.locator("#waiting")).to_contain_text(re.compile(r"Waiting for \d+ s.*thinking"))
    gate.set()
    shows(page, "Hello", "One two")
    is_idle(page)

    page.context.set_offline(True)
    ask(page, "Again")
    expect(notice).to_contain_text("The server cannot be reached.")
    expect(box).to_have_value("Again")
    page.context.set_offline(False)
    service.script(Fail(400, "internal detail"), "At last")
    click(page, "Send")
    expect(notice).to_have_text("The answer could not be completed.")
    expect(box).to_be_empty()
    click(page, "Try again")
    shows(page, "Hello", "One two", "Again", "At last")

    service.script(Fail(429, retry_after=50))
    ask(page, "Once more")
    expect(page.locator("#waiting")).to_contain_text("A rate limit is holding")
    click(page, "Stop")
    is_idle(page)


def visitor(site):
    session = requests.Session()
    session.get(site.url)
    token = session.cookies.get("csrftoken", "")
    session.headers.update({"X-Requested-With": "fetch", "X-CSRFToken": token})
    return session


@both_apps
def test_concurrent_visitors_keep_their_own_histories(site, service, monkeypatch):
    def echo(request):
        steps = [step for step in request.json["input"] if step["type"] == "user_input"]
        return Say(" ".join(step["content"][0]["text"] for step in steps), pace=0.005)

    def talk(name):
        said, expected = [], []
        with visitor(site) as session:
            session.headers["Connection"] = "close"  # So that any worker may take the next turn.
            for turn in range(3):
                said.append(f"{name}-{turn}")
                body = session.post(f"{site.url}chats/same/send", {"message": said[-1]}).content
                assert list(read_events([body]))[-1][0] == "done"
                expected += [said[-1], " ".join(said)]
            turns = session.get(f"{site.url}chats/same/history").json()["turns"]
        assert [message["text"] for turn in turns for message in turn["messages"]] == expected

    monkeypatch.setattr(service, "default", echo)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(talk, range(8)))


@both_apps
def test_requests_without_a_token_a_cookie_or_a_message_are_refused(site, service):
    before, chat = len(service.requests), f"{site.url}chats/one"
    with visitor(site) as own:
        for action in ("send", "stop", "rename", "delete"):
            plain_form = {"X-Requested-With": None, "X-CSRFToken": None}
            response = own.post(f"{chat}/{action}", {"message": "Hi"}, headers=plain_form)
            assert response.status_code == 403
            assert own.get(f"{chat}/{action}").status_code in (404, 405)
        assert own.post(f"{chat}/send", {"message": " "}).status_code == 400
        assert own.post(f"{chat}/send", {"message": "a" * 50_001}).status_code == 413
    assert requests.get(f"{chat}/history").status_code == 403
    assert len(service.requests) == before


@pytest.mark.parametrize("name", ["flask-gunicorn", "django-runserver"])
def test_without_a_key_the_page_says_so_and_the_log_says_why(name, page, tmp_path):
    with serving(name, tmp_path, {}) as site:
        page.goto(site.url)
        expect(page.get_by_role("alert")).to_contain_text("could not be completed")
        assert "GOOGLE_API_KEY" in site.log.read_text()
