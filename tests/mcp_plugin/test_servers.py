"""`MCPServer` against real servers, over both transports."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from google_interactions import (
    Client,
    DeadlineError,
    RequestError,
    ToolError,
    ToolSet,
    TransportError,
    needs_approval,
)
from google_interactions_mcp import MCPServer
from google_interactions_testing import Call
from services import free_port

COMMAND = [sys.executable, Path(__file__).parents[1] / "mcp_server.py"]


class WebServer:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self.start()

    def start(self):
        self.process = subprocess.Popen([*COMMAND, str(self.port)])
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.05)
        pytest.fail("The server did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def web():
    server = WebServer()
    yield server
    server.stop()


@pytest.fixture(scope="module", params=["stdio", "http"])
def server(request, web):
    with (
        MCPServer(COMMAND if request.param == "stdio" else web.url) as server,
        Client("key") as keeper,
    ):
        keeper.model("m").prepare("Hi", tools=[server])  # An open client keeps the process alive.
        yield server


def call(server, tool, /, **arguments):
    function = next(each for each in server.tools() if each.name == tool)
    return function.bind(arguments)()[0].text


def result_of(gemini, model, server, name, **arguments):
    gemini.script(Call(name, arguments), "Done.")
    assert model.run("Go.", tools=[server]).text == "Done."
    return gemini.requests[-1].json["input"][-1]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def text(value):
    return {"type": "text", "text": value}


def test_a_run_calls_the_servers_tools(gemini, model, server):
    assert result_of(gemini, model, server, "add", a=1, b=2)["result"] == [text("3")]
    declared = gemini.requests[0].json["tools"][0]
    assert (declared["name"], declared["description"]) == ("add", "Add two numbers.")
    assert declared["parameters"]["properties"]["base"]["enum"] == ["ten"]


def test_structured_content_is_sent_once(gemini, model, server):
    (only,) = result_of(gemini, model, server, "stock")["result"]
    assert json.loads(only["text"]) == {"nails": 3}
    both = result_of(gemini, model, server, "summary")["result"]
    assert both == [text("One row."), text('{"rows": [1]}')]


def test_images(gemini, model, server):
    assert result_of(gemini, model, server, "photo")["result"] == [
        text("A nail."),
        {"type": "image", "mime_type": "image/png", "data": "AQI="},
        text("[The result has a file of type image/x-odd, which cannot be shown.]"),
    ]


def test_errors_go_to_the_model(gemini, model, server):
    result = result_of(gemini, model, server, "refuse")
    assert result["is_error"] and "Out of stock." in result["result"][0]["text"]


def test_a_call_keeps_to_the_time_limit_and_the_server_stays_usable(gemini, model, server):
    before = call(server, "pid")
    gemini.script(Call("hang"))
    with pytest.raises(DeadlineError):
        model.run("Go.", tools=[server], timeout=1)
    assert call(server, "pid") == before


@pytest.mark.parametrize(
    ("marked", "status"),
    [(True, "requires_action"), (["add"], "requires_action"), (["pid"], "completed")],
)
def test_approval(gemini, model, web, marked, status):
    gemini.script(Call("shop_add", {"a": 1, "b": 2}), "Done.")
    with MCPServer(web.url, prefix="shop_", needs_approval=marked) as server:
        assert model.run("Go.", tools=[server]).status == status


def test_threads_share_a_server(server):
    with ThreadPoolExecutor(8) as pool:
        sums = list(pool.map(lambda n: call(server, "add", a=n, b=1), range(40)))
    assert sums == [str(n + 1) for n in range(40)]


def test_a_forked_child_has_its_own_connection(server):
    before = call(server, "pid")
    if not (child := os.fork()):
        status = 1
        try:
            status = int(call(server, "add", a=20, b=22))
            server.close()
        finally:
            os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42
    assert call(server, "pid") == before


def test_allowed_tools_and_a_prefix(gemini, model, web):
    with MCPServer(web.url, allowed=["add"], prefix="shop/") as server:
        assert result_of(gemini, model, server, "shop_add", a=1, b=1)["result"] == [text("2")]
        assert [tool["name"] for tool in gemini.requests[0].json["tools"]] == ["shop_add"]
        assert result_of(gemini, model, server, "pid")["is_error"]


@pytest.mark.parametrize("option", ["allowed", "needs_approval"])
def test_a_misspelt_tool_is_an_error(web, option):
    with (
        MCPServer(web.url, **{option: ["ad"]}) as server,
        pytest.raises(RequestError, match="'ad'"),
    ):
        server.tools()


def test_the_process_ends_with_the_last_client_and_never_sees_the_key(gemini):
    server = MCPServer(COMMAND, env={"COLOUR": "red"})
    with Client() as first:
        first.model("m").prepare("Hi", tools=[server])
        with Client() as second:
            second.model("m").prepare("Hi", tools=[needs_approval(server)])
            pid = int(call(server, "pid"))
        assert is_running(pid)
        assert os.environ["GOOGLE_API_KEY"]
        assert call(server, "variable", name="GOOGLE_API_KEY") == "unset"
        assert call(server, "variable", name="COLOUR") == "red"
    assert not is_running(pid)


def test_a_server_made_for_one_call_does_not_outlive_it(model):
    server = MCPServer(COMMAND)
    model.prepare("Hi", tools=[server])
    pid = int(call(server, "pid"))
    del server
    assert not is_running(pid)


def test_the_process_ends_when_python_does():
    program = f"""
from google_interactions_mcp import MCPServer
server = MCPServer({list(map(str, COMMAND))}, allowed=["pid"])
print(server.tools()[0].bind({{}})()[0].text)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert not is_running(int(done.stdout))


