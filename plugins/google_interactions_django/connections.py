"""Closes database connections on threads that Django does not manage."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper


@contextmanager
def closing_new_connections() -> Iterator[None]:
    """Close the connections that the block opens, and leave the others alone.

    Django closes only a request's own. Async calls and parallel tools run on other threads, where
    a connection would stay open, or never return to its pool.
    """
    before = _open_connections()
    try:
        yield
    finally:
        for connection in _open_connections() - before:
            connection.close()


def release_connections() -> None:
    """Close this thread's connections, except in a transaction. They reopen when they are used."""
    for connection in _open_connections():
        if connection.autocommit and not connection.in_atomic_block:
            connection.close()


def _open_connections() -> set[BaseDatabaseWrapper]:
    known = connections.all(initialized_only=True) if settings.configured else []
    return {each for each in known if each.connection is not None}
