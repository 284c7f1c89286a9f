"""Answers each request from the script."""

import json
import os
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any, Protocol, Self, TypeVar

from .generate_content import GenerateContent
from .interactions import Interactions
from .interactions_rules import Refusal
from .script import Action, Call, Fail, HangUp, Raw, Received, Say, Step
from .server import Server

A = TypeVar("A")

_JSON = {"Content-Type": "application/json"}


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
    """A real HTTP server on loopback, which serves from the moment it is built.

    It refuses what the service is known to refuse, unless `strict` is False. Other requests take
    the next action of the script, or else `default`. With neither, they get a 400.
    """

    def __init__(
        self, *actions: Action, default: Action | None = None, port: int = 0, strict: bool = True
    ) -> None:
        self.default, self.strict = default, strict
        self.requests: deque[Received] | list[Received] = []
        """Every request, oldest first. A server that runs for long can set a bounded deque."""
        self._script = deque(map(_checked, actions))
        self._apis: list[_Api] = [Interactions(), GenerateContent()]
        self._closed = threading.Event()
        self._server = Server(port, self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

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
            "no_proxy": ",".join(filter(None, [exempt, "127.0.0.1"])),
        }

    @property
    def open_connections(self) -> int:
        return len(self._server.connections)

    def script(self, *actions: Action) -> Self:
        """Add actions, one for each request to come."""
        self._script.extend(map(_checked, actions))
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
        api = next((api for api in self._apis if api.serves(request.path)), None)
        if api is None:
            return _failure(self._apis[0], Fail(404, f"Nothing is served at {request.path}."))
        if self.strict and (refusal := _refusal(api, request)):
            return _failure(api, refusal)
        try:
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


def _refusal(api: _Api, request: Received) -> Fail | None:
    if not request.headers.keys() & {"x-goog-api-key", "authorization"}:
        return Fail(401, "The request has no credential.")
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
