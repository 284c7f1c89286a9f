"""OpenTelemetry spans and metrics, by the GenAI semantic conventions.

As an entry point it reports to the global providers, once the program has imported OpenTelemetry.
"""

from .plugin import Telemetry, around_tool, exchange_finished, exchange_starting

__all__ = ["Telemetry", "around_tool", "exchange_finished", "exchange_starting"]
