import re
import textwrap
from pathlib import Path

from google_interactions_testing import Call

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.rst").read_text("utf-8")


def test_the_sample_runs(gemini, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gemini.script("Scattering.", Call("weather", {"city": "Oslo"}), "Yes, you do.")
    [sample] = re.findall(r"code-block:: python\n((?:\n|   .*\n)+)", README)
    exec(textwrap.dedent(sample), {})
    assert capsys.readouterr().out == "Scattering.\nYes, you do."


def test_the_links_lead_somewhere():
    paths = re.findall(r"<([\w/.-]+)>`_", README)
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []
