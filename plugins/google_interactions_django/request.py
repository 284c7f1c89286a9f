"""What the `web` plugin needs from Django's request."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, UnreadablePostError
from django.http.multipartparser import MultiPartParserError

from google_interactions_web import VisitorError, WebRequest

# Django has no current request for `stream_response` to ask. But under both WSGI and ASGI, the
# thread that receives `request_started` is the one on which the response is later read.
_this_thread = threading.local()


def note_last_event_id(
    environ: Mapping[str, Any] | None = None, scope: Mapping[str, Any] | None = None, **_: object
) -> None:
    """Receive `request_started`, which has an `environ` under WSGI and a `scope` under ASGI."""
    if scope:
        header = dict(scope.get("headers", ())).get(b"last-event-id", b"").decode("latin-1")
    else:
        header = (environ or {}).get("HTTP_LAST_EVENT_ID")
    _this_thread.last_event_id = header


def last_event_id() -> str | None:
    return getattr(_this_thread, "last_event_id", None)


def from_django(request: HttpRequest) -> WebRequest:
    @_reading_body()
    def read_form() -> tuple[dict[str, list[str]], list[Any]]:
        return dict(request.POST.lists()), request.FILES.getlist("files")

    return WebRequest(
        method=request.method or "",
        path=quote(request.path),
        query=request.GET.dict(),
        headers={name.lower(): value for name, value in request.headers.items()},
        read_body=_reading_body()(lambda: request.body),
        read_form=read_form,
    )


@contextmanager
def _reading_body() -> Iterator[None]:
    try:
        yield
    except (RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent):
        raise VisitorError("too_long", "The request is too large.") from None
    except (MultiPartParserError, UnreadablePostError):
        raise VisitorError("bad_request", "The request cannot be read.") from None
