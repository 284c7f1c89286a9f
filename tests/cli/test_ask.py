import base64
import json
from pathlib import Path

import pytest

from command_line import run
from google_interactions_cost import price
from google_interactions_testing import Call, Cite, Fail, HangUp, Say

HOSTILE = "a\x1b]0;title\x07b\x1b[2Jc\x9b31md\re\x08\u202e"
SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 5}},
    "required": ["name"],
}


@pytest.fixture(autouse=True)
def folder(gemini, tmp_path, monkeypatch):
    gemini.default = "Yes."
    monkeypatch.chdir(tmp_path)
    Path("schema.json").write_text(json.dumps(SCHEMA))


def sent_content(gemini):
    return gemini.requests[-1].json["input"][0]["content"]


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
def test_standard_output_holds_the_answer_alone(gemini, dialect):
    cite = Cite("Größe", "https://example.com/a", "Example")
    gemini.script(Say("Die Größe [b]zählt[/b].", thoughts=["Hmm."], citations=[cite]))
    result = run("ask", "--dialect", dialect, "--usage", "Why", "so?")
    assert (result.exit_code, result.stdout) == (0, "Die Größe [b]zählt[/b].\n")
    assert result.stderr.startswith(
        'Hmm.\n\nSources:\n[1] Example https://example.com/a\n    "Größe"'
    )
    assert " out, $0.000" in result.stderr
    assert b"Why so?" in gemini.requests[0].body


def test_footnotes_go_into_the_answer_on_request(gemini):
    gemini.script(Say("Oslo is cold.", citations=[Cite("Oslo", "https://example.com", "Atlas")]))
    result = run("ask", "--search", "--footnotes", "Where?")
    assert result.stdout == "Oslo[1] is cold.\n\nSources:\n[1] Atlas https://example.com\n"


def test_every_option_reaches_the_request(gemini):
    options = (
        "-m gemini-3.8-flash -s Brief --seed 0 --temperature 0 --top-p 0.5 --stop A --stop B "
        "--thinking-level low --thinking-summaries auto --max-output-tokens 9 --service-tier flex "
        "--safety harassment=off --label team=a --search --tool url_context --tool google_search "
        '--tool-choice auto --timeout 30 --extra {"cache_control":"off"}'
    )
    gemini.strict = False
    assert run("ask", *options.split(), "Hi").exit_code == 0
    body = gemini.requests[0].json
    del body["input"]
    assert body == {
        "model": "gemini-3.8-flash",
        "store": False,
        "stream": True,
        "system_instruction": "Brief",
        "service_tier": "flex",
        "safety_settings": [{"type": "harassment", "threshold": "off"}],
        "labels": {"team": "a"},
        "tools": [{"type": "google_search"}, {"type": "url_context"}],
        "cache_control": "off",
        "generation_config": {
            "seed": 0,
            "temperature": 0,
            "top_p": 0.5,
            "stop_sequences": ["A", "B"],
            "thinking_level": "low",
            "thinking_summaries": "auto",
            "max_output_tokens": 9,
            "tool_choice": "auto",
        },
    }


def test_files_then_standard_input_then_the_prompt(gemini):
    Path("photo.png").write_bytes(b"PNG")
    Path("NOTES").write_bytes("café".encode("cp1252"))
    files = ["photo.png", "NOTES;type=text/plain; charset=cp1252", "https://example.com/a.pdf"]
    run("ask", *(f"--attach={each}" for each in files), "Sum up", input="\ufeffpiped é".encode())
    assert sent_content(gemini) == [
        {"type": "image", "mime_type": "image/png", "data": base64.b64encode(b"PNG").decode()},
        {"type": "text", "text": "café"},
        {"type": "document", "mime_type": "application/pdf", "uri": "https://example.com/a.pdf"},
        {"type": "text", "text": "piped é\n\nSum up"},
    ]


def test_options_are_laid_over_a_binding(gemini, monkeypatch):
    Path("models.yaml").write_text(
        "fast:\n  model: gemini-3.8-flash\n  api_key_env: OTHER_KEY\n"
        "  options: {seed: 1, top_p: 0.5, tools: [url_context], labels: {a: b}}\n"
    )
    monkeypatch.setenv("OTHER_KEY", "other-key")
    gemini.script('{"name": "Ada"}')
    options = "--bindings models.yaml --seed 2 --search --label c=d"
    assert run("ask", *options.split(), "--schema", "schema.json", "Hi").stderr == ""
    [request] = gemini.requests
    assert request.headers["x-goog-api-key"] == "other-key"
    assert request.json["generation_config"] == {"seed": 2, "top_p": 0.5}
    assert [tool["type"] for tool in request.json["tools"]] == ["url_context", "google_search"]
    assert request.json["labels"] == {"a": "b", "c": "d"}
    assert "one of: fast" in run("ask", "--bindings", "models.yaml", "-m", "fats", "Hi").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_answer_that_fits_the_schema_is_written(gemini, encoding):
    Path("schema.json").write_text(json.dumps(SCHEMA), encoding)
    gemini.script('{"name":\r\n"A\x9b"}')
    result = run("ask", "--schema", "schema.json", "Who?")
    assert json.loads(result.stdout) == {"name": "A\x9b"}
    assert gemini.requests[0].json["response_format"]["schema"] == SCHEMA


