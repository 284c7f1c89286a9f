import json
import os
import pty
import re
import signal
import threading
from contextlib import suppress

import openpyxl
import pytest

from batches import answers, asked, echo, echoes, numbered, prompt_of, wait_until, write_rows
from command_line import run, started
from google_interactions_testing import Fail, Say


@pytest.fixture
def arguments(gemini, tmp_path, out):
    gemini.default = echo
    rows = write_rows(tmp_path / "rows.jsonl", numbered(20))
    return ["batch", str(rows), "--out", str(out), "--concurrency", "4"]


def hold_from_the_seventh_row(gemini):
    release = threading.Event()
    gemini.default = lambda request: (
        (int(prompt_of(request)[1:]) < 6 or release.wait(60)) and echo(request)
    )
    return release


def test_it_runs_with_the_call_options_and_sums_up(arguments, gemini, out):
    result = run(*arguments, "--model", "gemini-2.5-flash", "--seed", 7, "--rpm", 1000)
    assert (result.exit_code, result.stderr, answers(out)) == (0, "", echoes(20))
    assert "20 rows: 20 completed, 0 incomplete, 0 failed, 0 remaining" in result.stdout
    assert re.search(r"20,000 tokens in, 20,000 out, \$0\.0*[1-9]", result.stdout)
    body = gemini.requests[0].json
    assert (body["model"], body["generation_config"]) == ("gemini-2.5-flash", {"seed": 7})
    result = run(*arguments, "--model", "gemini-2.5-flash", "--seed", 8)
    assert result.exit_code == 1 and "its --seed setting was 7, and is now 8" in result.stderr


@pytest.mark.parametrize(
    ("action", "status", "words"),
    [
        (Fail(400), 1, "19 completed, 0 incomplete, 1 failed"),
        (Say("cut", status="incomplete"), 3, "19 completed, 1 incomplete, 0 failed"),
        (Fail(401, "Bad \x1b[2J key"), 1, "Stopped early. AuthenticationError: Bad \\u001b[2J"),
    ],
)
def test_the_exit_status_tells_of_trouble(arguments, gemini, action, status, words):
    gemini.script(action)
    result = run(*arguments)
    assert result.exit_code == status and words in result.output


def test_a_spreadsheet_with_a_template_files_and_a_schema(gemini, tmp_path, out):
    (tmp_path / "rows.csv").write_text("Name;Photo\nCafé\x1b;a.png\n", encoding="cp1252")
    (tmp_path / "a.png").write_bytes(b"png")
    (tmp_path / "template").write_text("Rate {name}\n\n")
    (tmp_path / "schema").write_text(json.dumps({"type": "object", "required": ["stars"]}))
    arguments = ["batch", tmp_path / "rows.csv", "-o", out, "--attach-column", "photo"]
    arguments += ["--template-file", tmp_path / "template", "--schema", tmp_path / "schema"]
    result = run(*arguments, "--dry-run")
    assert result.exit_code == 2 and "--encoding" in result.stderr
    result = run(*arguments, "--encoding", "cp1252", "--dry-run")
    assert "Rate Café\\u001b\nAttached: image/png, 3 bytes" in result.stdout
    assert not gemini.requests and not out.exists()
    gemini.script("{}", '{"stars": 5}')
    assert [run(*arguments, "--encoding", "cp1252").exit_code for _ in range(2)] == [1, 0]
    assert asked(gemini) == ["Rate Café\x1b"] * 2


def test_the_limit_and_the_cap(arguments, out):
    assert run(*arguments, "--limit", 2).exit_code == 0
    result = run(*arguments, "--max-cost", "0.0001")
    assert result.exit_code == 1 and "spending cap" in result.stderr
    assert answers(out) == echoes(2)


