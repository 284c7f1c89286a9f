"""The command line rewords the library's real messages, so a change to one must fail here."""

import re
from pathlib import Path

import pytest

from command_line import run
from google_interactions_cli import flag_names
from google_interactions_testing import Call, Fail, Say

BATCH = "batch -o out --template {text}"
FILES = {
    "latin.csv": "text\ncaf\xe9\n",
    "quotes.tsv": 'id\ttext\n1\t"a\n2\tb\n3\t15"\n',
    "empty.csv": "id,text\n1,a\n2,\n",
    "rows.csv": "text\na\n",
    "files.csv": "text,file\na,latin.txt\nb,unknown\nc,file://x.png\n",
    "latin.txt": "caf\xe9",
    "unknown": "\x00\xff",
    "tools.py": "def look() -> str:\n    return 'a view'\n",
    "budget.yaml": "a:\n  model: new\n  client:\n    plugins:\n      - budget: {dollars: 1}\n",
}
# The arguments, and what the message must then say.
CASES = [
    ("ask Hi", "GOOGLE_API_KEY or GEMINI_API_KEY\n"),
    ("ask Hi -m gemini-3.1-pro-preview --thinking-level minimal", "this line: profile: {"),
    ("ask Hi -a large.pdf", "--upload sends large files"),
    ("ask Hi -a large.pdf", "pass a gs:// address there"),
    ("ask Hi --functions tools.py", "after 10 requests"),
    ('ask Hi --extra {"previous_interaction_id":"a"}', "this client never uses\n"),
    ('ask Hi --extra {"model":"a"}', "--extra collides"),
    ("ask Hi --bindings budget.yaml", "Upgrade genai-prices\n"),
    ("ask Hi --top-p 2", "--top-p must be"),
    ("chat --summarize", "--summarize needs --max-history-tokens,"),
    (f"{BATCH} latin.csv", "with --encoding\n"),
    (f"{BATCH} quotes.tsv", "give --no-quotes. If the lines are one row, give --quotes\n"),
    (f"{BATCH} empty.csv", "with --skip-bad-rows\n"),
    (f"{BATCH} files.csv -o new --attach-column file", "Give the file its usual ending"),
    (f"{BATCH} files.csv -o new --attach-column file", "that the service can fetch\n"),
    (f"{BATCH} files.csv -o new --attach-column file", "Save it as UTF-8\n"),
    (f"{BATCH} rows.csv -m gemini-3.5-flash --seed 1", "its --model setting"),
    (f"{BATCH} rows.csv -m gemini-3.5-flash --seed 1", "its --seed setting"),
]
PYTHON = r"\b[a-z_]+=|\b(Client|Media|InputFile|Budget|client|model|chat)[.(]\w"


@pytest.fixture(autouse=True)
def folder(gemini, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOOGLE_INTERACTIONS_STORAGE", "sqlite:///chats.db")
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="latin-1")
    with open("large.pdf", "wb") as file:
        file.truncate(50_000_001)


def test_each_rewording_applies_to_a_real_message(gemini, monkeypatch):
    gemini.default = "Yes."
    assert run(*BATCH.split(), "rows.csv").exit_code == 0
    gemini.default = lambda request: Say(calls=[Call("look")])
    originals, with_flags = [], flag_names.with_flags
    monkeypatch.setattr(flag_names, "with_flags", lambda x: originals.append(x) or with_flags(x))
    wrong = []
    for arguments, expected in CASES:
        with monkeypatch.context() as patch:
            if arguments == "ask Hi":
                patch.delenv("GOOGLE_API_KEY")
                patch.delenv("GOOGLE_INTERACTIONS_EMULATOR")
            message = run(*arguments.split(), input="").stderr
        if expected not in message or re.search(PYTHON, message):
            wrong.append((arguments, message))
    assert not wrong, str(wrong)
    for phrase in flag_names.PHRASES:  # A new one needs a case above.
        assert any(re.search(phrase, each, re.MULTILINE) for each in originals), phrase


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (
            "The input token count (9) exceeds the maximum number of tokens allowed (8).",
            "give --max-history-tokens, with --summarize to",
        ),
        ("Corrupted thought signature.", "/repair replaces"),
    ],
)
def test_the_advice_on_a_refusal_names_flags_and_commands(gemini, refusal, advice):
    gemini.script("Yes.", Fail(400, refusal))
    message = run("chat", input="Hi\nMore\n").stderr
    assert advice in message and not re.search(PYTHON, message)
