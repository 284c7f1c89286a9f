"""The Django site that web.py measures. BENCHMARK_DATABASE is the port of its PostgreSQL."""

import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import path

from google_interactions_django import chat_response, get_model, stream_response

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["google_interactions_django"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": "127.0.0.1",
            "PORT": os.environ["BENCHMARK_DATABASE"],
            "NAME": "postgres",
            "USER": "postgres",
        }
    },
    GOOGLE_INTERACTIONS={"default": {"model": "gemini-3.6-flash"}},
)


def view(request, id, action):
    connection.cursor().execute("SELECT 1")  # As a login check would.
    chat = get_model().chat(storage="django:", id=id)
    if action == "plain":
        response = stream_response(chat.stream(request.POST["message"]))
    else:
        response = chat_response(request, chat, action)
    response["X-Worker"] = os.getpid()
    return response


urlpatterns = [path("<id>/<action>", view)]
application = get_wsgi_application()
