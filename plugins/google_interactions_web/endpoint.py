"""Answers a chat page's requests, for any framework."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Unpack, cast

from google_interactions import Chat, RequestError, Stream

from .errors import ErrorMap, VisitorError, check_error_map, report
from .events import EventStream, StreamOptions, make_protocol
from .files import file_response, files_of
from .http import WebRequest, WebResponse, json_response
from .presenter import find_turn, visible_turns
from .submission import Limits, bad_request, is_json

_METHODS = {"history": "GET", "send": "POST", "stream": "GET", "stop": "POST", "file": "GET"}
_CHECKED_HEADERS = frozenset({"authorization", "x-csrftoken", "x-requested-with"})


class ChatOptions(StreamOptions, total=False):
    """The options of a stream, and those of the other actions."""

    launch: Callable[[str], object] | None
    """As for `Chat.start`: gets the chat's id, and queues a task that calls `resume()`."""
    last: int | None
    """How many turns `history` gives. The default is all."""
    max_characters: int
    """The longest message. The default is 100,000."""
    max_files: int
    """The most files in one message. The default is 10."""
    max_file_bytes: int
    """The most bytes in the files of one message. The default is 20,000,000."""


def answer_request(
    request: WebRequest, chat: Chat[Any], action: str, **options: Unpack[ChatOptions]
) -> WebResponse:
    """Do one action on a chat. The caller has checked that the visitor may use the chat.

    Args:
        request: The browser's request.
        chat: The visitor's conversation.
        action: `history`, `send`, `stream`, `stop` or `file`. It may come from the URL.
        options: See `ChatOptions`.

    Returns:
        The response. A failure becomes JSON with a `code` and a `message`.

    Raises:
        RequestError: An option is bad.
    """
    endpoint = _Endpoint(request, chat, action, dict(options))
    if action not in _METHODS:
        return answer_error(VisitorError("not_found", "There is no such action."))
    if request.method != (method := _METHODS[action]):
        error = VisitorError("wrong_method", f"This action takes {method}.")
        return json_response(error.as_dict(), error.status, Allow=method)
    if method == "POST" and _may_be_forged(request):
        return answer_error(VisitorError("forbidden", "The request came from another site."))
    try:
        response: WebResponse = getattr(endpoint, action)()
    except Exception as error:
        return answer_error(error, options.get("errors"))
    return response


def answer_stream(stream: Stream[Any] | None, **options: Unpack[StreamOptions]) -> WebResponse:
    """Return a response with a stream's events.

    Args:
        stream: Any stream. None, which `Chat.follow` gives if no turn is running, becomes a 204.
        options: See `StreamOptions`.

    Raises:
        RequestError: An argument is wrong.
    """
    if stream is None:
        # This checks the options, so that a bad one shows even when no turn is running.
        make_protocol(options, None)
        return _nothing_running()
    events = EventStream(stream, **options)
    return WebResponse(headers=events.headers, body=events)


def answer_error(error: Exception, errors: ErrorMap | None = None) -> WebResponse:
    """Log an error, and return its code and a message that is safe to show, as JSON.

    Args:
        error: The exception to report.
        errors: Your own code and message for each class of exception.

    Raises:
        RequestError: `errors` has the wrong form.
    """
    check_error_map(errors or {})
    shown = report(error, errors or {})
    return json_response(shown.as_dict(), shown.status)


class _Endpoint:
    """Answers one request. Each action is a method."""

    def __init__(
        self, request: WebRequest, chat: Chat[Any], action: str, options: dict[str, Any]
    ) -> None:
        self._request, self._chat = request, chat
        self._launch, self._last = options.pop("launch", None), options.pop("last", None)
        limits = {each.name: options.pop(each.name, each.default) for each in fields(Limits)}
        if not all(type(limit) is int and limit >= 0 for limit in limits.values()):
            raise RequestError(f"Each of {', '.join(limits)} must be a whole number")
        self._limits = Limits(**limits)
        before, found, after = request.path.rpartition(f"/{action}")
        if found and after in ("", "/"):
            options.setdefault("file_url", f"{before}/file{after}")
        self._options = cast(StreamOptions, options)
        self._protocol = make_protocol(self._options, chat)

    def history(self) -> WebResponse:
        return json_response(self._protocol.history(visible_turns(self._chat, self._last)))

    def send(self) -> WebResponse:
        self._limits.check_request(self._request)
        try:
            submission = self._protocol.read(self._request, self._chat, self._limits)
        except RequestError as error:  # It is about the visitor's own text or file.
            raise bad_request(f"The message cannot be read. {error}") from None
        browser_tools = self._protocol.presenter.browser_tools
        return self._events(submission.start(self._chat, browser_tools, self._launch))

    def stream(self) -> WebResponse:
        can_skip = self._protocol.can_skip and not self._options.get("partial")
        after = self._request.headers.get("last-event-id") if can_skip else None
        try:
            stream = self._chat.follow(after or self._request.query.get("turn") or None)
        except RequestError:
            raise bad_request(
                "Last-Event-ID is not an event's id, or turn is not a turn's."
            ) from None
        return _nothing_running() if stream is None else self._events(stream)

    def stop(self) -> WebResponse:
        return json_response({"stopped": self._chat.stop()})

    def file(self) -> WebResponse:
        query = self._request.query
        turn = find_turn(self._chat, query.get("turn", ""))
        files = {str(index): media for index, media in enumerate(files_of(turn) if turn else [])}
        media = files.get(query.get("index", ""))
        if media is None or media.uri is not None:
            raise VisitorError("not_found", "There is no such file.")
        return file_response(media, self._request.headers.get("range", ""))

    def _events(self, stream: Stream[Any]) -> WebResponse:
        events = EventStream(stream, chat=self._chat, **self._options)
        return WebResponse(headers=events.headers, body=events)


def _may_be_forged(request: WebRequest) -> bool:
    """Whether another site's page sent this, without the CORS check that JSON or a header needs."""
    is_checked = is_json(request) or not _CHECKED_HEADERS.isdisjoint(request.headers)
    return request.headers.get("sec-fetch-site") == "cross-site" and not is_checked


def _nothing_running() -> WebResponse:
    return WebResponse(status=204, headers={"Cache-Control": "no-store"})
