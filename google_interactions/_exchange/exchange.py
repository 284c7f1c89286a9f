"""One request at the service: its attempts, and the follow-ups that a long answer needs."""

import math
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .._connection.credential import Credential
from .._connection.deadline import Deadline
from .._dialects.base import Outcome
from .._dialects.surrogates import join_pairs
from .._errors import APIError, ClosedError, InteractionsError, ProtocolError, TransportError
from .._foreign import foreign_errors
from .._prepare.pipeline import Pipeline
from .._records.charge import Charge
from .._records.reply import Event, Flow, Reply
from .._records.request import Request
from .._records.tools import HostedTool
from .._records.usage import Usage
from .._records.wire import WireRequest
from . import meter
from .attempts import CLIENTS_LIMITS, Attempts, RetryLimits
from .receiving import Receiver
from .replies import as_deltas, build_reply, tidy_uses
from .service import Service
from .validation import validate_reply

_MAX_FOLLOW_UPS = 32  # Each holds 32,768 tokens or more, so these would fill any context window.
_LEAST_SERVER_TIMEOUT = 10  # The service refuses less.
_JSON = {"Content-Type": "application/json"}
_FOR_DOCUMENT = _JSON | {"Accept": "application/json", "Accept-Encoding": "gzip"}
# Events are too small to be worth inflating one by one, and a compressing proxy holds them back.
_FOR_STREAM = _JSON | {"Accept": "text/event-stream", "Accept-Encoding": "identity"}


