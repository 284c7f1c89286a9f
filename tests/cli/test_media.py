import json
import wave
from pathlib import Path

import pytest

from command_line import run
from google_interactions_testing import Say

IMAGE = {"type": "image", "mime_type": "image/png", "data": "UE5H"}
SOUND = {"type": "audio", "mime_type": "audio/l16", "sample_rate": 16000, "data": "AAE="}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def made(*blocks):
    return Say(steps=[{"type": "model_output", "content": list(blocks)}])


def test_speech_is_saved_as_a_wav_file(gemini):
    gemini.script(made(SOUND))
    result = run("ask", "-m", "gemini-3.8-flash-tts", "--voice", "Kore", "-o", "a.wav", "Hi")
    assert (result.exit_code, result.stdout) == (0, "")
    assert gemini.requests[0].json["generation_config"] == {"speech_config": [{"voice": "Kore"}]}
    with wave.open("a.wav") as sound:
        assert (sound.getframerate(), sound.readframes(9)) == (16000, b"\0\1")


def test_further_files_go_beside_the_first(gemini):
    Path("out").mkdir()
    gemini.script(made(IMAGE, IMAGE))
    options = "-m painter --modality text --modality image --aspect-ratio 1:1 --json -o out/a.png"
    first, second = map(Path, json.loads(run("ask", *options.split(), "Draw").stdout)["files"])
    assert (first, second.parent) == (Path("out/a.png"), Path("out"))
    assert first.read_bytes() == second.read_bytes() == b"PNG" and first != second
    assert gemini.requests[0].json["response_format"][1] == {"type": "image", "aspect_ratio": "1:1"}


def test_without_a_generated_file_the_old_one_stays(gemini):
    Path("a.png").write_text("old")
    gemini.script("I cannot draw.")
    result = run("ask", "-o", "a.png", "Draw")
    assert (result.exit_code, result.stdout) == (1, "I cannot draw.\n")
    assert "no file" in result.stderr and Path("a.png").read_text() == "old"


def test_a_missing_folder_is_noticed_before_the_request(gemini):
    assert run("ask", "-o", "absent/a.png", "Draw").exit_code == 2
    assert not gemini.requests


def test_a_data_url_can_be_attached(gemini):
    gemini.script("Nice.")
    run("ask", "-a", "data:image/png;base64,UE5H", "Look")
    assert gemini.requests[0].json["input"][0]["content"][0] == IMAGE


def test_the_keys_own_models_are_listed_with_their_limits(gemini):
    gemini.models = [gemini.models[0], {"name": "models/new"}]
    assert run("models", "--remote").stdout == (
        "gemini-3.6-flash\t1048576\t65536\tgenerateContent countTokens\nnew\tunknown\tunknown\t\n"
    )
