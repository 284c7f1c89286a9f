"""The layers between a request and its reply: re-asks, `wrap_request` plugins, the exchange."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._connection.deadline import Deadline
from .._errors import InteractionsError, OutputError
from .._prepare.pipeline import Pipeline
from .._records.messages import Message
from .._records.reply import Flow, Reask, Reply
from .._records.request import Request
from .._records.usage import Usage
from .attempts import CLIENTS_LIMITS, RetryLimits
from .exchange import Exchange
from .replies import as_deltas
from .service import Service


@dataclass(frozen=True)
class Chain:
    """Everything that one model needs in order to get a reply."""

    pipeline: Pipeline
    service: Service
    client: object
    """For hooks, which may make requests of their own."""

    def with_plugins(self, added: Iterable[object]) -> "Chain":
        plugins = self.pipeline.plugins.extended(added)
        return replace(self, pipeline=replace(self.pipeline, plugins=plugins))

    def ask(self, request: Request, deadline: Deadline, emit_events: bool) -> Flow:
        """Return the flow of one reply. Unless a plugin wraps it, a bad request raises at once."""
        flow = self._start(request, deadline, emit_events)
        return self._with_reasks(flow, request, deadline, emit_events) if request.reasks else flow

    def _with_reasks(
        self, flow: Flow, request: Request, deadline: Deadline, emit_events: bool
    ) -> Flow:
        from .wrapping import REASON_FOR_MODEL

        rejected: list[Reply[Any]] = []
        while True:
            try:
                reply = yield from flow
                break
            except InteractionsError as error:
                failed, for_model = error.reply, vars(error).pop(REASON_FOR_MODEL, None)
                can_improve = isinstance(error, OutputError) and len(rejected) < request.reasks
                if not (can_improve and failed and failed.status == "completed"):
                    if rejected:  # The rejected replies were paid for too.
                        error.reply = _replacing(rejected, failed) if failed else None
                    raise
                reason = str(error)
            rejected.append(failed)
            yield Reask(reason)
            flow = self._start(
                self._correction(request, failed, for_model or reason), deadline, emit_events
            )
        return _replacing(rejected, reply) if rejected else reply

    def _correction(self, request: Request, failed: Reply[Any], reason: str) -> Request:
        message = Message("user", f"{reason}\nGive the whole answer again, corrected.")
        again = request.replace(continuation=failed.continuation, messages=(message,))
        return again.replace(messages=self.pipeline.transform(again).messages)

    def _start(self, request: Request, deadline: Deadline, emit_events: bool) -> Flow:
        if not self.pipeline.plugins.implements("wrap_request"):
            exchange = self._exchange(deadline, emit_events, CLIENTS_LIMITS)
            flow = exchange.flow(request, self.pipeline.wire(request))
        else:
            flow = self._wrapped(0, deadline, emit_events, request, CLIENTS_LIMITS)
        return _relayed_on_demand(flow, deadline) if emit_events else flow

    def _exchange(self, deadline: Deadline, emit_events: bool, limits: RetryLimits) -> Exchange:
        return Exchange(
            self.pipeline,
            self.service,
            deadline,
            emit_events=emit_events,
            limits=limits,
        )

    def _wrapped(
        self,
        position: int,
        deadline: Deadline,
        emit_events: bool,
        request: Request,
        limits: RetryLimits,
    ) -> Flow:
        """Send a request through the wrapping plugins from `position` on."""
        from .send import Send  # Most programs have no such plugin.
        from .wrapping import Wrapping

        wrappers = self.pipeline.plugins.one_by_one("wrap_request")
        if position == len(wrappers):
            exchange = self._exchange(deadline, emit_events, limits)
            return (
                yield from _always_with_deltas(exchange.flow(request, self.pipeline.wire(request)))
            )

        def send_on(changed: Request, asked: RetryLimits) -> Flow:
            return self._wrapped(position + 1, deadline, emit_events, changed, asked.over(limits))

        def wrap(send: Send) -> object:
            hook = partial(wrappers[position], client=self.client, deadline=deadline)
            return next(iter(hook(request=request, send=send)), None)

        inner = self.pipeline.plugins.implementing("wrap_request")[position + 1 :]
        return (
            yield from Wrapping(self.pipeline, self.service, request, send_on, inner).flow(wrap)
        )


def _relayed_on_demand(flow: Flow, deadline: Deadline) -> Flow:
    """Move a request to a helper thread if the stream's reader has called `Stream.wait`."""
    with closing(flow):
        if deadline._relay is None:  # Entering `with` reads one item, and `wait` may follow that.
            try:
                yield next(flow)
            except StopIteration as end:
                reply: Reply[Any] = end.value
                return reply
        return (yield from deadline._relay(flow, deadline) if deadline._relay else flow)


def _always_with_deltas(flow: Flow) -> Flow:
    """Yield deltas for unstreamed replies too, so that a plugin needs one code path."""
    has_deltas = False
    try:
        while True:
            if (event := next(flow)) is not None:
                has_deltas = True
                yield event
    except StopIteration as end:
        reply: Reply[Any] = end.value
    except InteractionsError as error:
        if error.reply and not has_deltas:
            yield from as_deltas(error.reply)
        raise
    finally:
        flow.close()
    if not has_deltas:
        yield from as_deltas(reply)
    return reply


def _replacing(rejected: list[Reply[Any]], reply: Reply[Any]) -> Reply[Any]:
    """Return a reply as the answer to the first request, with the usage of all the tries."""
    first, last = rejected[0].continuation, reply.continuation
    outlines = first.outlines[: first.answer_start] + last.outlines[last.answer_start :]
    return replace(
        reply,
        usage=Usage.sum(each.usage for each in (*rejected, reply)),
        hosted=[use for each in (*rejected, reply) for use in each.hosted],
        _charges=tuple(charge for each in (*rejected, reply) for charge in each.charges),
        continuation=replace(last, outlines=outlines, answer_start=first.answer_start),
    )
