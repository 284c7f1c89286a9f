"""The example apps, under production servers, with a real browser."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from browser_events import read_events, wait_until
from google_interactions_testing import Call, Cite, Emulator, Fail, Say
from services import free_port, require

EXAMPLE = Path(__file__).parents[2] / "examples" / "chat"
GUNICORN = "gunicorn --preload --workers 3 --threads 4 --bind 127.0.0.1:{port}"
SERVERS = {
    "flask-gunicorn": f"{GUNICORN} flask_app:app",
    "django-gunicorn": f"{GUNICORN} django_app:wsgi",
    "django-uvicorn": "uvicorn --port {port} django_app:asgi",
}
MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def service():
    # Not strict, since it would refuse a replay of search steps that it has not signed.
    with Emulator(strict=False) as emulator:
        yield emulator


@pytest.fixture(scope="module", params=SERVERS)
def site(request, service, tmp_path_factory):
    folder, port = str(tmp_path_factory.mktemp("chat")), free_port()
    own = {"CHAT_DATA": folder, "CHAT_SECRET_KEY": secrets.token_hex(), "no_proxy": "127.0.0.1"}
    where = {"cwd": EXAMPLE, "env": os.environ | service.environment | own | {"HOME": folder}}
    if "django" in request.param:
        subprocess.run([sys.executable, "django_app.py", "migrate"], check=True, **where)
    command = [sys.executable, "-m", *SERVERS[request.param].format(port=port).split()]

    def listens():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, **where) as server:
        try:
            wait_until(listens)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


@pytest.fixture
def browser():
    program = require(shutil.which("chromium"), "Chromium (chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


def ask(page, message):
    expect(page.locator("#send")).to_be_enabled()
    page.get_by_label("Message").fill(message)
    page.keyboard.press("Enter")


def test_a_conversation_in_a_browser(site, service, browser):
    page = browser.new_page()
    problems = []
    page.on("pageerror", problems.append)
    page.goto(site)

    suggestions = "<a>more</a><script>document.body.textContent = 'ran'</script>"
    search = [
        {"type": "google_search_call", "id": "s", "arguments": {"queries": ["more"]}},
        {"type": "google_search_result", "call_id": "s"}
        | {"result": [{"search_suggestions": suggestions}]},
    ]
    citations = [
        Cite("😀 Noon.", "https://example.com/", MARKUP),
        Cite("bold", "javascript:0", "B"),
    ]
    service.script(
        Call("local_time", {"time_zone": "Asia/Tokyo"}),
        Say(f"😀 Noon. {MARKUP}", citations=citations, steps=search),
    )
    ask(page, MARKUP)
    expect(page.get_by_text("Using local_time")).to_be_visible()
    for _ in ("streamed", "reloaded"):
        answer = "😀 Noon.[1] " + MARKUP.replace("bold", "bold[2]")
        expect(page.locator("article p")).to_have_text([MARKUP, answer])
        expect(page.locator("li")).to_have_text([MARKUP, "B"])
        expect(page.locator("#log a")).to_have_attribute("href", "https://example.com/")
        expect(page.frame_locator("iframe").locator("a")).to_have_text("more")
        assert page.locator("#log img, #log b").count() == 0
        page.reload()
    assert re.search(r"\d\d:\d\d", service.requests[-1].json["input"][-1]["result"][0]["text"])

    stranger = browser.new_page()
    stranger.goto(site)
    expect(stranger.locator("#welcome")).to_be_visible()

    service.script(Say("Half an answer", pace=5), Fail(400, "internal detail"))
    ask(page, "Stop this")
    expect(page.locator(".assistant").last).to_have_text("Half")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_label("Message")).to_have_value("Stop this")
    ask(page, "Fail this")
    expect(page.locator(".failure")).to_have_text("The answer could not be completed.")
    page.reload()
    expect(page.locator("article")).to_have_count(2)

    page.get_by_role("button", name="New chat").click()
    expect(page.locator("#welcome")).to_be_visible()
    page.reload()
    expect(page.locator("#welcome")).to_be_visible()
    assert problems == []


def visitor(site):
    session = requests.Session()
    [token] = re.findall('name="csrf-token" content="(.+)"', session.get(site).text)
    session.headers["X-CSRFToken"] = token
    return session


def test_concurrent_visitors_keep_their_own_histories(site, service):
    def echo(request):
        steps = [step for step in request.json["input"] if step["type"] == "user_input"]
        return Say(" ".join(step["content"][0]["text"] for step in steps), pace=0.005)

    def talk(name):
        said, expected = [], []
        with visitor(site) as session:
            session.headers["Connection"] = "close"  # So that any worker may take the next turn.
            for turn in range(3):
                said.append(f"{name}-{turn}")
                body = session.post(f"{site}send", {"message": said[-1]}).content
                assert list(read_events([body]))[-1][0] == "done"
                expected += [said[-1], " ".join(said)]
            history = session.get(f"{site}history").json()["messages"]
        assert [message["text"] for message in history] == expected

    service.default = echo
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(talk, range(12)))


def test_requests_without_a_token_a_cookie_or_a_message_are_refused(site, service):
    before = len(service.requests)
    with visitor(site) as own, visitor(site) as other:
        for token in (None, "é", other.headers["X-CSRFToken"]):
            for action in ("send", "clear"):
                response = own.post(
                    site + action, {"message": "Hi"}, headers={"X-CSRFToken": token}
                )
                assert response.status_code == 403
        for message in (" ", "a" * 4001):
            assert own.post(f"{site}send", {"message": message}).status_code == 400
    assert requests.get(f"{site}history").status_code == 403
    assert len(service.requests) == before
