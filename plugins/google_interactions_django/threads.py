"""Gives a stream's other threads the request's connections, language and time zone."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from django.apps import apps
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone, translation

from .connections import release_connections

_this_thread = threading.local()


def helper_context() -> AbstractContextManager[None]:
    """Release the request's connections, and return a manager that lends them to another thread.

    That thread asks the model and runs the plugins' hooks, while the request's thread only waits.
    A transaction that is open, such as a test's, stays open, and the hooks work inside it.
    """
    release_connections()
    return _like_this_thread(connections.all(initialized_only=True))


def background_context() -> AbstractContextManager[None] | None:
    """Return a manager for a thread that outlives the request, and has its own connections."""
    return _like_this_thread([]) if apps.ready else None


def release_before_waiting() -> None:
    """Close what an `approve` function or a plugin opened, before the model is asked."""
    if getattr(_this_thread, "serves_response", False):
        release_connections()


def _like_this_thread(lent: Sequence[BaseDatabaseWrapper]) -> AbstractContextManager[None]:
    language, zone = translation.get_language(), timezone.get_current_timezone()

    @contextmanager
    def manager() -> Iterator[None]:
        with translation.override(language), timezone.override(zone), ExitStack() as stack:
            for connection in lent:
                connection.inc_thread_sharing()
                stack.callback(connection.dec_thread_sharing)
                connections[connection.alias] = connection
            stack.callback(release_connections)
            stack.callback(setattr, _this_thread, "serves_response", False)
            _this_thread.serves_response = True
            yield

    return manager()
