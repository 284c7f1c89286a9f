"""The Interactions API's counters as `Usage`."""

from typing import Any

from google_interactions import Usage, hookimpl


@hookimpl
def normalize_usage(dialect: str, raw: dict[str, Any]) -> Usage | None:
    if dialect != "google_interactions":
        return None
    # Google counts tool use apart from input, and thinking apart from output, but bills them so.
    return Usage(
        input_tokens=raw.get("total_input_tokens", 0) + raw.get("total_tool_use_tokens", 0),
        output_tokens=raw.get("total_output_tokens", 0) + raw.get("total_thought_tokens", 0),
        thought_tokens=raw.get("total_thought_tokens"),
        tool_use_tokens=raw.get("total_tool_use_tokens"),
        cached_tokens=raw.get("total_cached_tokens"),
        raw=raw,
    )
