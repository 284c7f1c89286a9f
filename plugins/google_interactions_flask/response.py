"""Converts Flask's requests and responses to and from those of the `web` plugin."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from urllib.parse import quote

import flask
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from google_interactions_web import EventStream, VisitorError, WebRequest, WebResponse

from .contexts import same_contexts


def current_request() -> WebRequest:
    request = flask.request

    @_reading_body()
    def read_form() -> tuple[dict[str, list[str]], list[Any]]:
        # A file input that was left empty still sends a part, which is false.
        return dict(request.form.lists()), list(filter(None, request.files.getlist("files")))

    @_reading_body()
    def read_body() -> bytes:
        body = request.get_data()
        if request.content_length is None and len(body) == request.max_content_length:
            raise RequestEntityTooLarge  # Werkzeug cuts such a body at the limit.
        return body

    def limit_body(most: int) -> None:
        request.max_content_length = min(most, request.max_content_length or most)

    return WebRequest(
        method=request.method,
        path=quote(request.root_path + request.path),
        query=request.args,
        headers={name.lower(): value for name, value in request.headers.items()},
        read_body=read_body,
        read_form=read_form,
        limit_body=limit_body,
    )


def to_flask(answer: WebResponse) -> flask.Response:
    body = answer.body
    content = body if isinstance(body, bytes) else _read(body, same_contexts())
    response = flask.current_app.response_class(content, answer.status, dict(answer.headers))
    if not isinstance(body, bytes):
        body.skip_to(flask.request.headers.get("Last-Event-ID"))
        response.call_on_close(body.close)  # A generator that never started cleans nothing up.
    return response


def _read(events: EventStream, contexts: AbstractContextManager[None]) -> Iterator[bytes]:
    with contexts:
        yield from events


@contextmanager
def _reading_body() -> Iterator[None]:
    try:
        yield
    except RequestEntityTooLarge:
        raise VisitorError("too_long", "The request is too large.") from None
    except BadRequest:
        raise VisitorError("bad_request", "The request cannot be read.") from None
