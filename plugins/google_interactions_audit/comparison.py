"""Compares an encoded body with the expected one. Any dialect's audit can use this."""

import json
from typing import Any

from google_interactions import AuditError, Request, WireRequest
from google_interactions.dialect_kit import Encoded, skim_json


def audit_body(request: Request, wire: WireRequest, expected: dict[str, Any]) -> None:
    """Check that an encoded body is exactly the expected one, plus the request's `extra`.

    Args:
        request: The caller's request.
        wire: The encoded request.
        expected: The body, worked out independently. It may hold the request's `spans`.

    Raises:
        AuditError: The bodies differ. The message names the place, never the content.
    """
    expected = _with_extra(expected, request.extra)
    try:
        if _difference(expected, skim_json(wire.encoded, request.spans)) is None:
            return
        # An encoder may write a span with other bytes, so only a full parse can prove a difference.
        difference = _difference(_with_spans_parsed(expected), skim_json(wire.body))
    except (ValueError, RecursionError) as error:
        raise AuditError(f"The encoded request is not valid JSON: {error}") from None
    if difference:
        raise AuditError(f"The encoded request differs from the call: body{difference}")


def _with_extra(expected: dict[str, Any], extra: Any) -> dict[str, Any]:
    """Merge `extra` into the expected body. Where both have a value, the expected one wins."""
    combined = {**extra, **expected}
    for key, value in extra.items():
        if isinstance(value, dict) and isinstance(expected.get(key), dict):
            combined[key] = _with_extra(expected[key], value)
    return combined


def _difference(expected: Any, found: Any, ordered: bool = False) -> str | None:
    if expected is found:
        return None
    if isinstance(expected, dict) and type(found) is dict:
        if expected.keys() != found.keys():
            key = min(expected.keys() ^ found.keys(), key=str)
            return f".{key} is missing" if key in expected else f".{key} was not asked for"
        if ordered and list(expected) != list(found):  # A schema's order steers the model.
            return " is in another order"
        for key, value in expected.items():
            if inner := _difference(value, found[key], key == "properties"):
                return f".{key}{inner}"
        return None
    if isinstance(expected, (list, tuple)) and type(found) is list:
        if len(expected) != len(found):
            return f" has {len(found)} items instead of {len(expected)}"
        for index, value in enumerate(expected):
            if inner := _difference(value, found[index]):
                return f"[{index}]{inner}"
        return None
    same = expected == found and isinstance(expected, bool) == isinstance(found, bool)
    return None if same else " was altered"


def _with_spans_parsed(value: Any) -> Any:
    if isinstance(value, Encoded):
        return json.loads(value.data)
    if isinstance(value, dict):
        return {key: _with_spans_parsed(item) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    items: list[Any] = []
    for item in value:  # In a list, a span may be a run of values.
        items += (
            json.loads(b"[%b]" % item.data)
            if isinstance(item, Encoded)
            else [_with_spans_parsed(item)]
        )
    return items
