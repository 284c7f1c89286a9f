"""Flask's contexts, for tools that run after the view has returned."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import flask
from flask.globals import app_ctx, request_ctx


def same_contexts() -> AbstractContextManager[None]:
    """Return a manager that pushes the current contexts again, as `stream_with_context` does."""
    proxies: list[Any] = [app_ctx, request_ctx] if flask.has_request_context() else [app_ctx]
    return _pushed([proxy._get_current_object() for proxy in proxies])


def copied_contexts() -> AbstractContextManager[None] | None:
    """Return a manager that pushes copies, for a turn that runs while the request ends."""
    if not flask.has_app_context():
        return None
    app_context = flask.current_app.app_context()
    # What can be closed, such as a database connection, is left to the request's own teardown.
    kept = {name: value for name, value in vars(flask.g).items() if not hasattr(value, "close")}
    vars(app_context.g).update(kept)
    requests = [request_ctx.copy()] if flask.has_request_context() else []
    return _pushed([app_context, *requests])


@contextmanager
def _pushed(contexts: list[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context)
        yield
