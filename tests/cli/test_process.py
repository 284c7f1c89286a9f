"""What only a real process shows: pipes, signals, encodings and imports."""

import signal
import subprocess
import sys
import threading

import pytest

from command_line import COMMAND, on_terminal, run, started
from google_interactions import Client
from google_interactions_testing import Say


def test_the_answer_streams_and_a_reader_that_leaves_causes_no_noise(gemini):
    reader_left = threading.Event()
    gemini.script(Say("One two three", pace=lambda: reader_left.wait(60)))
    with started("ask", "Count") as process:
        assert process.stdout.read(3) == b"One"
        process.stdout.close()
        reader_left.set()
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_ctrl_c_ends_an_answer_quietly(gemini):
    gemini.script(Say("One two", pace=60))
    with started("ask", "Count") as process:
        assert process.stdout.read(3) == b"One"
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")


def test_an_encoding_that_lacks_a_character_loses_no_answer(gemini, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    gemini.script("é ☃")
    with started("ask", "Hi") as process:
        assert process.communicate() == (b"\xe9 \\u2603\n", b"")


def test_closed_streams_cause_no_traceback(gemini):
    command = [*COMMAND, "chat", "--storage", "sqlite:///:memory:"]
    result = subprocess.run(["sh", "-c", '"$@" <&- >&-', "sh", *command], stderr=subprocess.PIPE)
    assert result.returncode == 0, result.stderr


def test_emulate_serves_until_ctrl_c():
    with started("emulate", "--say", "First.", "--say", "Later.") as process:
        url, key = (process.stdout.readline().decode().strip().split("=")[1] for _ in range(2))
        model = Client(key, base_url=url).model("gemini-3.6-flash")
        assert [model.generate("Hi").text for _ in range(3)] == ["First.", "Later.", "Later."]
        assert "Cannot listen" in run("emulate", "--port", url.rpartition(":")[2]).stderr
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130


def test_listings_need_no_key_and_are_plain_in_a_pipe(tmp_path):
    assert "usage\tgoogle_interactions_usage\tnormalize_usage\n" in run("plugins").stdout
    assert "gemini-3.8-flash\tlow medium high\tknown\t" in run("models").stdout
    bindings = tmp_path / "models.yaml"
    bindings.write_text("new: {model: unheard-of, api_key_env: UNSET, profile: {vision: false}}")
    listed = run("models", "--bindings", str(bindings)).stdout
    assert listed == "new\tunheard-of\tunknown\tunknown\tvision\n"


def test_a_listing_is_a_table_on_a_terminal():
    with on_terminal("plugins") as terminal:
        assert "Hooks" in terminal.read_until("normalize_usage")


@pytest.mark.parametrize("library", ["click", "rich"])
def test_without_the_extra_one_line_names_it(library):
    program = f"import sys, google_interactions_cli as c; sys.modules[{library!r}] = None; c.main()"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert "google-interactions[cli]" in line
    assert result.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], {"requests", "rich"}),
        (["ask", "Hi"], {"rich", "jsonschema", "genai_prices", "marshmallow"}),
    ],
)
def test_a_command_imports_only_what_it_uses(gemini, monkeypatch, arguments, spared):
    gemini.script("Yes.")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = subprocess.run([*COMMAND, *arguments], input="", capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in result.stderr.split("\n")}
    assert result.returncode == 0
    assert imported & {"click", *spared} == {"click"}
