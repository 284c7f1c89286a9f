from types import ModuleType
from urllib.parse import urlsplit

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.test import override_settings
from django.urls import path


@pytest.fixture(scope="session")
def django_project(tmp_path_factory):
    """Django is set up once in a process. The PostgreSQL aliases get their port when needed."""
    postgres = {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1"}
    postgres |= {"NAME": "postgres", "USER": "postgres"}
    sqlite = {"ENGINE": "django.db.backends.sqlite3"}
    folder = tmp_path_factory.mktemp("django")
    settings.configure(
        ALLOWED_HOSTS=["127.0.0.1", "testserver"],
        INSTALLED_APPS=["google_interactions_django"],
        DATABASES={
            "default": sqlite | {"NAME": folder / "default.db", "OPTIONS": {"timeout": 60}},
            "unmigrated": sqlite | {"NAME": folder / "unmigrated.db"},
            "postgres": dict(postgres),
            "repeatable_read": postgres | {"OPTIONS": {"isolation_level": 3}},
        },
        GOOGLE_INTERACTIONS={"default": {"model": "gemini-3.6-flash"}},
    )
    django.setup()


@pytest.fixture
def database(request, django_project):
    """The alias of a migrated database with no conversations."""
    alias = getattr(request, "param", "default")
    if alias != "default":
        for each in ("postgres", "repeatable_read"):
            port = urlsplit(request.getfixturevalue("postgres_url")).port
            connections.settings[each]["PORT"] = port
    call_command("migrate", database=alias, verbosity=0)
    connections.close_all()
    yield alias
    call_command("migrate", "google_interactions", "zero", database=alias, verbosity=0)
    connections.close_all()


@pytest.fixture
def route(django_project):
    """Call it with a view, to serve that at /."""
    urls = ModuleType("urls")
    urls.urlpatterns = []
    with override_settings(ROOT_URLCONF=urls):
        yield lambda view: urls.urlpatterns.append(path("", view))
