"""One request's life: its attempts, their retries, and the follow-ups that the service asks for."""

import logging
import traceback
from collections.abc import Generator
from itertools import count
from typing import Any

from .._connection.credential import scrub
from .._connection.deadline import Deadline
from .._connection.events import EventReader
from .._connection.response import Response
from .._connection.retries import wait_before_retry
from .._dialects.base import Assembler, Outcome
from .._errors import ClosedError, InteractionsError, ProtocolError, TransportError
from .._json import decode_json
from .._prepare.pipeline import Pipeline
from .._records.reply import Event, Flow, Reply, TextDelta, ThoughtDelta
from .._records.request import Request
from .._records.usage import Usage
from .._records.wire import WireRequest
from .replies import build_reply, hold_to_request
from .service import Service

logger = logging.getLogger("google_interactions")

_MAX_FOLLOW_UPS = 32  # Each holds 32,768 tokens or more, so these would fill any context window.


class Exchange:
    """`watched` says that the events reach the caller, after which a retry would repeat them."""

    def __init__(
        self, pipeline: Pipeline, service: Service, deadline: Deadline, watched: bool
    ) -> None:
        self._pipeline, self._service, self._deadline = pipeline, service, deadline
        self._hook = pipeline.plugins.hook
        self._watched = watched
        self._parts: list[tuple[Outcome, Reply[Any]]] = []  # Those that asked for a follow-up.
        self._shown = False
        self._secrets = [service.credential.secret] if service.credential else []

    def flow(self, request: Request, wire: WireRequest) -> Flow:
        try:
            while (reply := (yield from self._with_retries(request, wire))) is None:
                token = self._parts[-1][0].continuation_token
                if token == request.continuation_token:
                    raise ProtocolError("The service asked to continue from the same point twice")
                if len(self._parts) > _MAX_FOLLOW_UPS:
                    raise ProtocolError(f"The reply had no end after {_MAX_FOLLOW_UPS} follow-ups")
                request = request.replace(continuation_token=token)
                wire = self._pipeline.wire(request)
        except InteractionsError as error:
            if error.reply is None:
                earlier = "".join(part.text for _, part in self._parts)
                error.partial_text = earlier + error.partial_text
            raise
        yield from reply.tool_calls  # Only now is each known to be whole and allowed.
        yield None
        return reply

    def _with_retries(
        self, request: Request, wire: WireRequest
    ) -> Generator[Event | None, None, Reply[Any] | None]:
        for attempt in count():
            try:
                return (yield from self._attempt(request, wire, attempt))
            except InteractionsError as error:
                wait = wait_before_retry(error, attempt, self._deadline)
                if wait is None or self._shown or attempt >= self._service.max_retries:
                    raise
                # Not the message: a service may quote the prompt in it.
                cause = f"{type(error).__name__} {getattr(error, 'status_code', '')}".strip()
            logger.warning(
                "Retry %d of %d for %s in %.2f s, after %s",
                *(attempt + 1, self._service.max_retries, request.model, wait, cause),
            )
            self._deadline.sleep(wait)
        raise AssertionError("unreachable")

    def _attempt(
        self, request: Request, wire: WireRequest, attempt: int
    ) -> Generator[Event | None, None, Reply[Any] | None]:
        """Return the final reply, or None if a follow-up is due."""
        dialect, plugins = self._pipeline.dialect, self._pipeline.plugins
        own: Reply[Any] | None = None
        final = None
        self._shown = False
        try:
            self._hook.exchange_starting(
                request=request, wire=wire, attempt=attempt, deadline=self._deadline
            )
            outcome = yield from self._receive(request, wire)
            usage = None
            if raw := outcome.usage:
                usage = plugins.first("normalize_usage", Usage, dialect=dialect.name, raw=raw)
            own, content = build_reply(request, wire, [outcome], usage, dialect, plugins)
            if outcome.continuation_token:
                self._parts.append((outcome, own))
            elif not self._parts:
                own = final = hold_to_request(own, content, request)
            else:
                outcomes = [*(part for part, _ in self._parts), outcome]
                usage = Usage.sum([*(part.usage for _, part in self._parts), usage])
                whole, content = build_reply(request, wire, outcomes, usage, dialect, plugins)
                final = hold_to_request(whole, content, request)
        except BaseException as error:
            if isinstance(error, InteractionsError):
                scrub(error, self._secrets)
            abandoned = isinstance(error, GeneratorExit)
            cause = ClosedError("The stream was closed before it ended") if abandoned else error
            self._report(request, wire, own, cause)
            raise
        self._report(request, wire, own, None)
        if self._watched and not self._shown:  # The closing event alone held the steps.
            yield from map(ThoughtDelta, own.thoughts)
            if own.text:
                yield TextDelta(own.text)
        return final

    def _receive(
        self, request: Request, wire: WireRequest
    ) -> Generator[Event | None, None, Outcome]:
        dialect = self._pipeline.dialect
        response = self._service.post(wire, request.stream, self._deadline)
        try:
            self._secrets.append(response.token)
            if not 200 <= response.status < 300:
                body = response.read_explanation(self._secrets)
                raise dialect.read_error(response.status, response.headers, body)
            if not request.stream:
                return dialect.decode(decode_json(response.read()))
            assembler = dialect.assembler()
            try:
                yield None
                yield from self._stream(response, assembler)
                return assembler.outcome()
            except InteractionsError as error:
                error.partial_text = assembler.text
                raise
        except InteractionsError as error:
            # Error reporters record local variables, and these hold whatever the server echoed.
            traceback.clear_frames(error.__traceback__)
            raise
        finally:
            response.close()

    def _stream(self, response: Response, assembler: Assembler) -> Generator[Event, None, None]:
        events, feed, watched = EventReader(response.chunks()), assembler.feed, self._watched
        failure = None
        try:
            for data in events:
                if data == "[DONE]":
                    if not assembler.finished:
                        break
                elif data:
                    deltas = feed(decode_json(data))
                    if deltas and watched:
                        self._shown = True
                        yield from deltas
                    if assembler.finished:
                        response.expect_end()
        except TransportError as error:
            failure = error
        if trailer := events.trailer():
            feed(decode_json(trailer))
        if assembler.finished:  # What becomes of the connection afterwards costs us nothing.
            return
        if failure:
            raise failure
        if "html" in response.headers.get("content-type", ""):
            raise ProtocolError("The server sent a web page instead of a stream")
        raise TransportError("The stream ended before its closing event", retryable=True)

    def _report(
        self,
        request: Request,
        wire: WireRequest,
        reply: Reply[Any] | None,
        error: BaseException | None,
    ) -> None:
        try:
            self._hook.exchange_finished(request=request, wire=wire, reply=reply, error=error)
        except Exception:
            logger.exception("A plugin failed in exchange_finished")
