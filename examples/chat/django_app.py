"""The chat as a one-file Django project, with its conversations in the project's database."""

import secrets

import assistant
from django.conf import settings
from django.contrib.staticfiles.handlers import ASGIStaticFilesHandler, StaticFilesHandler
from django.core.asgi import get_asgi_application
from django.core.exceptions import PermissionDenied
from django.core.management import execute_from_command_line
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST

from google_interactions import Chat, InteractionsError
from google_interactions_django import chat_response, error_response, get_model

STORAGE = "django:"

settings.configure(
    SECRET_KEY=assistant.SECRET_KEY,
    ALLOWED_HOSTS=[assistant.HOST] if assistant.HOST else ["localhost", "127.0.0.1"],
    ROOT_URLCONF=__name__,
    WSGI_APPLICATION=f"{__name__}.wsgi",
    INSTALLED_APPS=["google_interactions_django"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
        f"{__name__}.ErrorsAsJson",
    ],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    SESSION_COOKIE_AGE=int(assistant.COOKIE_LIFETIME.total_seconds()),
    SESSION_COOKIE_SECURE=bool(assistant.HOST),
    CSRF_COOKIE_SECURE=bool(assistant.HOST),
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": assistant.DATA / "django-chat.db",
            "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL", "timeout": 30},
        }
    },
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "DIRS": [assistant.HERE / "templates"],
        }
    ],
    STATIC_URL="/static/",
    STATICFILES_DIRS=[assistant.HERE / "static"],
    # Without DEBUG, Django would write the reason for a 500 nowhere.
    LOGGING={
        "version": 1,
        "disable_existing_loggers": False,
        "handlers": {"console": {"class": "logging.StreamHandler"}},
        "root": {"handlers": ["console"], "level": "WARNING"},
    },
    GOOGLE_INTERACTIONS=assistant.GOOGLE_INTERACTIONS,
)


class ErrorsAsJson(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return error_response(error) if isinstance(error, InteractionsError) else None


def visitor(request: HttpRequest) -> str:
    """With sign-in, return the user's id here."""
    if "visitor" not in request.session:
        raise PermissionDenied
    return request.session["visitor"]


def open_chat(request: HttpRequest, id: str) -> Chat:
    return assistant.open_chat(get_model(), STORAGE, visitor(request), id)


@never_cache
@ensure_csrf_cookie
def page(request: HttpRequest) -> HttpResponse:
    request.session.setdefault("visitor", secrets.token_hex(16))
    request.session.modified = True  # Each visit renews the cookie.
    return render(request, "chat.html", assistant.LIMITS)


@never_cache
def chats(request: HttpRequest) -> HttpResponse:
    after = request.GET.get("after")
    return JsonResponse(assistant.list_chats(get_model(), STORAGE, visitor(request), after))


@require_POST
def rename(request: HttpRequest, id: str) -> HttpResponse:
    open_chat(request, id).update(title=request.POST.get("title", ""))
    return HttpResponse(status=204)


@require_POST
def delete(request: HttpRequest, id: str) -> HttpResponse:
    open_chat(request, id).delete()
    return HttpResponse(status=204)


def chat(request: HttpRequest, id: str, action: str) -> HttpResponseBase:
    """The actions are history, send, stream, stop and file."""
    opened = open_chat(request, id)
    return chat_response(request, opened, action, reveal=["arguments"], **assistant.LIMITS)


urlpatterns = [
    path("", page),
    path("chats", chats),
    path("chats/<id>/rename", rename),
    path("chats/<id>/delete", delete),
    path("chats/<id>/<action>", chat),
]
wsgi = StaticFilesHandler(get_wsgi_application())
asgi = ASGIStaticFilesHandler(get_asgi_application())

if __name__ == "__main__":
    execute_from_command_line()
