"""What a reply is billed for, in the units of `genai-prices`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from google_interactions import HostedUse, Usage

_CACHED = "cache_{}_read_tokens"
_TOOL_USE = ("tool_use_tokens_by_modality", "toolUsePromptTokensDetails")
# Each unit, and the counters of either dialect that add up to it.
_BY_MODALITY = {
    "input_{}_tokens": ("input_tokens_by_modality", "promptTokensDetails", *_TOOL_USE),
    _CACHED: ("cached_tokens_by_modality", "cacheTokensDetails"),
    "output_{}_tokens": ("output_tokens_by_modality", "candidatesTokensDetails"),
}
_BILLED_AS = {"audio": "audio", "image": "image", "document": "image", "video": "video"}
_TOOLS_WITHOUT_A_PRICE = ("google_maps", "retrieval")
TOOLS_WITH_A_FEE = ("google_search", *_TOOLS_WITHOUT_A_PRICE)


def token_counts(usage: Usage, *, with_tool_use: bool) -> Counter[str]:
    """Return one request's tokens. Cached tokens and modalities are parts of the two totals.

    Zeros are kept: the library must infer a missing count, which is slow and may fail.
    """
    counts = Counter(
        input_tokens=usage.input_tokens - (0 if with_tool_use else usage.tool_use_tokens or 0),
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens or 0,
    )
    for unit, counters in _BY_MODALITY.items():
        billed = [name for name in counters if with_tool_use or name not in _TOOL_USE]
        for row in _rows(usage, *billed):
            if modality := _BILLED_AS.get(str(row.get("modality")).lower()):
                counts[unit.format(modality)] += _count(row, "tokens") + _count(row, "tokenCount")
    # A breakdown of the cache leaves out the modalities of which it holds nothing.
    if any(_rows(usage, *_BY_MODALITY[_CACHED])):
        counts.update({_CACHED.format(modality): 0 for modality in _BILLED_AS.values()})
    return counts


def search_count(model: str, requests: Sequence[Usage], hosted: Sequence[HostedUse]) -> int:
    """Return the Search fees that are due."""
    reported = [_grounding_count(usage, "google_search") for usage in requests]
    uses = [use for use in hosted if use.tool == "google_search"]
    # These models charge one fee for each request, and not for each query.
    if model.startswith(("gemini-1", "gemini-2")):
        return sum(map(bool, reported)) or min(len(uses), len(requests))
    # Streams and generateContent may leave the counter out. An empty query is free.
    queries = (query for use in uses for query in use.arguments.get("queries") or () if query)
    return sum(reported) or sum(1 for _ in queries)


def has_other_fees(usage: Usage, hosted: Sequence[HostedUse]) -> bool:
    """Whether a tool ran whose fee the data does not hold."""
    return any(use.tool in _TOOLS_WITHOUT_A_PRICE for use in hosted) or any(
        _grounding_count(usage, tool) for tool in _TOOLS_WITHOUT_A_PRICE
    )


def _grounding_count(usage: Usage, tool: str) -> int:
    rows = _rows(usage, "grounding_tool_count")
    return sum(_count(row, "count") for row in rows if row.get("type") == tool)


def _rows(usage: Usage, *counters: str) -> Iterator[dict[str, Any]]:
    for counter in counters:
        rows = usage.raw.get(counter) or []
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise ValueError(f"{counter} is not a list of objects")
        yield from rows


def _count(row: dict[str, Any], name: str) -> int:
    count = row.get(name) or 0
    if type(count) is not int or count < 0:
        raise ValueError(f"{name} is not a count")
    return count
