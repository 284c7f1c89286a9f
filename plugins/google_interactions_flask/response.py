"""Converts Flask's requests and responses to and from those of the `web` plugin."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import flask
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from google_interactions_web import VisitorError, WebRequest, WebResponse

from .contexts import same_contexts


def current_request() -> WebRequest:
    request = flask.request

    @_reading_body()
    def read_form() -> tuple[dict[str, list[str]], list[Any]]:
        # A file input that was left empty still sends a part, which is false.
        return dict(request.form.lists()), list(filter(None, request.files.getlist("files")))

    return WebRequest(
        method=request.method,
        path=quote(request.root_path + request.path),
        query=request.args,
        headers={name.lower(): value for name, value in request.headers.items()},
        read_body=_reading_body()(lambda: request.get_data()),
        read_form=read_form,
    )


def to_flask(answer: WebResponse) -> flask.Response:
    body = answer.body
    response = flask.current_app.response_class(
        body if isinstance(body, bytes) else iter(body), answer.status, dict(answer.headers)
    )
    if not isinstance(body, bytes):
        body.skip_to(flask.request.headers.get("Last-Event-ID"))
        contexts = same_contexts()
        body.reading_context = lambda: contexts
        response.call_on_close(body.close)  # A generator that never started cleans nothing up.
    return response


@contextmanager
def _reading_body() -> Iterator[None]:
    try:
        yield
    except RequestEntityTooLarge:
        raise VisitorError("too_long", "The request is too large.") from None
    except BadRequest:
        raise VisitorError("bad_request", "The request cannot be read.") from None
