"""`--functions` and `--mcp`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from command_line import Terminal, on_terminal, run, started
from google_interactions_testing import Call

TOOLS = '''
from os.path import exists
from google_interactions import needs_approval

def double(n: int) -> int:
    """Double a number."""
    return _twice(n)

def _twice(n):
    return 2 * n

@needs_approval
def refund(order: int) -> str:
    return "Refunded."

def broken() -> str:
    raise KeyError("price")
'''
DOUBLE, REFUND = Call("double", {"n": 21}), Call("refund", {"order": 7})


@pytest.fixture
def tools(tmp_path):
    path = tmp_path / "tools.py"
    path.write_text(TOOLS, encoding="utf-8-sig", newline="\r\n")
    return str(path)


def results(gemini):
    steps = gemini.requests[-1].json["input"]
    return [step["result"][0]["text"] for step in steps if step["type"] == "function_result"]


def test_ask_runs_the_public_functions_of_a_file(gemini, tools):
    gemini.script(DOUBLE, "It is 42.")
    done = run("ask", "--functions", tools, "--search", "Double 21.")
    assert (done.exit_code, done.stdout, results(gemini)) == (0, "It is 42.\n", ["42"])
    assert 'Running double({"n": 21})' in done.stderr
    sent = [tool.get("name", tool["type"]) for tool in gemini.requests[0].json["tools"]]
    assert sent == ["google_search", "double", "refund", "broken"]


@pytest.mark.parametrize(("flags", "result"), [([], "declined"), (["--yes"], "Refunded.")])
def test_without_a_terminal_a_marked_function_needs_yes(gemini, tools, flags, result):
    gemini.script(REFUND, "So.")
    done = run("ask", "--json", "--functions", tools, *flags, "Refund it.")
    assert json.loads(done.stdout)["text"] == "So."
    assert result in results(gemini)[0]


def test_a_chat_on_a_terminal_asks_before_each_call(gemini, tools, tmp_path):
    gemini.script(DOUBLE, DOUBLE, "Finished.")
    storage = f"sqlite:///{tmp_path}/chats.db"
    with on_terminal("chat", "--storage", storage, "--functions", tools) as terminal:
        terminal.read_until("> ")
        terminal.type("Double 21.\n")
        for answer in "\n", "y\n":
            terminal.read_until('Run double({"n": 21})? [y/N]')
            terminal.type(answer)
        terminal.read_until("Finished.")
    declined, doubled = results(gemini)
    assert "declined" in declined and doubled == "42"


def test_piped_text_cannot_answer_the_question(gemini, tools):
    gemini.script(DOUBLE, "Finished.")
    ours, theirs = os.openpty()
    try:
        with started("ask", "--functions", tools, stdin=subprocess.PIPE, stderr=theirs) as process:
            process.stdin.write(b"y\ny\n")
            process.stdin.close()
            terminal = Terminal(process, ours)
            terminal.read_until("[y/N]")
            terminal.type("n\n")
            assert process.stdout.read() == b"Finished.\n"
    finally:
        os.close(ours)
        os.close(theirs)
    assert "declined" in results(gemini)[0]


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_the_question_reaches_the_terminal_when_errors_go_to_a_log(gemini, tools, stream):
    gemini.script(DOUBLE, "Finished.")
    ours, theirs = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL) | {stream: theirs}
    try:
        with started("ask", "--functions", tools, "Double 21.", **streams) as process:
            terminal = Terminal(process, ours)
            terminal.read_until("[y/N]")
            terminal.type("n\n")
            assert process.wait() == 0
    finally:
        os.close(ours)
        os.close(theirs)
    assert "declined" in results(gemini)[0]


def test_an_mcp_server(gemini):
    command = shlex.join([sys.executable, str(Path(__file__).parents[1] / "mcp_server.py")])
    gemini.script(Call("pid"), "Done.")
    assert run("ask", "--mcp", command, "Who?").stdout == "Done.\n"
    with pytest.raises(ProcessLookupError):
        os.kill(int(results(gemini)[0]), 0)


def test_a_function_that_fails_is_named(gemini, tools):
    gemini.script(Call("broken"))
    done = run("ask", "--functions", tools, "Go.")
    assert done.exit_code == 1
    assert "The function broken failed: KeyError: 'price'" in done.stderr


@pytest.mark.parametrize(("text", "cause"), [("def (", "SyntaxError"), ("x = 1", "no public")])
def test_a_bad_file_is_refused_before_anything_is_sent(gemini, tools, text, cause):
    Path(tools).write_text(text)
    done = run("ask", "--functions", tools, "Go.")
    assert (done.exit_code, gemini.requests) == (2, [])
    assert cause in done.stderr
