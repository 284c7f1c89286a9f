"""Sends commands and scripts to Redis, and turns each failure into a `StoreError`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from google_interactions import StoreError

if TYPE_CHECKING:
    from redis import Redis


class Server:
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
        except Exception as error:  # Not only RedisError: a URL's unknown option is a TypeError.
            cause = str(error)
        # Out here, it is not chained to an exception whose frames hold the password.
        raise StoreError(f"The Redis store failed: {cause}")
