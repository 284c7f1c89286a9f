from contextlib import ExitStack
from types import ModuleType
from urllib.parse import urlsplit

import django
import flask
import pytest
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.test import override_settings
from django.urls import path

import google_interactions_django
import google_interactions_flask
from web_servers import Visitor, asgi_server, wsgi_server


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
        yield lambda view, at="": urls.urlpatterns.append(path(at, view))


@pytest.fixture(params=["flask", "django-wsgi", "django-asgi"])
def site(request, route):
    """Call it with a chat and the options of `chat_response`, to get a visitor of that chat."""

    def start(chat, **options):
        if request.param == "flask":
            app = flask.Flask(__name__)

            @app.route("/chat/<action>", methods=["GET", "POST"])
            def flask_view(action):
                return google_interactions_flask.chat_response(chat, action, **options)

            return Visitor(stack.enter_context(wsgi_server(app)) + "chat/")

        def view(request, action):
            return google_interactions_django.chat_response(request, chat, action, **options)

        route(view, "chat/<action>")
        if request.param == "django-asgi":
            return Visitor(stack.enter_context(asgi_server(get_asgi_application())) + "chat/")
        return Visitor(stack.enter_context(wsgi_server(get_wsgi_application())) + "chat/")

    with ExitStack() as stack:
        yield start
