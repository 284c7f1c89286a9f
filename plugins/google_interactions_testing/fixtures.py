"""The pytest plugin. It changes nothing in a test that does not ask for `gemini`."""

from collections.abc import Iterator

import pytest

from .emulator import Emulator


@pytest.fixture
def gemini(monkeypatch: pytest.MonkeyPatch) -> Iterator[Emulator]:
    """An emulator, which every `Client()` talks to during the test, whenever it was built."""
    with Emulator() as emulator:
        for name, value in emulator.environment.items():
            monkeypatch.setenv(name, value)
        yield emulator
