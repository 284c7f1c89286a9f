"""Checks on JSON that the service sent."""

import base64
from typing import Any, TypeVar

from .._errors import ProtocolError

K = TypeVar("K")

_NAMES = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}


def expect(value: object, kind: type[K], what: str) -> K:
    """Return a value from the service, after checking its JSON type.

    Args:
        value: The parsed value.
        kind: Its exact type: `dict`, `list`, `str` or `int`.
        what: Names the value in the error.

    Raises:
        ProtocolError: The value has another type.
    """
    if type(value) is not kind:
        found = "null or missing" if value is None else type(value).__name__
        raise ProtocolError(f"{what} must be {_NAMES.get(kind, kind.__name__)}, but is {found}")
    return value


def optional(owner: dict[str, Any], key: str, kind: type[K]) -> K | None:
    """Like `expect`, for the field `key` of `owner`. Returns None if it is missing or null."""
    value = owner.get(key)
    if value is None or type(value) is kind:
        return value
    return expect(value, kind, f"The field {key!r}")


def expect_count(value: object, what: str) -> int:
    """Like `expect`, for a whole number that may not be negative."""
    count = expect(value, int, what)
    if count < 0:
        raise ProtocolError(f"{what} is negative")
    return count


def expect_base64(value: object, what: str) -> bytes:
    """Like `expect`, for base64 in either alphabet, padded or not. Returns the decoded bytes."""
    try:
        text = expect(value, str, what)
        return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError:
        raise ProtocolError(f"{what} is not base64") from None


def holds_reference(value: object) -> bool:
    """Return whether a JSON `value` has the key `$ref` at any depth.

    In a tool's result, Google reads that key as the name of an attached file. It refuses the
    request if there is no such file, so a result that has the key must be sent as JSON text.
    """
    unseen = [value]
    while unseen:
        item = unseen.pop()
        if isinstance(item, dict):
            if "$ref" in item:
                return True
            unseen += item.values()
        elif isinstance(item, list):
            unseen += item
    return False
