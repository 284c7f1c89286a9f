import signal
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from command_line import on_terminal, run
from google_interactions_testing import Fail, Say


@pytest.fixture(autouse=True)
def home(gemini, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "odd ?#%20 home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


def said(request):
    steps = [step for step in request.json["input"] if step["type"] != "thought"]
    return [block.get("text", block["type"]) for step in steps for block in step["content"]]


def test_a_conversation_goes_on_in_a_later_run(gemini, tmp_path):
    gemini.script("One.", "Two.", "Other.")
    first = run("chat", input="Hello\r\n\n")
    assert first.stdout == "One.\n"
    id = run("chat", "--list").stdout.split("\t")[0]
    assert f"--id {id}" in first.stderr
    second = run("chat", "--id", id, input="Again\n/history\n/exit\nUnread\n")
    assert second.stdout == "Two.\nuser: Hello\nassistant: One.\nuser: Again\nassistant: Two.\n"
    run("chat", input="Fresh\n")
    assert [said(each) for each in gemini.requests[1:]] == [["Hello", "One.", "Again"], ["Fresh"]]
    [database] = Path.home().rglob("chats.db")
    assert database.parent.stat().st_mode & 0o077 == 0


def test_the_list_has_titles_and_times_with_the_latest_first(gemini):
    gemini.default = "Yes."
    for id, text in [("a", "Plan a trip"), ("b", "Tab\there \x1b[2J"), ("a", "More")]:
        run("chat", "--id", id, input=text)
    first, second = (line.split("\t") for line in run("chat", "--list").stdout.splitlines())
    assert (first[0], *first[3:]) == ("a", "completed", "Plan a trip")
    assert (second[0], second[4]) == ("b", "Tab here \\u001b[2J")
    assert abs(datetime.fromisoformat(first[1]) - datetime.now()) < timedelta(hours=2)


def test_commands_are_not_sent_but_other_lines_are(gemini):
    gemini.default = "Yes."
    Path("a photo.png").write_bytes(b"PNG")
    lines = ["Oops", "/undo", "/hlep", "/attach a photo.png", "/etc/hosts?", "/usage"]
    lines += ['"""', "Two", "lines", '"""']
    result = run("chat", "--storage", "sqlite:///chats.db", input="\n".join(lines))
    assert len(gemini.requests) == 3
    assert said(gemini.requests[-1]) == ["image", "/etc/hosts?", "Yes.", "Two\nlines"]
    assert "/attach PATH" in result.stderr
    assert " tokens in" in result.stderr


def test_advice_names_this_commands_flags_and_they_work(gemini):
    gemini.script(Fail(400, "The input exceeds the maximum number of tokens allowed"))
    assert "give --max-history-tokens, with --summarize" in run("chat", input="Hi").stderr
    assert "--summarize needs --max-history-tokens" in run("chat", "--summarize").stderr
    gemini.default = "Yes."
    run(
        "chat",
        "--max-history-tokens",
        300,
        input="".join(f"{n} {'word ' * 100}\n" for n in range(8)),
    )
    assert len(gemini.requests) == 9 and not said(gemini.requests[-1])[0].startswith("0 ")
    gemini.script(Fail(400, "Corrupted thought signature"))
    assert "/repair replaces" in run("chat", input="Hi").stderr
    assert "nothing to mend" in run("chat", input="/repair").stderr


def test_in_a_pipe_a_failure_ends_the_run(gemini):
    gemini.script(Fail(400, "Refused"))
    result = run("chat", input="One\nTwo\n")
    assert (result.exit_code, len(gemini.requests)) == (1, 1)


def test_a_bad_store_is_named_at_once():
    result = run("chat", "--storage", "chats.db")
    assert result.exit_code == 1
    assert "sqlite" in result.stderr


def test_on_a_terminal_an_error_or_ctrl_c_ends_only_the_turn(gemini):
    gemini.script(Fail(400, "Refused"), Say("Slow words", pace=60), "Fine.")
    with on_terminal("chat") as terminal:
        terminal.read_until("> ")
        terminal.type("One\n")
        terminal.read_until("Refused")
        terminal.read_until("> ")
        terminal.type("Two\n")
        terminal.read_until("Slow")
        terminal.process.send_signal(signal.SIGINT)
        terminal.read_until("> ")
        terminal.type("Three\n")
        terminal.read_until("Fine.")
        terminal.read_until("> ")
        terminal.type("\x04")
        assert terminal.process.wait() == 0
    assert said(gemini.requests[-1]) == ["Three"]
