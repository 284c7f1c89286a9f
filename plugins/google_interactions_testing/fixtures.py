"""The pytest plugin. It changes nothing in a test that does not ask for `gemini`."""

import os
from collections.abc import Iterator

import pytest

from .emulator import Emulator


@pytest.fixture
def gemini(monkeypatch: pytest.MonkeyPatch) -> Iterator[Emulator]:
    """An emulator, which every `Client()` built during the test talks to."""
    with Emulator() as emulator:
        for name, value in emulator.environment.items():
            monkeypatch.setenv(name, value)
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        monkeypatch.setenv("no_proxy", ",".join(filter(None, [exempt, "127.0.0.1"])))
        yield emulator
