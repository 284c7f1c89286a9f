"""Separates the uses of Search, Maps and file search, which all report in `groundingMetadata`."""

from collections.abc import Mapping, Sequence
from typing import Any

from google_interactions import HostedUse
from google_interactions.dialect_kit import expect, optional

_SOURCES = {"groundingChunks", "groundingSupports", "retrievalMetadata"}
_WIDGET = "googleMapsWidgetContextToken"
_WEB_SEARCH_TOOLS = {"googlesearch", "googlesearchretrieval", "enterprisewebsearch"}


def read_grounding(fields: dict[str, Any], file_queries: list[str]) -> list[HostedUse]:
    """Return one use for each tool that the metadata shows.

    Maps and file search get the names that they have in a `toolCall`. What remains, which is
    normally Search, keeps the name `groundingMetadata`. `file_queries` were found in the parts.
    """
    rest, uses = dict(fields), []
    chunks = objects(fields, "groundingChunks")
    places = [_place(found) for chunk in chunks if (found := optional(chunk, "maps", dict))]
    if places or rest.get(_WIDGET):
        queries = [] if _shows_search(rest) else _take_queries(rest, "webSearchQueries")
        token = rest.pop(_WIDGET, None)
        result = {"places": places, **({"widget_context_token": token} if token else {})}
        uses.append(HostedUse(tool="GOOGLE_MAPS", arguments={"queries": queries}, result=result))
    passages = [optional(chunk, "retrievedContext", dict) or {} for chunk in chunks]
    if file_queries or any(passage.get("fileSearchStore") for passage in passages):
        queries = list(dict.fromkeys(file_queries + _take_queries(rest, "retrievalQueries")))
        uses.append(HostedUse(tool="FILE_SEARCH", arguments={"queries": queries}))
    if any(rest[key] for key in rest.keys() - _SOURCES):  # Sources alone are only citations.
        uses.insert(0, HostedUse(tool="groundingMetadata", arguments={}, result=rest))
    return uses


def attribute_use(use: HostedUse, declarations: Sequence[Mapping[str, Any]]) -> HostedUse:
    """Give queries that found no place to Maps, if no other declared tool could have made them."""
    if use.tool != "groundingMetadata" or _shows_search(use.result):
        return use
    declared = {key.replace("_", "").lower() for each in declarations for key in each}
    if "googlemaps" not in declared or declared & _WEB_SEARCH_TOOLS:
        return use
    if not (queries := _take_queries(dict(use.result), "webSearchQueries")):
        return use
    return HostedUse(tool="GOOGLE_MAPS", arguments={"queries": queries}, result={"places": []})


def objects(owner: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Return a list of objects that may be missing."""
    return [expect(item, dict, f"An item of {key}") for item in optional(owner, key, list) or ()]


def _shows_search(fields: dict[str, Any]) -> bool:
    """Maps lists its queries as web searches. Only Search has an entry point or cites pages."""
    chunks = objects(fields, "groundingChunks")
    return bool(fields.get("searchEntryPoint")) or any("web" in chunk for chunk in chunks)


def _place(source: dict[str, Any]) -> dict[str, Any]:
    """Return a place in the form that it has in a Maps result."""
    return {
        "place_id": (optional(source, "placeId", str) or "").removeprefix("places/") or None,
        "name": optional(source, "title", str),
        "url": optional(source, "uri", str),
    }


def _take_queries(fields: dict[str, Any], key: str) -> list[str]:
    """Remove a list of queries, and return it without the blanks and repeats of a stream."""
    queries = [expect(query, str, "A query") for query in optional(fields, key, list) or ()]
    fields.pop(key, None)
    return list(dict.fromkeys(filter(None, queries)))
