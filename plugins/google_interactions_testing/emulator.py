"""Answers each request from the script."""

import json
import os
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, Self, TypeVar

from .files import Files
from .generate_content import GenerateContentAPI
from .interactions import InteractionsAPI
from .interactions_rules import Refusal
from .model_routes import model_routes
from .models import default_models
from .routes import Handler, Route
from .script import Action, Call, Fail, HangUp, Raw, Received, Say, Step
from .server import Server
from .upload_sessions import UploadSessions

A = TypeVar("A")

_JSON = {"Content-Type": "application/json"}
_NO_CREDENTIAL = Fail(401, "The request has no credential.")


class _Api(Protocol):
    stream_end: bytes

    def serves(self, path: str) -> bool: ...
    def streams(self, request: Received) -> bool: ...
    def check(self, request: Received) -> None: ...
    def error(self, fail: Fail) -> dict[str, Any]: ...
    def error_event(self, fail: Fail) -> bytes: ...
    def document(self, say: Say, request: Received) -> dict[str, Any]: ...
    def events(self, say: Say, request: Received) -> Iterator[tuple[bytes, bool]]: ...


class Emulator:
    """A scripted HTTP server on loopback, which serves from the moment it is built.

    A request that gets neither a scripted action nor `default` is answered with a 400.

    Args:
        actions: The script. Each request takes the next action.
        default: The action to use when the script is empty.
        port: The port to listen on. With 0, a free one is chosen.
        strict: Whether to refuse what the service is known to refuse.

    Raises:
        TypeError: An item is not an action.
        OSError: The port is in use.
    """

    def __init__(
        self, *actions: Action, default: Action | None = None, port: int = 0, strict: bool = True
    ) -> None:
        self.default, self.strict = default, strict
        self.requests: deque[Received] | list[Received] = []
        """Every request, oldest first. A server that runs for long can set a bounded deque."""
        self._script = deque(map(_checked, actions))
        self._apis: list[_Api] = [InteractionsAPI(), GenerateContentAPI()]
        self.models = default_models()
        """The records that `GET models` lists. Any model can be called, listed or not."""
        self._routes = model_routes(lambda: self.models)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = Server(port, self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.files = Files(self.url)
        """The uploaded files, with controls for their expiry and processing."""
        self.files.add_routes(self.route)
        UploadSessions(self.url, self.files).add_routes(self.route)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that make `Client()` talk to this emulator."""
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        return {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_API_KEY": "emulator-key",
            "GOOGLE_INTERACTIONS_EMULATOR": self.url,  # Redirects the clients that exist already.
            "no_proxy": ",".join(filter(None, [exempt, "127.0.0.1"])),
        }

    @property
    def open_connections(self) -> int:
        """The number of connections that clients have open to this emulator."""
        return len(self._server.connections)

    def script(self, *actions: Action) -> Self:
        """Add `actions` to the script, one for each request to come, and return this emulator."""
        self._script.extend(map(_checked, actions))
        return self

    def route(
        self,
        method: str,
        pattern: str,
        handler: Handler,
        *,
        needs_credential: bool = True,
        takes_faults: bool = False,
    ) -> Self:
        """Answer some requests with a function. The route that was added last is tried first.

        Args:
            method: An HTTP method, such as `GET`.
            pattern: A regular expression that matches the end of the path, without its query.
            handler: Called with the `Received` request, and the pattern's named groups as keywords.
                It returns a dict to send as JSON, a `Raw`, a `Fail`, a `HangUp`, or None to pass
                the request on.
            needs_credential: Whether a strict emulator answers 401 to a request without one.
            takes_faults: Whether a `Fail`, `HangUp` or `Raw` that is next in the script answers in
                the handler's place.

        Returns:
            This emulator.
        """
        route = Route(
            method=method.upper(),
            pattern=pattern,
            handler=handler,
            needs_credential=needs_credential,
            takes_faults=takes_faults,
        )
        self._routes = [route, *self._routes]
        return self

    def close(self) -> None:
        """Stop serving, and raise the first exception that a function in the script raised."""
        self._closed.set()
        self._server.stop()
        if failure := self._server.failure:
            self._server.failure = None
            raise failure

    def _answer(self, request: Received) -> Raw | None:
        self.requests.append(request)
        for route in self._routes:
            groups = route.match(request)
            if groups is not None and (answer := self._routed(route, request, groups)) is not None:
                return None if isinstance(answer, HangUp) else answer
        api = next((api for api in self._apis if api.serves(request.path)), None)
        if api is None or request.method != "POST":
            return _failure(self._apis[0], Fail(404, f"Nothing is served at {request.path}."))
        if self.strict and (
            refusal := _refusal(api, request) or self.files.check_references(request)
        ):
            return _failure(api, refusal)
        try:
            with self._lock:
                action = self._script.popleft()
        except IndexError:
            unscripted = Fail(400, "The emulator's script has no reply left for this request.")
            action = unscripted if self.default is None else self.default
        try:
            step = _checked(action(request) if callable(action) else action)
        except BaseException as error:  # Such as a failed assertion, which a retry must not hide.
            self._server.failure = self._server.failure or error
            return _failure(api, Fail(400, f"The emulator's script failed: {error!r}"))
        if isinstance(step, str | Call):
            step = Say(step) if isinstance(step, str) else Say(calls=[step])
        if isinstance(step, Say):
            return self._say(api, step, request)
        if isinstance(step, Fail):
            return _failure(api, step)
        return None if isinstance(step, HangUp) else step

    def _routed(
        self, route: Route, request: Received, groups: dict[str, str]
    ) -> Raw | HangUp | None:
        classic = self._apis[1]  # Outside Interactions, errors have generateContent's shape.
        if self.strict and route.needs_credential and not _has_credential(request):
            return _failure(classic, _NO_CREDENTIAL)
        try:
            fault = self._next_fault() if route.takes_faults else None
            answer = fault or route.handler(request, **groups)
        except Refusal as refusal:
            answer = Fail(400, str(refusal))
        except BaseException as error:
            self._server.failure = self._server.failure or error
            answer = Fail(400, f"The emulator's route failed: {error!r}")
        if isinstance(answer, Mapping):
            return Raw(json.dumps(answer).encode(), headers=_JSON)
        return _failure(classic, answer) if isinstance(answer, Fail) else answer

    def _next_fault(self) -> Fail | HangUp | Raw | None:
        with self._lock:
            if self._script and isinstance(fault := self._script[0], Fail | HangUp | Raw):
                self._script.popleft()
                return fault
        return None

    def _say(self, api: _Api, say: Say, request: Received) -> Raw:
        self._closed.wait(say.delay)
        cut = isinstance(say.then, HangUp)
        if api.streams(request):
            headers = {"Content-Type": "text/event-stream"}
            return Raw(self._stream(api, say, request), headers=headers, cut=cut)
        if isinstance(say.then, Fail):
            return _failure(api, say.then)
        body = json.dumps(api.document(say, request), ensure_ascii=False).encode()
        return Raw([body[: len(body) // 2]] if cut else body, headers=_JSON, cut=cut)

    def _stream(self, api: _Api, say: Say, request: Received) -> Iterator[bytes]:
        *events, (closing, _) = api.events(say, request)
        for event, has_text in events:
            yield event
            if has_text and callable(say.pace):
                say.pace()
            elif has_text and isinstance(say.pace, int | float) and say.pace:
                self._closed.wait(say.pace)
        if isinstance(say.then, Fail):
            yield api.error_event(say.then)
        elif say.then is None:
            yield closing + api.stream_end


def _checked(action: A) -> A:
    if not isinstance(action, Step) and not callable(action):
        kind = type(action).__name__
        raise TypeError(f"A {kind} is not an action. To answer with JSON, script json.dumps(value)")
    return action


def _has_credential(request: Received) -> bool:
    return "x-goog-api-key" in request.headers or "authorization" in request.headers


def _refusal(api: _Api, request: Received) -> Fail | None:
    if not _has_credential(request):
        return _NO_CREDENTIAL
    try:
        api.check(request)
    except Refusal as refusal:
        return Fail(400, str(refusal))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return Fail(400, f"The request is malformed: {error!r}")
    return None


def _failure(api: _Api, fail: Fail) -> Raw:
    wait = {} if fail.retry_after is None else {"Retry-After": f"{fail.retry_after:g}"}
    return Raw(json.dumps(api.error(fail)).encode(), status=fail.status, headers=_JSON | wait)
