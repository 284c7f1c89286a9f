"""Sends commands and scripts to Redis, and turns each failure into a `StoreError`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from google_interactions import StoreError

if TYPE_CHECKING:
    from redis import Redis


class RedisNamespace:
    """One namespace of keys on one server."""

    def __init__(self, client: Redis, namespace: str) -> None:
        self._client, self.namespace = client, namespace

    def key(self, name: str) -> str:
        return f"{self.namespace}:{name}"

    def script(self, script: str, *arguments: object) -> Any:
        return self.command("EVAL", script, 1, self.key("layout"), self.namespace, *arguments)

    def command(self, *words: object) -> Any:
        try:
            # Bytes come back as bytes, even through an app's client that decodes its replies.
            return self._client.execute_command(*words, NEVER_DECODE=True)  # type: ignore[no-untyped-call]
        # This catches more than RedisError, since a URL's unknown option raises TypeError.
        except Exception as error:
            cause = str(error)
        # Raising outside `except` avoids chaining to an exception whose frames hold the password.
        raise StoreError(f"The Redis store failed: {cause}")