def test_a_crash_is_reported_and_the_call_is_not_repeated(gemini, model, tmp_path):
    log = tmp_path / "log"
    with MCPServer(COMMAND) as server:
        result = result_of(gemini, model, server, "crash", log=str(log))
        assert result["is_error"] and "may or may not" in result["result"][0]["text"]
        pid = int(call(server, "pid"))
        assert log.read_text() == "ran\n"

        threads = set(threading.enumerate())
        os.kill(pid, signal.SIGKILL)
        while threads <= set(threading.enumerate()):  # The connection's thread ends with it.
            time.sleep(0.02)
        assert int(call(server, "pid")) != pid


def test_the_list_follows_the_server_through_a_change_and_a_restart():
    with MCPServer(COMMAND) as server:
        call(server, "unlock")
        assert call(server, "hidden") == "Found."
        server.close()
        assert "hidden" not in [tool.name for tool in server.tools()]


def test_the_last_list_serves_while_the_server_is_down(gemini, model, tmp_path):
    (program := tmp_path / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"')
    program.chmod(0o700)
    with MCPServer([program, COMMAND[1]]) as server:
        server.tools()
        server.close()
        program.unlink()
        assert "unavailable" in result_of(gemini, model, server, "pid")["result"][0]["text"]


@pytest.mark.parametrize("method", ["stream", "run_stream", "chat"])
def test_a_stream_lists_no_tools_on_the_event_loop(gemini, model, method):
    gemini.script("Hello.")
    threads = set()

    class Slow(ToolSet):
        def tools(self, deadline=None):
            threads.add(threading.current_thread())
            return [is_running]

    async def main():
        start = model.chat().stream if method == "chat" else getattr(model, method)
        with pytest.raises(RequestError):
            start("", tools=[Slow()])
        return await start("Hi", tools=[Slow()], tool_choice="none").areply()

    assert asyncio.run(main()).status == "completed"
    assert threads and threading.current_thread() not in threads


def test_under_gevent_two_servers_work_and_no_other_greenlet_sees_their_loops(web):
    program = f"""
from gevent import monkey; monkey.patch_all()
import asyncio, gevent
from google_interactions_mcp import MCPServer

def add(server, number):
    total = server.tools()[0].handler(a=number, b=1)[0].text
    return total, asyncio._get_running_loop() or "no loop"

servers = [MCPServer(each, allowed=["add"]) for each in ({list(map(str, COMMAND))}, {web.url!r})]
print([each.get() for each in [gevent.spawn(add, servers[n % 2], n) for n in range(4)]])
servers[1].close()
print(add(servers[0], 8))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    assert done.stdout == f"{[(str(n), 'no loop') for n in range(1, 5)]}\n('9', 'no loop')\n"


def test_a_web_server_that_crashes_and_returns(tmp_path):
    log, web = tmp_path / "log", WebServer()
    try:
        with MCPServer(web.url) as server:
            with pytest.raises(ToolError, match="may or may not"):
                call(server, "crash", log=str(log))
            web.stop()
            web.start()
            assert call(server, "add", a=1, b=1) == "2"
            assert log.read_text() == "ran\n"
    finally:
        web.stop()


class OldServer(BaseHTTPRequestHandler):
    """Speaks the protocol of 2025, which has sessions."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, state = message["method"], self.server.state
        if self.headers["Authorization"] != "Bearer token":
            self.send_error(401)
            return
        if method != "initialize" and self.headers["Mcp-Session-Id"] != state["session"]:
            self.send_error(404)
            return
        state["calls"] += method == "tools/call"
        info = {"name": "old", "version": "1"}
        tools = [{"name": "count", "inputSchema": {"type": "object"}}]
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info},
            "tools/list": {"tools": tools}
            if message.get("params", {}).get("cursor")
            else {"tools": [], "nextCursor": "2"},
            "tools/call": {"content": [text(str(state["calls"]))]},
        }.get(method)
        self.send_response(200 if result else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Mcp-Session-Id", state["session"])
        self.end_headers()
        if result:
            self.wfile.write(
                json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()
            )

    def log_message(self, *arguments):
        pass


def test_headers_pages_and_a_session_that_expires():
    with ThreadingHTTPServer(("127.0.0.1", 0), OldServer) as old:
        old.state = {"session": "first", "calls": 0}
        threading.Thread(target=old.serve_forever).start()
        url = f"http://127.0.0.1:{old.server_port}/mcp"
        try:
            with MCPServer(url, headers={"Authorization": "Bearer token"}) as server:
                assert call(server, "count") == "1"
                old.state["session"] = "second"
                assert call(server, "count") == "2"
        finally:
            old.shutdown()


@pytest.mark.parametrize(
    "target",
    [
        lambda: ["no-such-program", "--token=secret"],
        lambda: [sys.executable, "-c", "'secret'"],
        lambda: f"http://127.0.0.1:{free_port()}/secret",
    ],
)
def test_a_server_that_cannot_be_reached(gemini, model, target):
    with pytest.raises(TransportError, match="Cannot connect to the MCP server") as caught:
        model.run("Go.", tools=[MCPServer(target())])
    assert "secret" not in str(caught.value)
    assert not gemini.requests


def test_a_server_that_never_answers(model):
    silent = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with MCPServer(silent) as server, pytest.raises(DeadlineError, match="its timeout of 0.2 s"):
        model.run("Go.", tools=[server], timeout=0.2)
    with (
        MCPServer(silent, connect_timeout=0.2) as server,
        pytest.raises(DeadlineError, match="connect_timeout"),
    ):
        server.tools()


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("python server.py", {}),
        ([], {}),
        (["x"], {"allowed": "add"}),
        (["x"], {"headers": {"a": "b"}}),
    ],
)
def test_bad_arguments(target, options):
    with pytest.raises(RequestError):
        MCPServer(target, **options)
