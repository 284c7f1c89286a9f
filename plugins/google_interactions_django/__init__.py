"""Django: models from settings, streams as responses, and the store `storage="django:"`.

It builds on the `web` and `sql` packages. Every `Client()` imports this file, so Django is
imported only inside the functions.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from google_interactions import Model, Store, StoreError, Stream, hookimpl, import_extra

if TYPE_CHECKING:
    from collections.abc import Collection
    from contextlib import AbstractContextManager

    from django.http import StreamingHttpResponse

    from google_interactions_web import Private

__all__ = ["get_model", "stream_response"]


def get_model(name: str = "default") -> Model:
    """Return a model of the `GOOGLE_INTERACTIONS` setting."""
    import_extra("django", "django")
    from .conf import configured_model

    return configured_model(name)


def stream_response(
    stream: Stream[Any], *, reveal: Collection[Private] = ()
) -> StreamingHttpResponse:
    """Return a stream as server-sent events, from a sync or an async view, under WSGI or ASGI."""
    import_extra("django", "django")
    from .response import EventStreamResponse

    return EventStreamResponse(stream, reveal)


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
