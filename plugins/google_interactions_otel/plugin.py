"""The hooks, twice: for the global providers, and for providers that a program names."""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from google_interactions import Reply, Request, ToolCall, WireRequest, hookimpl, import_extra

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from .recorder import Recorder

# True while a `Telemetry` wraps a hook call, which tells the entry point to keep out of it.
_replaced = ContextVar("replaced", default=False)


@hookimpl(trylast=True)  # After any wait for a rate limit, which is not the service's time.
def exchange_starting(request: Request, wire: WireRequest, attempt: int) -> None:
    if recorder := _global_recorder():
        recorder.start(request, wire, attempt)


@hookimpl(tryfirst=True)  # Another plugin's exception must not leave the span open.
def exchange_finished(
    wire: WireRequest, reply: Reply[Any] | None, error: BaseException | None
) -> None:
    if recorder := _global_recorder():
        recorder.finish(wire, reply, error)


@hookimpl
def around_tool(call: ToolCall) -> AbstractContextManager[object] | None:
    recorder = _global_recorder()
    return recorder.tool(call) if recorder else None


class Telemetry:
    """Give it to `Client(plugins=[...])`, where it takes the place of the entry point.

    A provider that is None is the global one. `capture_content` records prompts, answers, tool
    arguments and error messages; None leaves that to the environment, and so to "no" by default.
    """

    def __init__(
        self,
        *,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
        capture_content: bool | None = None,
    ) -> None:
        import_extra("opentelemetry.trace", "otel")
        from .recorder import Recorder

        self._recorder = Recorder(tracer_provider, meter_provider, capture_content)

    @hookimpl(wrapper=True)
    def exchange_starting(
        self, request: Request, wire: WireRequest, attempt: int
    ) -> Generator[None, list[Any], list[Any]]:
        results = yield from _without_entry_point()
        self._recorder.start(request, wire, attempt)
        return results

    @hookimpl(tryfirst=True)
    def exchange_finished(
        self, wire: WireRequest, reply: Reply[Any] | None, error: BaseException | None
    ) -> None:
        self._recorder.finish(wire, reply, error)

    @hookimpl(wrapper=True)
    def around_tool(self, call: ToolCall) -> Generator[None, list[Any], list[Any]]:
        return [self._recorder.tool(call), *(yield from _without_entry_point())]


def _without_entry_point() -> Generator[None, list[Any], list[Any]]:
    token = _replaced.set(True)
    try:
        return (yield)
    finally:
        _replaced.reset(token)


def _global_recorder() -> Recorder | None:
    # Nobody can have set a provider without importing one of these.
    in_use = "opentelemetry.trace" in sys.modules or "opentelemetry.metrics" in sys.modules
    if not in_use or _replaced.get():
        return None
    from .recorder import GLOBAL_RECORDER

    return GLOBAL_RECORDER
