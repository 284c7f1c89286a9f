"""Flask: models from `app.config`, and streams and chats as responses.

It builds on the `web` plugin. Every `Client()` imports this file, so Flask and that plugin are
imported only inside the functions.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Unpack

from google_interactions import Model, Stream, hookimpl, import_extra

if TYPE_CHECKING:
    from collections.abc import Mapping
    from contextlib import AbstractContextManager
    from types import EllipsisType

    import flask

    from google_interactions import Chat
    from google_interactions_web import ChatOptions, StreamOptions

__all__ = ["chat_response", "error_response", "get_model", "init_app", "stream_response"]


def init_app(app: flask.Flask) -> None:
    """Check the `GOOGLE_INTERACTIONS` entry of the config of `app` now, and not on first use.

    Raises:
        RequestError: The setting is wrong or missing.
    """
    from .conf import check_setting

    check_setting(app)


def get_model(name: str = "default", *, api_key: str | EllipsisType = ...) -> Model:
    """Return a model of the current app's `GOOGLE_INTERACTIONS` setting.

    Args:
        name: The entry's name.
        api_key: A tenant's key, to use in the place of the site's. None is an error.

    Raises:
        RequestError: The setting, the name or the key is bad or missing. It is also logged.
    """
    import_extra("flask", "flask")
    from .conf import configured_model

    return configured_model(name, api_key)


def stream_response(stream: Stream[Any] | None, **options: Unpack[StreamOptions]) -> flask.Response:
    """Return a stream as server-sent events. Its tools can use `request`, `session` and `g`.

    Args:
        stream: Any stream. One from `Chat.follow` honours `Last-Event-ID`, and None gives a 204.
        options: See `google_interactions_web.StreamOptions`.

    Raises:
        RequestError: An argument is bad.
    """
    import_extra("flask", "flask")
    from google_interactions_web import answer_stream

    from .response import to_flask

    return to_flask(answer_stream(stream, **options))


def chat_response(chat: Chat[Any], action: str, **options: Unpack[ChatOptions]) -> flask.Response:
    """Answer the current request to a chat. The view must check the visitor and the CSRF token.

    Args:
        chat: The visitor's conversation.
        action: `history`, `send`, `stream`, `stop` or `file`. It may come from the URL.
        options: See `google_interactions_web.ChatOptions`.

    Returns:
        JSON, events or a file. A failure becomes JSON with a `code` and a `message`.

    Raises:
        RequestError: An option is bad.
    """
    import_extra("flask", "flask")
    from google_interactions_web import answer_request

    from .response import current_request, to_flask

    return to_flask(answer_request(current_request(), chat, action, **options))


def error_response(
    error: Exception, errors: Mapping[type[Exception], tuple[str, str]] | None = None
) -> flask.Response:
    """Log an error, and return its code and a message that is safe to show, as JSON.

    Args:
        error: The exception that the view caught.
        errors: Your own code and message for each class of exception.

    Raises:
        RequestError: `errors` has the wrong form.
    """
    import_extra("flask", "flask")
    from google_interactions_web import answer_error

    from .response import to_flask

    return to_flask(answer_error(error, errors))


@hookimpl
def around_background_turn() -> AbstractContextManager[None] | None:
    if "flask" not in sys.modules:
        return None
    from .contexts import copied_contexts

    return copied_contexts()
