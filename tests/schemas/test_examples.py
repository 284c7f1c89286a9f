import json
import runpy
from pathlib import Path

from google_interactions_testing import Call, Say

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_typed_output(gemini, capsys):
    lentils = {"name": "lentils", "grams": 200}
    gemini.script(
        json.dumps({"title": "Dal", "difficulty": "easy", "minutes": 40, "ingredients": [lentils]})
    )
    runpy.run_path(str(EXAMPLES / "typed_output.py"))
    assert capsys.readouterr().out == "Dal (easy, 40 minutes)\n- 200 g lentils\n"


def test_tool_loop(gemini, capsys):
    calls = [Call("temperature", {"city": "Lima", "unit": "f"}), Call("temperature", {"city": "Å"})]
    gemini.script(Say(calls=calls), "Lima is warmer.")
    runpy.run_path(str(EXAMPLES / "tool_loop.py"))
    assert capsys.readouterr().out.splitlines() == [
        "-> temperature({'city': 'Lima', 'unit': 'f'})",
        "-> temperature({'city': 'Å'})",
        "<- 75.2",
        "<- There is no station in Å.",
        "Lima is warmer.",
    ]
