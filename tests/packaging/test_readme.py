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


def test_every_page_of_the_manual_is_linked():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.rst")}
    # The page of hooks is generated, so the README links to its source.
    assert pages - set(re.findall(r"<([\w/.-]+)>`_", README)) == {
        "docs/index.rst",
        "docs/hooks.rst",
    }


def test_every_package_is_in_the_table_of_packages():
    rows = re.findall(r'^   ("[^"]+"|`\w+`),', (ROOT / "docs/packages.rst").read_text(), re.M)
    listed = [name for row in rows for name in re.findall(r"\w+", row)]
    packages = [path.parent.name for path in ROOT.glob("plugins/*/__init__.py")]
    assert sorted(f"google_interactions_{name}" for name in listed) == sorted(packages)
