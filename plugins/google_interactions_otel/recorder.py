"""A span and measurements for each HTTP attempt, and a span for each run of a tool."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from opentelemetry import metrics, trace

from google_interactions import (
    Charge,
    Reply,
    Request,
    RequestError,
    ToolCall,
    WireRequest,
    __version__,
)

from . import attributes, content

_SCOPE = "google_interactions"
_CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class _Attempt(NamedTuple):
    span: trace.Span
    labels: attributes.Attributes
    started: float


class SpanRecorder:
    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
        capture_content: bool | None = None,
    ) -> None:
        # A string such as "false" would count as true.
        if not isinstance(capture_content, bool | None):
            raise RequestError("capture_content must be True, False or None")
        self._capture_content = capture_content
        self._tracer = trace.get_tracer(_SCOPE, __version__, tracer_provider)
        meter = metrics.get_meter(_SCOPE, __version__, meter_provider)
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage",
            "{token}",
            "Tokens in and out for each request.",
            explicit_bucket_boundaries_advisory=[4**power for power in range(14)],
        )
        self._duration = meter.create_histogram(
            "gen_ai.client.operation.duration",
            "s",
            "Time from sending a request to the end of its reply.",
            # The conventions' buckets end at 82 s. These go on past the default time limit.
            explicit_bucket_boundaries_advisory=[0.01 * 2**power for power in range(19)],
        )
        self._open: WeakKeyDictionary[WireRequest, _Attempt] = WeakKeyDictionary()
        self._failed: WeakKeyDictionary[WireRequest, trace.SpanContext] = WeakKeyDictionary()

    def start(self, request: Request, wire: WireRequest, attempt: int) -> None:
        labels = attributes.of_operation(request, wire)
        failed = self._failed.pop(wire, None)
        # It is never the current span: a stream may end on another thread, or in another context.
        span = self._tracer.start_span(
            f"{labels['gen_ai.operation.name']} {request.model}",
            kind=trace.SpanKind.CLIENT,
            attributes=labels | attributes.of_request(request, attempt),
            links=[trace.Link(failed)] if failed else None,
        )
        self._open[wire] = _Attempt(span=span, labels=labels, started=time.perf_counter())
        if request.messages and self._captures(span):
            span.set_attributes(content.of_request(request))

    def finish(
        self,
        wire: WireRequest,
        reply: Reply[Any] | None,
        error: BaseException | None,
        charge: Charge,
    ) -> None:
        attempt = self._open.pop(wire, None)
        if attempt is None:  # It was never sent.
            return
        span, labels, started = attempt
        seconds, context = time.perf_counter() - started, trace.set_span_in_context(span)
        if reply:
            labels = labels | {"gen_ai.response.model": reply.model}
            span.set_attributes(labels | attributes.of_reply(reply))
            if self._captures(span):
                span.set_attributes(content.of_reply(reply))
        span.set_attributes(attributes.of_charge(charge))
        if usage := charge.usage:
            counts = {"input": usage.input_tokens, "output": usage.output_tokens}
            marked = labels | ({attributes.ESTIMATED: True} if charge.estimated else {})
            for kind, count in counts.items():
                self._tokens.record(count, marked | {"gen_ai.token.type": kind}, context)
        if error:
            labels = labels | attributes.of_error(error)
            self._mark_failed(span, error)
            self._failed[wire] = span.get_span_context()
        self._duration.record(seconds, labels, context)
        span.end()

    @contextmanager
    def tool(self, call: ToolCall) -> Iterator[None]:
        with self._tracer.start_as_current_span(
            f"execute_tool {call.name}",
            attributes=attributes.of_tool(call),
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            if self._captures(span):
                span.set_attributes(content.of_tool(call))
            try:
                yield
            except BaseException as error:
                self._mark_failed(span, error)
                raise

    def _mark_failed(self, span: trace.Span, error: BaseException) -> None:
        span.set_attributes(attributes.of_error(error))
        # A message may quote the prompt, the answer or a tool's arguments.
        span.set_status(trace.StatusCode.ERROR, str(error) if self._captures(span) else None)

    def _captures(self, span: trace.Span) -> bool:
        if not span.is_recording():
            return False
        if self._capture_content is not None:
            return self._capture_content
        setting = os.environ.get(_CAPTURE_VARIABLE, "").lower()
        return setting in ("true", "span_only", "span_and_event")


GLOBAL_RECORDER = SpanRecorder()  # It follows the global providers, even those that are set later.
