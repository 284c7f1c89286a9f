"""Reads one HTTP response, streamed or not, through its dialect."""

import traceback
from collections.abc import Generator, Iterable
from typing import Any

from .._connection.deadline import Deadline
from .._connection.events import EventReader
from .._connection.response import Response
from .._connection.retries import wait_before_retry
from .._dialects.base import Assembler, Content, Dialect, Outcome
from .._errors import (
    APIError,
    ClosedError,
    DeadlineError,
    InteractionsError,
    ProtocolError,
    RateLimitError,
    ServerError,
    TransportError,
)
from .._json import decode_json
from .._records.reply import Event
from .._records.request import Request


class Receiver:
    """Reads one response. With `emit_events`, it yields the deltas as they arrive."""

    def __init__(
        self, dialect: Dialect, request: Request, deadline: Deadline, emit_events: bool
    ) -> None:
        self._dialect, self._deadline, self._emit_events = dialect, deadline, emit_events
        self._assembler = dialect.assembler() if request.stream else None
        self._resumed_from = request.continuation_token
        self._outcome: Outcome | None = None
        self.has_emitted = False
        self._pause, self._is_limited = 0.0, False

    @property
    def text(self) -> str:
        """The answer text that a stream has brought so far."""
        return self._assembler.text if self._assembler else ""

    @property
    def counters(self) -> dict[str, Any] | None:
        """The service's latest token counters, if any have arrived."""
        return self._outcome.usage if self._outcome else getattr(self._assembler, "usage", None)

    def content_so_far(self) -> Content | None:
        """Return what a failed attempt had received, if its dialect can tell."""
        outcome = self._outcome or getattr(self._assembler, "so_far", lambda: None)()
        return self._dialect.read([outcome]) if outcome else None

    def receive(
        self, response: Response, secrets: Iterable[str]
    ) -> Generator[Event | None, None, Outcome]:
        """Read the response and close it."""
        try:
            raise_for_status(response, self._dialect, secrets)
            if self._assembler is None:
                self._outcome = self._dialect.decode(decode_json(response.read()))
            else:
                yield None
                self._outcome = yield from self._read_stream(response, self._assembler)
            return self._outcome
        except InteractionsError as error:
            error.partial_text = self.text or error.partial_text
            # Error reporters record local variables, and these hold whatever the server echoed.
            traceback.clear_frames(error.__traceback__)
            raise
        finally:
            response.close()

    def wait_before_follow_up(self) -> None:
        """Wait for as long as the error that ended the stream at a checkpoint calls for."""
        if self._pause:
            with self._deadline.waiting("rate_limit" if self._is_limited else "retry"):
                self._deadline.sleep(self._pause)

    def _read_stream(
        self, response: Response, assembler: Assembler
    ) -> Generator[Event, None, Outcome]:
        """If the stream breaks off at a checkpoint, return an outcome that asks for a follow-up."""
        try:
            yield from self._feed(response, assembler)
        except (DeadlineError, ClosedError):
            raise
        except InteractionsError as error:
            if not (error.retryable or isinstance(error, TransportError | ServerError)):
                raise
            checkpoint: Outcome | None = getattr(assembler, "checkpoint", lambda: None)()
            # A checkpoint at this request's own token is no progress, so a retry handles it.
            if checkpoint is None or checkpoint.continuation_token == self._resumed_from:
                raise
            self._is_limited = isinstance(error, RateLimitError)
            if self._is_limited or (isinstance(error, APIError) and error.retry_after):
                if (pause := wait_before_retry(error, 0, self._deadline)) is None:
                    raise
                self._pause = pause
            return checkpoint
        return assembler.outcome()

    def _feed(self, response: Response, assembler: Assembler) -> Generator[Event, None, None]:
        """Pass every event to the assembler, and raise unless the reply came to its end."""
        events, feed, emit = EventReader(response.chunks()), assembler.feed, self._emit_events
        failure = None
        try:
            for data in events:
                if data == "[DONE]":
                    if not assembler.finished:
                        break
                elif data:
                    deltas = feed(decode_json(data))
                    if deltas and emit:
                        self.has_emitted = True
                        yield from deltas
                    if assembler.finished and not getattr(assembler, "may_go_on", False):
                        response.expect_end()
        except TransportError as error:
            failure = error
        if trailer := events.trailer():
            feed(decode_json(trailer))
        # After a final event, it does not matter what becomes of the connection.
        if assembler.finished and not (failure and getattr(assembler, "may_go_on", False)):
            return
        if failure:
            raise failure
        if "html" in response.headers.get("content-type", ""):
            raise ProtocolError("The server sent a web page instead of a stream")
        raise TransportError("The stream ended before its closing event", retryable=True)


def raise_for_status(response: Response, dialect: Dialect, secrets: Iterable[str]) -> None:
    if not 200 <= response.status < 300:
        body = response.read_explanation(secrets)
        raise dialect.read_error(response.status, response.headers, body)
