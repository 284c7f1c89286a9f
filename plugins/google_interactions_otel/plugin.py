"""The hooks, for the global providers or for those that a program names."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from google_interactions import (
    Charge,
    Reply,
    Request,
    ToolCall,
    WireRequest,
    hookimpl,
    import_extra,
)

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from .recorder import SpanRecorder


class GlobalTelemetry:
    """The installed plugin. It reports to the global providers."""

    @hookimpl(trylast=True)  # Last, so that a span does not include the wait for a rate limit.
    def exchange_starting(self, request: Request, wire: WireRequest, attempt: int) -> None:
        if recorder := self._recorder():
            recorder.start(request, wire, attempt)

    @hookimpl(tryfirst=True)  # First, so that a span does not include other plugins' time.
    def exchange_finished(
        self,
        wire: WireRequest,
        reply: Reply[Any] | None,
        error: BaseException | None,
        charge: Charge,
    ) -> None:
        if recorder := self._recorder():
            recorder.finish(wire, reply, error, charge)

    @hookimpl
    def around_tool(self, call: ToolCall) -> AbstractContextManager[object] | None:
        recorder = self._recorder()
        return recorder.tool(call) if recorder else None

    def _recorder(self) -> SpanRecorder | None:
        # Nobody can have set a provider without importing one of these.
        if "opentelemetry.trace" not in sys.modules and "opentelemetry.metrics" not in sys.modules:
            return None
        from .recorder import GLOBAL_RECORDER

        return GLOBAL_RECORDER


class Telemetry(GlobalTelemetry):
    """A plugin that reports to the given OpenTelemetry providers.

    Give it to `Client(plugins=[...])`, where it replaces the installed plugin `otel`.

    Args:
        tracer_provider: Where spans go. The default is the global provider.
        meter_provider: Where metrics go. The default is the global provider.
        capture_content: Whether to record prompts, answers, tool arguments and error messages. None
            leaves that to the environment, where the default is not to.

    Raises:
        PluginError: The extra `otel` is not installed.
        RequestError: `capture_content` is not True, False or None.
    """

    replaces = "otel"

    def __init__(
        self,
        *,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
        capture_content: bool | None = None,
    ) -> None:
        import_extra("opentelemetry.trace", "otel")
        from .recorder import SpanRecorder

        self._own_recorder = SpanRecorder(tracer_provider, meter_provider, capture_content)

    def _recorder(self) -> SpanRecorder:
        return self._own_recorder
