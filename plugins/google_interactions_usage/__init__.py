"""The Interactions API's counters as `Usage`."""

from typing import Any

from google_interactions import Usage, hookimpl


@hookimpl
def normalize_usage(dialect: str, raw: dict[str, Any]) -> Usage | None:
    if dialect != "google_interactions":
        return None
    # Google reports tool use and thinking separately, but bills them as input and as output.
    tool_use = raw.get("total_tool_use_tokens", 0)
    output = raw.get("total_output_tokens", 0) + raw.get("total_thought_tokens", 0)
    # Every counter is optional. Without one for the prompt, the total still includes it.
    rest = raw.get("total_tokens", 0) - output - tool_use
    return Usage(
        input_tokens=raw.get("total_input_tokens", max(rest, 0)) + tool_use,
        output_tokens=output,
        thought_tokens=raw.get("total_thought_tokens"),
        tool_use_tokens=raw.get("total_tool_use_tokens"),
        cached_tokens=raw.get("total_cached_tokens"),
        raw=raw,
    )
