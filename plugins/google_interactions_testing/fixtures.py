"""The pytest plugin. It changes nothing in a test that asks for none of its fixtures."""

from collections.abc import Iterator

import pytest

from google_interactions_cache import Cache

from .emulator import Emulator


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--gemini-record",
        action="store_true",
        help="Let the gemini_cache fixture send and record the requests that it has no reply to.",
    )


@pytest.fixture
def gemini(monkeypatch: pytest.MonkeyPatch) -> Iterator[Emulator]:
    """An emulator, which every `Client()` talks to during the test, whenever it was built."""
    with Emulator() as emulator:
        for name, value in emulator.environment.items():
            monkeypatch.setenv(name, value)
        yield emulator


@pytest.fixture
def gemini_cache(request: pytest.FixtureRequest) -> Cache:
    """A `Cache` in `recordings/` beside the test's file. It is offline without --gemini-record."""
    directory = request.path.parent / "recordings" / request.path.stem
    return Cache(directory, offline=not request.config.getoption("gemini_record"), shared=True)
