"""What the `web` plugin needs from Django's request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, UnreadablePostError
from django.http.multipartparser import MultiPartParserError

from google_interactions_web import VisitorError, WebRequest

last_event_id: ContextVar[str | None] = ContextVar("last_event_id", default=None)
"""The current request's header. Django has no current request for `stream_response` to ask."""


def note_last_event_id(
    environ: Mapping[str, Any] | None = None, scope: Mapping[str, Any] | None = None, **_: object
) -> None:
    """Receive `request_started`, which has an `environ` under WSGI and a `scope` under ASGI."""
    if scope:
        last_event_id.set(dict(scope["headers"]).get(b"last-event-id", b"").decode("latin-1"))
    else:
        last_event_id.set((environ or {}).get("HTTP_LAST_EVENT_ID"))


def from_django(request: HttpRequest) -> WebRequest:
    @_reading_body()
    def read_form() -> tuple[dict[str, list[str]], list[Any]]:
        return dict(request.POST.lists()), request.FILES.getlist("files")

    return WebRequest(
        method=request.method or "",
        path=quote(request.path),
        query=request.GET.dict(),  # type: ignore[arg-type]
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
