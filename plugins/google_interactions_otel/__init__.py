"""OpenTelemetry spans and metrics, by the GenAI semantic conventions.

As an entry point it reports to the global providers, once the program has imported OpenTelemetry.
"""

from .plugin import GlobalTelemetry, Telemetry

__all__ = ["Telemetry"]

_installed = GlobalTelemetry()
exchange_starting = _installed.exchange_starting
exchange_finished = _installed.exchange_finished
around_tool = _installed.around_tool
