"""Finds out from a call's `context` whom the call belongs to."""

from collections.abc import Callable, Mapping
from typing import Any

from .._errors import RequestError


class ContextKey:
    """The `key=` of a plugin that keeps tenants apart, such as a budget or a rate limit.

    Args:
        key: The name of an item or attribute of the context, or a function that takes the
            context and returns its key. With None, no call has a key.

    Raises:
        RequestError: `key` is none of these.
    """

    def __init__(self, key: str | Callable[[Any], object] | None) -> None:
        if not (key is None or callable(key) or (isinstance(key, str) and key)):
            raise RequestError("key must be a non-empty string, or a function of the context")
        self._key = key
        self.name = key if isinstance(key, str) else "default" if key is None else "function"
        """A name that separates this key's counters from other keys' in shared storage."""

    def of(self, context: Any) -> str | None:
        """Return the key in `context` as text, or None if the context has no key.

        Raises:
            RequestError: The key is not a string, an integer or a UUID.
        """
        if self._key is None or context is None:
            return None
        if callable(self._key):
            value = self._key(context)
        elif isinstance(context, Mapping):
            value = context.get(self._key)
        else:
            value = getattr(context, self._key, None)
        if value is None or isinstance(value, str):
            return value
        from uuid import UUID

        # Another type's text might change, or be the same for two tenants.
        if not isinstance(value, int | UUID):
            raise RequestError(
                "The key in a call's context must be a string, an integer or a UUID, not a "
                f"{type(value).__name__}"
            )
        return str(value)
