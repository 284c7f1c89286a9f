"""Google Search, as the hosted tool `google_search`."""

from collections.abc import Sequence
from typing import Any

from google_interactions import HostedTool, HostedUse, Message, Reply, RequestError, hookimpl
from google_interactions.dialect_kit import expect, optional

__all__ = ["google_search", "search_suggestions"]

_NAME = "google_search"
_GENAI_TYPES = {"web_search": "webSearch", "image_search": "imageSearch"}


def google_search(*, search_types: Sequence[str] = ()) -> HostedTool:
    """Return the Google Search tool, for `tools=`.

    Args:
        search_types: Limits the tool to some types of search, such as `["image_search"]`.

    Raises:
        RequestError: `search_types` is not a list of strings.
    """
    if not isinstance(search_types, list | tuple) or not all(
        isinstance(each, str) for each in search_types
    ):
        raise RequestError("search_types must be a list such as ['web_search', 'image_search']")
    limit = {"search_types": list(search_types)} if search_types else {}
    declarations: dict[str, dict[str, Any]] = {"google_interactions": {"type": _NAME, **limit}}
    if _GENAI_TYPES.keys() >= set(search_types):
        types: dict[str, object] = {_GENAI_TYPES[each]: {} for each in search_types}
        declarations["google_genai"] = {"googleSearch": {"searchTypes": types} if types else {}}
    readers = {"google_interactions": _read_interactions, "google_genai": _read_genai}
    return HostedTool(
        name=_NAME,
        declarations=declarations,
        readers={name: readers[name] for name in declarations},
    )


def search_suggestions(answer: Reply[Any] | Message) -> str:
    """Return the HTML that Google's terms require beside a grounded answer, exactly as it came.

    Args:
        answer: A reply, or one of `chat.messages`.

    Returns:
        The blocks of all the searches, one after another and without repeats. Without a search, the
        string is empty.
    """
    blocks = (
        found.get("search_suggestions") or ""
        for use in answer.hosted
        if use.tool == _NAME
        for found in use.result or ()
    )
    return "".join(dict.fromkeys(blocks))


@hookimpl
def hosted_tools() -> list[HostedTool]:
    return [google_search()]


def _read_interactions(use: HostedUse) -> HostedUse | None:
    return _search(use.arguments, use.result, use.is_error) if use.tool == _NAME else None


def _read_genai(use: HostedUse) -> HostedUse | None:
    if use.tool.startswith("GOOGLE_SEARCH"):
        return _search(use.arguments, [use.result] if use.result else None)
    if use.tool != "groundingMetadata":
        return None
    queries = [
        query
        for key in ("webSearchQueries", "imageSearchQueries")
        for query in optional(use.result, key, list) or ()
    ]
    html = (optional(use.result, "searchEntryPoint", dict) or {}).get("renderedContent")
    if not queries and not html:  # Other tools report here too.
        return None
    # This list is a summary, which can hold blanks, and which a stream can repeat.
    distinct = dict.fromkeys(expect(query, str, "A search query") for query in queries if query)
    return _search({"queries": list(distinct)}, [{"search_suggestions": html}] if html else None)


def _search(arguments: dict[str, Any], result: object, is_error: bool = False) -> HostedUse:
    queries = optional(arguments, "queries", list) or []
    for query in queries:
        expect(query, str, "A search query")
    results = [] if result is None else expect(result, list, "The result of a search")
    for found in results:
        optional(expect(found, dict, "An item of a search's result"), "search_suggestions", str)
    return HostedUse(
        tool=_NAME, arguments=arguments | {"queries": queries}, result=results, is_error=is_error
    )