@pytest.mark.parametrize("mode", [[], ["--json"]])
@pytest.mark.parametrize(
    ("say", "status", "cause"),
    [
        (Say('{"name": "Augusta"}'), 1, "at $.name"),
        (Say('{"name": "Augusta', status="incomplete"), 3, "cut short"),
        (Say('{"name": "Augusta', then=Fail(400, "Stopped")), 1, "Stopped"),
    ],
)
def test_an_answer_that_does_not_fit_goes_to_standard_error(gemini, mode, say, status, cause):
    gemini.script(say)
    result = run("ask", "--schema", "schema.json", *mode, "Who?")
    assert (result.exit_code, result.stdout) == (status, "")
    assert say.text in result.stderr
    assert cause in result.stderr


def test_json_holds_the_exact_text_and_the_rest_of_the_reply(gemini, client):
    usage = {"total_input_tokens": 1000, "total_output_tokens": 100}
    gemini.script(Say(HOSTILE, citations=[Cite("b", "https://example.com", "T")], usage=usage))
    result = run("ask", "--json", "-m", "gemini-4-neon", "Hi")
    assert result.stdout.rstrip("\n").isprintable()
    data = json.loads(result.stdout)
    assert (data["text"], data["status"], data["parsed"]) == (HOSTILE, "completed", None)
    assert data["citations"] == [
        {"url": "https://example.com", "title": "T", "start": 11, "end": 12}
    ]
    assert data["usage"]["total_tokens"] == 1100
    gemini.script(Say(usage=usage))
    assert data["cost"] == float(price(client.model("gemini-4-neon").generate("Hi")))
    assert json.loads(run("ask", "--json", "-m", "unheard-of", "Hi").stdout)["cost"] is None


def test_a_generated_file_is_saved(gemini):
    image = {"type": "image", "mime_type": "image/png", "data": base64.b64encode(b"PNG").decode()}
    gemini.script(Say(steps=[{"type": "model_output", "content": [image]}]))
    result = run("ask", "Draw")
    [saved] = Path().glob("gemini-*.png")
    assert saved.read_bytes() == b"PNG"
    assert saved.name in result.stderr


@pytest.mark.parametrize("mode", [[], ["--footnotes"]])
def test_nothing_from_the_service_can_control_the_terminal(gemini, mode):
    cite = Cite(HOSTILE, f"https://example.com/{HOSTILE}", f"{HOSTILE}\n[2] forged")
    gemini.script(Say(list(HOSTILE), thoughts=[HOSTILE], citations=[cite]), Fail(400, HOSTILE))
    for _ in range(2):
        output = run("ask", *mode, "Hi").output_bytes.decode()
        assert r"a\u001b]0;title\u0007b" in output
        assert output.replace("\n", "").isprintable()
        assert "\n[2]" not in output


@pytest.mark.parametrize(
    ("action", "status", "written", "cause"),
    [
        (Say("Half", status="incomplete"), 3, "Half\n", "cut short"),
        (Say("Half", then=HangUp()), 1, "Half\n", "Error: "),
        (Say("Half", then=Fail(500, "Overloaded")), 1, "Half\n", "Overloaded"),
        (Fail(401, "Bad key"), 1, "", "Bad key"),
        (Call("surprise"), 1, "", "called a function"),
    ],
)
def test_a_failed_or_truncated_answer_has_its_status(gemini, action, status, written, cause):
    gemini.script(action)
    result = run("ask", "Hi")
    assert (result.exit_code, result.stdout) == (status, written)
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "piped", "cause"),
    [
        ("", b" \n", "Give a prompt"),
        ("Hi", b"caf\xe9", "not UTF-8"),
        ("-a absent.png Hi", b"", "absent.png"),
        ("-a NOTES Hi", b"", "'NOTES;type=MIME'"),
        ("-a latin.txt Hi", b"", "'latin.txt;type=text/plain; charset=cp1252'"),
        ("--schema latin.txt Hi", b"", "--schema"),
        ("--schema schema.json --footnotes Hi", b"", "--footnotes"),
        ("--bindings schema.json Hi", b"", "Binding 'type'"),
        ("--extra [] Hi", b"", "JSON object"),
        ('--extra {"store":true} Hi', b"", "store"),
        ("--label team Hi", b"", "no '='"),
        ("--top-p 2 Hi", b"", "--top-p must be"),
        ("--thinking-level hi Hi", b"", "--thinking-level 'hi'"),
        ("--thinking-level hi Hi", b"", "--bindings file"),
        ("--tool-choice required Hi", b"", "--tool-choice 'required'"),
        ("--dialect klingon Hi", b"", "google_genai"),
        ("--tool serach Hi", b"", "google_search"),
        ("--max-retries -1 Hi", b"", "--max-retries must be"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(gemini, arguments, piped, cause):
    Path("NOTES").write_bytes(b"\0\1")
    Path("latin.txt").write_bytes(b"caf\xe9")
    result = run("ask", *arguments.split(), input=piped)
    assert (result.exit_code, result.stdout, gemini.requests) == (2, "", [])
    assert cause in result.stderr


def test_without_a_key_the_variable_is_named(monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")
    message = run("ask", "Hi").stderr
    assert "GOOGLE_API_KEY" in message and "api_key=" not in message


def test_a_name_in_the_users_own_text_is_not_turned_into_a_flag(gemini):
    assert "'top_p=.png'" in run("ask", "-a", "top_p=.png", "Hi").stderr
    gemini.script(Fail(400, "max_output_tokens is too large"))
    assert "max_output_tokens is" in run("ask", "Hi").stderr
