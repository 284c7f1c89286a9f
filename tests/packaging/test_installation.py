"""The package as users get it: installed into a clean environment, and run from elsewhere."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("installation")]


def run(*command, cwd=None, check=True):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(folder, *requirements):
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *requirements)
    return python


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the files that the distribution is built from."""
    copy = tmp_path_factory.mktemp("source")
    for name in ("google_interactions", "plugins"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "setup.cfg", "README.rst"):
        shutil.copy(ROOT / name, copy)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Source"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    run(sys.executable, "-m", "build", cwd=source)  # The wheel is built from the sdist.
    run(sys.executable, "-m", "twine", "check", "--strict", *(source / "dist").iterdir())
    [wheel] = (source / "dist").glob("*.whl")
    return wheel


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_plain_install_holds_the_conversation(source, wheel, tmp_path, origin):
    python = install(tmp_path / "venv", wheel if origin == "wheel" else f"git+{source.as_uri()}")
    shown = run(python, shutil.copy(ROOT / "examples" / "demo.py", tmp_path), cwd=tmp_path)
    assert "emulator" in shown and "Nairobi is warmer" in shown
    missing = run(python.with_name("google-interactions"), "--help", check=False)
    assert "google-interactions[cli]" in missing and "Traceback" not in missing


def test_an_outside_plugin(wheel, tmp_path):
    plugin = shutil.copytree(ROOT / "examples" / "plugin", tmp_path / "plugin")
    python = install(tmp_path / "venv", f"{wheel}[testing]", plugin)
    tests = [shutil.copy(file, tmp_path) for file in plugin.glob("test_*.py")]
    assert " passed" in run(python, "-m", "pytest", *tests)

    [module] = (tmp_path / "venv").rglob("cardguard/__init__.py")
    module.write_text("import a_library_that_is_gone")
    program = "from google_interactions import Client; Client('key', block={})"
    assert "Plugin 'cardguard' failed to load" in run(python, "-c", program.format([]), check=False)
    run(python, "-c", program.format(["cardguard"]))


def test_users_see_precise_types(wheel, tmp_path):
    python = install(tmp_path / "venv", wheel)
    program = shutil.copy(Path(__file__).with_name("typed_program.py"), tmp_path)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python]
    assert "Success" in run(*mypy, program, cwd=tmp_path)