def test_after_kill_9_only_the_rows_in_flight_are_repeated(arguments, gemini, out):
    release = hold_from_the_seventh_row(gemini)
    with started(*arguments):
        wait_until(lambda: len(gemini.requests) == 6 + 4)
        assert "Another run" in run(*arguments).stderr
    release.set()
    assert answers(out) == echoes(6)
    result = run(*arguments)
    assert result.exit_code == 0 and "4 requests without a whole reply" in result.stdout
    assert (answers(out), len(gemini.requests)) == (echoes(20), 20 + 4)


def test_ctrl_c_keeps_what_is_paid_for(arguments, gemini, out):
    release = hold_from_the_seventh_row(gemini)
    with started(*arguments) as process:
        wait_until(lambda: len(gemini.requests) == 6 + 4)
        process.send_signal(signal.SIGINT)
        assert b"Waiting for the rows in flight" in process.stderr.readline()
        release.set()
        stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (130, b"Stopped early. Interrupted\n")
    assert b"10 completed" in stdout and answers(out) == echoes(10)


def test_a_terminal_gets_a_bar_with_rate_tokens_and_cost(arguments, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    ours, theirs = pty.openpty()
    shown = b""
    with started(*arguments, stderr=theirs) as process, open(ours, "rb", 0) as terminal:
        os.close(theirs)
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while piece := terminal.read(4096):
                shown += piece
        assert b"\x1b" not in process.stdout.read()
    assert re.search(r"━.*20/20, [\d.,]+/s, 40,000 tokens, \$0\.\d+", shown.decode())


def test_a_workbook_in_and_a_workbook_out(gemini, tmp_path, out, monkeypatch):
    gemini.default = echo
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("June")):
        for row in [("sku", "prompt"), ("007", sheet.title), ("008", None)]:
            sheet.append(row)
    book.save(tmp_path / "in.xlsx")
    arguments = ["batch", tmp_path / "in.xlsx", "-o", out, "--id-column", "sku"]
    assert run(*arguments).stderr.endswith("'Sheet', 'June' with --sheet\n")
    arguments += ["--sheet", "June"]
    result = run(*arguments)
    assert result.exit_code == 2 and result.stderr.endswith("with --skip-bad-rows\n")
    assert run(*arguments, "--skip-bad-rows", "--export", tmp_path / "a.xlsx").exit_code == 1
    _, done, skipped = openpyxl.load_workbook(tmp_path / "a.xlsx").active.values
    assert done == ("007", "June", "re: June", "completed", None) and "row 3" in skipped[-1]
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert run(*arguments, "--export", tmp_path / "a.csv", "--export-only").exit_code == 0
    assert "007,June,re: June" in (tmp_path / "a.csv").read_text() and len(gemini.requests) == 1


def test_a_dry_run_needs_no_key_and_estimates_the_cost(arguments, out, monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")
    result = run(*arguments, "--dry-run", "--service-tier", "flex", "--max-cost", 1)
    assert re.search(r"Estimate: [\d,]+ tokens in, 20,000 out, about \$0\.07", result.stdout)
    assert "It assumes:" in result.stdout and "on the flex tier" in result.stdout
    assert result.exit_code == 0 and not out.exists()


def test_a_file_too_large_to_go_inline_passes_the_check_only_with_upload(tmp_path, out):
    (folder := tmp_path / "films").mkdir()
    with (folder / "film.mp4").open("wb") as file:
        file.truncate(80_000_000)
    arguments = ["batch", folder, "-o", out, "--template", "Describe it.", "--dry-run"]
    result = run(*arguments)
    assert result.exit_code == 2 and "request. --upload sends large files" in result.stderr
    assert "1 to send" in run(*arguments, "--upload").stdout


def test_ambiguous_quotes_name_both_flags(tmp_path, out):
    (tmp_path / "a.tsv").write_text('id\tprompt\n1\t"a\n2\t15"\n')
    arguments = ["batch", tmp_path / "a.tsv", "-o", out, "--dry-run"]
    assert re.search("give --no-quotes. .* give --quotes$", run(*arguments).stderr)
    assert "2 rows" in run(*arguments, "--no-quotes").stdout
