"""`--cache`, `--fallback`, `--reasks` and `--upload` work alike in ask, chat and batch."""

import itertools
import json
from pathlib import Path

import pytest

from command_line import run
from google_interactions_batch import read_results
from google_interactions_testing import Fail

LITE = "gemini-3.5-flash-lite"


@pytest.fixture(params=["ask", "chat", "batch"])
def answer(request, gemini, tmp_path, monkeypatch):
    """Return a function that asks once with the command, and returns the answer."""
    monkeypatch.chdir(tmp_path)
    gemini.default = "Yes."
    runs = itertools.count()

    def ask(*flags, file=None):
        result = run("ask", *flags, *(["-a", file] if file else []), "Hi")
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    def chat(*flags, file=None):
        lines = f"/attach {file}\nHi\n" if file else "Hi\n"
        result = run("chat", "--storage", "sqlite:///chats.db", *flags, input=lines)
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    def batch(*flags, file=None):
        Path("rows.jsonl").write_text(json.dumps({"prompt": "Hi", "file": file}))
        out = f"out-{next(runs)}"
        result = run("batch", "rows.jsonl", "-o", out, "--attach-column", "file", *flags)
        assert result.exit_code == 0, result.output
        return next(read_results(out))["text"]

    return {"ask": ask, "chat": chat, "batch": batch}[request.param]


def test_cache(answer, gemini):
    gemini.script("First.")
    assert [answer("--cache", "replies") for _ in range(2)] == ["First."] * 2
    assert len(gemini.requests) == 1
    assert answer() == "Yes."


def test_fallback(answer, gemini):
    gemini.script(Fail(503), Fail(503))
    assert answer("--fallback", "gemini-3.5-flash", "--fallback", LITE) == "Yes."
    models = [request.json["model"] for request in gemini.requests]
    assert models == ["gemini-3.6-flash", "gemini-3.5-flash", LITE]


def test_reasks(answer, gemini):
    Path("schema.json").write_text('{"type": "object", "required": ["n"]}')
    gemini.script("{}", '{"n": 1}')
    assert answer("--schema", "schema.json", "--reasks", 1) == '{"n": 1}'


def test_upload(answer, gemini):
    Path("large.png").write_bytes(b"x" * 1_000_001)
    answer(file="large.png")
    assert not list(gemini.files), "nothing is uploaded unless the user asks"
    answer("--upload", file="large.png")
    assert len(list(gemini.files)) == 1 and len(gemini.requests[-1].body) < 1000


def test_a_flag_replaces_the_bindings_plugin_of_its_kind_and_keeps_the_others(answer, gemini):
    Path("models.yaml").write_text(
        "default:\n  model: gemini-3.6-flash\n  client:\n    plugins:\n"
        "      - fallback: gemini-3.5-flash\n      - cache: replies\n"
    )
    gemini.script(Fail(503), "Second.", "Own.")
    assert answer("--bindings", "models.yaml", "--fallback", LITE) == "Second."
    assert gemini.requests[1].json["model"] == LITE
    assert Path("replies").is_dir()