class Exchange:
    """Sends one request, with its retries and follow-ups.

    With `emit_events`, deltas are yielded as they arrive. After the first one there is no retry,
    which would repeat it.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        service: Service,
        deadline: Deadline,
        *,
        emit_events: bool,
        limits: RetryLimits,
    ) -> None:
        self._pipeline, self._service, self._deadline = pipeline, service, deadline
        self._emit_events, self._limits = emit_events, limits
        # The earlier responses, each of which asked for a follow-up.
        self._parts: list[tuple[Outcome, Reply[Any]]] = []

    def flow(self, request: Request, wire: WireRequest) -> Flow:
        try:
            while isinstance(result := (yield from self._try(request, wire)), Receiver):
                token = self._parts[-1][0].continuation_token
                if token == request.continuation_token:
                    raise ProtocolError("The service asked to continue from the same point twice")
                if len(self._parts) > _MAX_FOLLOW_UPS:
                    raise ProtocolError(f"The reply had no end after {_MAX_FOLLOW_UPS} follow-ups")
                result.wait_before_follow_up()
                request = request.replace(continuation_token=token)
                wire = self._pipeline.wire(request)
        except InteractionsError as error:
            if error.reply is None:
                earlier = "".join(part.text for _, part in self._parts)
                error.partial_text = join_pairs(earlier + error.partial_text)
            raise
        return result

    def _try(
        self, request: Request, wire: WireRequest
    ) -> Generator[Event | None, None, Reply[Any] | Receiver]:
        limits = CLIENTS_LIMITS if self._parts else self._limits
        retries = limits.max_retries
        attempts = Attempts(
            service=self._service,
            plugins=self._pipeline.plugins,
            dialect=self._pipeline.dialect,
            deadline=self._deadline,
            url=wire.url,
            request=request,
            max_retries=self._service.max_retries if retries is None else retries,
            retry_if=limits.retry_if,
        )
        return attempts.run(partial(self._attempt, request, wire, attempts))

    def _attempt(
        self,
        request: Request,
        wire: WireRequest,
        attempts: Attempts,
        number: int,
        credential: Credential | None,
    ) -> Generator[Event | None, None, Reply[Any] | Receiver]:
        """Return the final reply, or the response's receiver if a follow-up is due."""
        plugins, deadline = self._pipeline.plugins, self._deadline
        receiver = Receiver(self._pipeline.dialect, request, deadline, self._emit_events)
        sent, part, final = False, None, None
        try:
            with foreign_errors:
                plugins.hook.exchange_starting(
                    request=request, wire=wire, attempt=number, deadline=deadline
                )
                headers = self._headers(request, wire)
                sent = True
                response = self._service.send(
                    "POST", wire.url, wire.encoded, headers, credential, deadline
                )
                attempts.secrets.append(response.token)
                outcome = yield from receiver.receive(response, attempts.secrets)
                usage = meter.normalize(plugins, request.dialect, outcome.usage)
                part, last_text = build_reply(request, wire, [outcome], usage, self._pipeline)
                if outcome.continuation_token:
                    self._parts.append((outcome, part))
                elif self._parts:
                    final = validate_reply(*self._whole(request, wire, outcome, usage), request)
                else:
                    part = final = validate_reply(part, last_text, request)
        except BaseException as error:
            attempts.hide_secrets(error)
            abandoned = isinstance(error, GeneratorExit)
            cause = ClosedError("The stream was closed before it ended") if abandoned else error
            if isinstance(error, TransportError) and not sent:
                error.unsent = True
            attempts.may_repeat = not receiver.has_emitted
            if (
                sent
                and isinstance(error, InteractionsError)
                and self._may_have_acted(request, error)
            ):
                error.may_have_acted, error.retryable, attempts.may_repeat = True, False, False
            charge = Charge(model=request.model)
            if part:
                charge = meter.charge_for_reply(wire, part)
            elif sent:
                charge = self._charge_for_failure(request, wire, receiver, cause)
            meter.report(plugins, request, wire, part, cause, charge)
            raise
        meter.report(plugins, request, wire, part, None, meter.charge_for_reply(wire, part))
        if self._emit_events and not receiver.has_emitted:  # The closing event held the steps.
            yield from as_deltas(part)
        return receiver if final is None else final

    def _headers(self, request: Request, wire: WireRequest) -> dict[str, str]:
        # The flex tier can queue for longer than the service's own default of ten minutes.
        seconds = max(math.ceil(self._deadline.remaining()), _LEAST_SERVER_TIMEOUT)
        accepted = _FOR_STREAM if request.stream else _FOR_DOCUMENT
        return {**accepted, "X-Server-Timeout": str(seconds), **wire.headers}

    def _whole(
        self, request: Request, wire: WireRequest, last: Outcome, usage: Usage | None
    ) -> tuple[Reply[Any], str]:
        outcomes = [*(outcome for outcome, _ in self._parts), last]
        usage = Usage.sum([*(part.usage for _, part in self._parts), usage])
        return build_reply(request, wire, outcomes, usage, self._pipeline)

    def _charge_for_failure(
        self, request: Request, wire: WireRequest, receiver: Receiver, error: BaseException
    ) -> Charge:
        reported = None
        with suppress(Exception):  # The attempt must be counted even if a normalizer failed it.
            reported = meter.normalize(self._pipeline.plugins, request.dialect, receiver.counters)
        salvaged = error.partial_text if isinstance(error, InteractionsError) else ""
        written, hosted = receiver.text or salvaged, []
        with suppress(Exception):  # What arrived may be malformed.
            if content := receiver.content_so_far():
                if not (reported and reported.thought_tokens):
                    written += "".join(content.thoughts)
                hosted = tidy_uses(content.hosted, request, self._pipeline)
        charge = meter.charge_for_failure(request, wire, error, reported, written)
        return replace(charge, hosted=hosted) if hosted else charge

    def _may_have_acted(self, request: Request, error: InteractionsError) -> bool:
        """Whether a hosted tool may have changed something before a sent attempt failed."""
        if isinstance(error, APIError):
            status = error.status_code  # A 500 or a gateway's timeout can follow any work.
            if 300 <= status < 500 or status == 503:
                return False
        elif isinstance(error, TransportError) and error.unsent:
            return False
        return any(
            self._pipeline.dialect.declares_action(tool.declarations.get(request.dialect, {}))
            for tool in request.tools
            if isinstance(tool, HostedTool)
        )
