"""The rules of a turn hold on each store when its worker gets `kill -9`, or stalls and wakes."""

import subprocess
import sys
from pathlib import Path

import pytest

from google_interactions_testing import Call, Say


def pay_twice_and_answer(request):
    if b"function_result" in request.body:
        return "Done"
    return Say(calls=[Call("pay", {"order": 1}), Call("pay", {"order": 2})])


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "redis", "django"])
def test_a_worker_can_die_at_any_transition(gemini, request, tmp_path, kind):
    url = {
        "sqlite": lambda: f"sqlite:///{tmp_path}/chats.db",
        "postgres": lambda: f"sqlalchemy+{request.getfixturevalue('empty_postgres')}",
        "redis": lambda: request.getfixturevalue("empty_redis"),
        "django": lambda: "django:default",
    }[kind]()
    gemini.default = pay_twice_and_answer
    program = Path(__file__).with_name("killed_workers.py")
    run = subprocess.run([sys.executable, program, url, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-200:] + run.stderr
    assert run.stdout.count("after the payment") == 8  # Both payments, in each of four series.
    assert any(b"outcome is unknown" in each.body for each in gemini.requests)
