"""URL context, as the hosted tool `url_context`: Google reads the pages that a prompt names."""

from typing import Any

from google_interactions import HostedTool, HostedUse, hookimpl
from google_interactions.dialect_kit import expect, optional

_NAME = "url_context"


@hookimpl
def hosted_tools() -> list[HostedTool]:
    declarations: dict[str, dict[str, Any]] = {
        "google_interactions": {"type": _NAME},
        "google_genai": {"urlContext": {}},
    }
    readers = {"google_interactions": _read_interactions, "google_genai": _read_genai}
    return [HostedTool(name=_NAME, declarations=declarations, readers=readers)]


def _read_interactions(use: HostedUse) -> HostedUse | None:
    if use.tool != _NAME:
        return None
    rows = [] if use.result is None else _rows(use.result)
    return _visit(use, [row | _page(row, "url", "status") for row in rows])


def _read_genai(use: HostedUse) -> HostedUse | None:
    if use.tool == "urlContextMetadata":
        rows = _rows(use.result.get("urlMetadata") or [])
        pages = [_page(row, "retrievedUrl", "urlRetrievalStatus") for row in rows]
    elif use.tool == "URL_CONTEXT":
        # A tool's response is free-form JSON, and the name of its one list is not published.
        lists = [value for value in (use.result or {}).values() if isinstance(value, list)]
        rows = [row for value in lists for row in _rows(value)]
        pages = [_page(row, "retrieved_url", "url_retrieval_status") for row in rows]
    else:
        return None
    return _visit(use, list({page["url"]: page for page in pages}.values()))  # Streams repeat them.


def _rows(value: object) -> list[dict[str, Any]]:
    return [expect(row, dict, "A fetched page") for row in expect(value, list, "The fetched pages")]


def _page(row: dict[str, Any], url_key: str, status_key: str) -> dict[str, Any]:
    status = optional(row, status_key, str) or "unspecified"
    return {
        "url": optional(row, url_key, str),
        "status": status.removeprefix("URL_RETRIEVAL_STATUS_").lower(),
    }


def _visit(use: HostedUse, pages: list[dict[str, Any]]) -> HostedUse:
    urls = optional(use.arguments, "urls", list) or [page["url"] for page in pages if page["url"]]
    checked = [expect(url, str, "A URL to fetch") for url in urls]
    return HostedUse(
        tool=_NAME, arguments=use.arguments | {"urls": checked}, result=pages, is_error=use.is_error
    )
