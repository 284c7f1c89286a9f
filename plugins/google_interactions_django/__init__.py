"""Django: models from settings, streams and chats as responses, and the store `storage="django:"`.

It builds on the `web` and `sql` packages. Every `Client()` imports this file, so Django is
imported only inside the functions.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Unpack

from google_interactions import Model, Store, StoreError, Stream, hookimpl, import_extra

if TYPE_CHECKING:
    from collections.abc import Mapping
    from contextlib import AbstractContextManager
    from types import EllipsisType

    from django.http import HttpRequest, HttpResponseBase

    from google_interactions import Chat
    from google_interactions_web import ChatOptions, StreamOptions

__all__ = ["chat_response", "error_response", "get_model", "stream_response"]


def get_model(name: str = "default", *, api_key: str | EllipsisType = ...) -> Model:
    """Return a model of the `GOOGLE_INTERACTIONS` setting.

    Args:
        name: The entry's name.
        api_key: A tenant's key, to use in the place of the site's. None is an error.

    Raises:
        RequestError: The setting, the name or the key is bad or missing. It is also logged.
    """
    import_extra("django", "django")
    from .conf import configured_model

    return configured_model(name, api_key)


def stream_response(
    stream: Stream[Any] | None, **options: Unpack[StreamOptions]
) -> HttpResponseBase:
    """Return a stream as server-sent events, from a sync or an async view, under WSGI or ASGI.

    Args:
        stream: Any stream. One from `Chat.follow` honours `Last-Event-ID`, and None gives a 204.
        options: See `google_interactions_web.StreamOptions`.

    Raises:
        RequestError: An argument is bad.
    """
    import_extra("django", "django")
    from google_interactions_web import answer_stream

    from .response import to_django

    return to_django(answer_stream(stream, **options))


def chat_response(
    request: HttpRequest, chat: Chat[Any], action: str, **options: Unpack[ChatOptions]
) -> HttpResponseBase:
    """Answer a request to a chat, from a sync view that has checked the visitor.

    Args:
        request: The view's request.
        chat: The visitor's conversation.
        action: `history`, `send`, `stream`, `stop` or `file`. It may come from the URL.
        options: See `google_interactions_web.ChatOptions`.

    Returns:
        JSON, events or a file. A failure becomes JSON with a `code` and a `message`.

    Raises:
        RequestError: An option is bad.
    """
    from google_interactions_web import answer_request

    from .connections import release_connections
    from .request import from_django
    from .response import to_django

    # The store then borrows from its small pool, however many visitors arrive.
    release_connections()
    return to_django(answer_request(from_django(request), chat, action, **options))


def error_response(
    error: Exception, errors: Mapping[type[Exception], tuple[str, str]] | None = None
) -> HttpResponseBase:
    """Log an error, and return its code and a message that is safe to show, as JSON.

    Args:
        error: The exception that the view caught.
        errors: Your own code and message for each class of exception.

    Raises:
        RequestError: `errors` has the wrong form.
    """
    import_extra("django", "django")
    from google_interactions_web import answer_error

    from .response import to_django

    return to_django(answer_error(error, errors))


@hookimpl
def open_store(url: str) -> Store | None:
    if not url.startswith("django:"):
        return None
    import_extra("django", "django")
    from django.apps import apps

    if not (apps.apps_ready and apps.is_installed(__name__)):
        raise StoreError(f"This store needs {__name__!r} in INSTALLED_APPS, and django.setup()")
    from .store import DjangoStore

    return DjangoStore(url.removeprefix("django:"))


@hookimpl
def around_tool() -> AbstractContextManager[None] | None:
    if "django.db" not in sys.modules:
        return None
    from .connections import closing_new_connections

    return closing_new_connections()


@hookimpl
def around_background_turn() -> AbstractContextManager[None] | None:
    if "django.db" not in sys.modules:
        return None
    from .threads import background_context

    return background_context()


@hookimpl
def exchange_starting() -> None:
    if "django.db" in sys.modules:
        from .threads import release_before_waiting

        release_before_waiting()
