"""The store: its keys, and its calls to the scripts."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from google_interactions import ConflictError, History, StoreError, import_extra

from . import scripts

if TYPE_CHECKING:
    from redis import Redis

_MAX_TTL = 100 * 365 * 86_400  # Lua writes much larger numbers in a form that Redis refuses.


class RedisStore:
    """Takes the app's own client, or a URL. Stores with the same URL share one pool.

    With a `ttl`, a conversation expires that many seconds after its last save. `namespace` starts
    each key. A URL's query can give both.
    """

    def __init__(
        self, client: Redis | str, *, ttl: float | None = None, namespace: str | None = None
    ) -> None:
        redis = import_extra("redis", "redis")
        if isinstance(client, str):
            from .urls import open_url

            client, url_ttl, url_namespace = open_url(client)
            ttl, namespace = url_ttl if ttl is None else ttl, namespace or url_namespace
        if not isinstance(client, redis.Redis):
            raise StoreError(f"Give a synchronous redis.Redis or a URL, not {type(client)}")
        if ttl is not None and not (type(ttl) in (int, float) and 0 < ttl <= _MAX_TTL):
            raise StoreError(f"ttl must be seconds, above 0 and up to 100 years, not {ttl!r}")
        self._client = client
        self._milliseconds = math.ceil((ttl or 0) * 1000)
        self._namespace = namespace or "google_interactions:chats"

    def __repr__(self) -> str:
        return f"<RedisStore {self._namespace!r}>"

    def load(self, id: str) -> History:
        return History(*self._run(scripts.LOAD, id))

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        token = os.urandom(8).hex()
        if not self._run(scripts.SAVE, id, token, self._milliseconds, revision, keep, *turns):
            raise ConflictError("Another writer saved this conversation first, or it expired")

    def delete(self, id: str) -> None:
        self._run(scripts.DELETE, id)

    def ids(self, prefix: str = "") -> list[str]:
        try:
            return [id.decode(errors="surrogatepass") for id in self._run(scripts.IDS, prefix)]
        except UnicodeDecodeError:
            raise StoreError("The Redis store's list of ids is damaged") from None

    def _run(self, script: str, id: str, *arguments: object) -> Any:
        encoded = id.encode(errors="surrogatepass")
        digest = sha256(encoded).hexdigest()
        names = ("layout", "ids", "expiries", f"head:{digest}", f"turns:{digest}")
        keys = [f"{self._namespace}:{name}" for name in names]
        try:
            # Bytes come back as bytes, even through an app's client that decodes its replies.
            return self._client.execute_command(
                "EVAL", script, len(keys), *keys, encoded, *arguments, NEVER_DECODE=True
            )
        except Exception as error:  # Not only RedisError: a URL's unknown option is a TypeError.
            cause = str(error)
        # Out here, it is not chained to an exception whose frames hold the password.
        raise StoreError(f"The Redis store failed: {cause}")
