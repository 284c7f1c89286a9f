"""File search, as the hosted tool `file_search`: Google searches a store of your documents."""

from collections.abc import Sequence
from dataclasses import replace

from google_interactions import (
    HostedTool,
    HostedUse,
    Request,
    RequestError,
    hookimpl,
)
from google_interactions.dialect_kit import expect, optional

__all__ = ["file_search"]

_NAME = "file_search"
_STORE_PREFIX = "fileSearchStores/"


def file_search(
    stores: Sequence[str], *, top_k: int | None = None, metadata_filter: str | None = None
) -> HostedTool:
    """Return the file search tool, for `tools=`.

    Args:
        stores: The names of stores that exist at Google, such as `["fileSearchStores/docs"]`. The
            prefix may be left out.
        top_k: The most passages that one search returns.
        metadata_filter: A filter on the documents' metadata, such as `'year > 2020'`.

    Returns:
        The tool, for either dialect.

    Raises:
        RequestError: No store is named, or an argument has the wrong type.
    """
    is_list = isinstance(stores, list | tuple)
    if not (is_list and stores and all(isinstance(store, str) and store for store in stores)):
        raise RequestError("stores must be a list such as ['fileSearchStores/docs']")
    if top_k is not None and (type(top_k) is not int or top_k < 1):
        raise RequestError(f"top_k must be a positive whole number, not {top_k!r}")
    if not isinstance(metadata_filter, str | None):
        raise RequestError("metadata_filter must be a string")
    names = [_STORE_PREFIX + store.removeprefix(_STORE_PREFIX) for store in stores]
    return _tool(names, top_k, metadata_filter)


@hookimpl
def hosted_tools() -> list[HostedTool]:
    return [_WITHOUT_STORES]


@hookimpl
def audit_request(request: Request) -> None:
    for tool in request.tools:
        if tool is _WITHOUT_STORES:
            raise RequestError(
                "File search needs a store: pass file_search(['fileSearchStores/NAME']), from "
                "google_interactions_file_search, in place of the name 'file_search'"
            )


def _tool(stores: list[str], top_k: int | None, metadata_filter: str | None) -> HostedTool:
    def given(*keys: str) -> dict[str, object]:
        fields = zip(keys, (stores, top_k, metadata_filter), strict=True)
        return {key: value for key, value in fields if value}

    return HostedTool(
        name=_NAME,
        declarations={
            "google_interactions": {
                "type": _NAME,
                **given("file_search_store_names", "top_k", "metadata_filter"),
            },
            "google_genai": {"fileSearch": given("fileSearchStoreNames", "topK", "metadataFilter")},
        },
        readers={"google_interactions": _read, "google_genai": _read},
    )


def _read(use: HostedUse) -> HostedUse | None:
    if use.tool not in (_NAME, "FILE_SEARCH"):
        return None
    queries = optional(use.arguments, "queries", list) or []
    for query in queries:
        expect(query, str, "A file search query")
    return replace(use, tool=_NAME, arguments=use.arguments | {"queries": queries})


# This tool is registered only so that its reader also handles a tool declared as a dict.
_WITHOUT_STORES = _tool([], None, None)
