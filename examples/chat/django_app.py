"""The chat as a one-file Django project, with its conversations in the project's database."""

import assistant
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.exceptions import PermissionDenied
from django.core.management import execute_from_command_line
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import path, re_path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from google_interactions import Chat
from google_interactions_django import get_model, stream_response
from google_interactions_web import message_data

settings.configure(
    SECRET_KEY=assistant.SECRET_KEY,
    ALLOWED_HOSTS=["localhost", "127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["google_interactions_django"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": assistant.DATA / "django-chat.db",
        }
    },
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "DIRS": [assistant.HERE / "templates"],
        }
    ],
    GOOGLE_INTERACTIONS=assistant.GOOGLE_INTERACTIONS,
)


def visitors_chat(request: HttpRequest) -> Chat:
    # The id comes from the signed cookie alone, so a visitor cannot name another's.
    if "visitor" not in request.session:
        raise PermissionDenied
    return get_model().chat(storage="django:", id=request.session["visitor"], window=50)


@never_cache
def page(request: HttpRequest) -> HttpResponse:
    request.session.setdefault("visitor", assistant.new_token())
    return render(request, "chat.html", {"framework": "Django"})


@never_cache
def history(request: HttpRequest) -> HttpResponse:
    messages = visitors_chat(request).messages
    return JsonResponse({"messages": [message_data(each) for each in messages]})


@require_POST
def send(request: HttpRequest) -> HttpResponseBase:
    message = request.POST.get("message", "")
    if not assistant.is_acceptable(message):
        return HttpResponse(assistant.BAD_MESSAGE, status=400)
    return stream_response(visitors_chat(request).stream(message))


@require_POST
def clear(request: HttpRequest) -> HttpResponse:
    visitors_chat(request).delete()
    return HttpResponse(status=204)


def asset(request: HttpRequest, kind: str) -> HttpResponse:
    content = (assistant.HERE / "static" / f"chat.{kind}").read_bytes()
    return HttpResponse(content, "text/css" if kind == "css" else "text/javascript")


urlpatterns = [
    path("", page),
    path("history", history),
    path("send", send),
    path("clear", clear),
    re_path(r"^static/chat\.(css|js)$", asset),
]
wsgi = get_wsgi_application()
asgi = get_asgi_application()

if __name__ == "__main__":
    execute_from_command_line()
