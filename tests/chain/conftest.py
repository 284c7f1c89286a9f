import pytest

from google_interactions import Client, hookimpl
from modes import DIALECTS, MODES, Caller


class Meter(list):
    """The charge of each attempt."""

    @hookimpl
    def exchange_finished(self, charge):
        self.append(charge)

    __hash__, __eq__ = object.__hash__, object.__eq__


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(params=MODES)
def call(request):
    return Caller(request.param)


@pytest.fixture
def charges():
    return Meter()


@pytest.fixture
def model_with(gemini, dialect, charges):
    def model_with(*plugins, name="gemini-3.6-flash", **settings):
        settings = {"max_retries": 0, "timeout": 60} | settings
        return Client(plugins=[*plugins, charges], **settings).model(name, dialect=dialect)

    return model_with
