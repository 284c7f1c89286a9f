import re
import threading

import pytest

from command_line import on_terminal, run
from google_interactions_testing import Say

ANSWER = "# Title\n\nSome **bold** List<String>\nnext line\n\n"
ANSWER += "- one\n- two\n\n```\na  = *b*\n\nc\n```\n\nEnd"


@pytest.fixture(autouse=True)
def terminal_type(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "70")


def screen(output):
    """Return the lines that stay on a terminal which understands erasing and moving up."""
    rows, row = {}, 0
    for piece in re.split(r"(\x1b\[[\d;?]*[A-Za-z]|\r|\n)", output):
        if piece == "\x1b[2K":
            rows[row] = ""
        elif piece in ("\n", "\x1b[1A"):
            row += 1 if piece == "\n" else -1
        elif not piece.startswith(("\x1b[", "\r")):
            rows[row] = rows.get(row, "") + piece
    return "\n".join(rows.get(n, "").strip() for n in range(max(rows) + 1)).strip().split("\n")


def shown(*arguments):
    with on_terminal("ask", "--usage", *arguments, "Hi") as terminal:
        return terminal.read_until(" tokens in")


@pytest.mark.parametrize("pieces", [[ANSWER], list(ANSWER)], ids=["whole", "by letter"])
def test_a_terminal_gets_markdown_rendered_once(gemini, pieces):
    gemini.script(Say(pieces))
    output = shown()
    assert "\x1b[1mbold" in output
    assert screen(output)[:-1] == [
        *("Title", "", "Some bold List<String>", "next line", "", "• one", "• two", ""),
        *("a  = *b*", "", "c", "", "End"),
    ]


def test_a_pipe_and_the_raw_flag_get_the_text_as_it_is(gemini):
    gemini.default = ANSWER
    assert run("ask", "Hi").stdout == ANSWER + "\n"
    assert ANSWER in shown("--raw").replace("\r", "")


def test_the_first_words_show_before_their_paragraph_ends(gemini):
    seen = threading.Event()
    gemini.script(Say("Early words", pace=lambda: seen.wait(60)))
    with on_terminal("ask", "Hi") as terminal:
        terminal.read_until("Early")
        seen.set()
        terminal.read_until("Early words")


def test_markdown_cannot_smuggle_a_control_character_or_hide_an_address(gemini):
    gemini.script("a\x1b]0;x\x07 &#8238; <http://a.example/%1B%07> [bank](http://b.example)")
    output = shown()
    assert not re.search("\x1b]|\x07|\u202e", output)
    assert "bank (http://b.example)" in " ".join(screen(output))


@pytest.mark.parametrize("form", ["{}", "# {}", "| a | b |\n|---|---|\n| {} | c |", "```\n{}\n```"])
def test_a_word_wider_than_the_terminal_is_not_cut(gemini, form):
    gemini.script(form.format("z" * 200))
    assert "".join(screen(shown())).count("z") == 200
