"""The store's methods, each of which is built around one script."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from google_interactions import ConflictError, InteractionsError, StoreError, import_extra
from google_interactions.store_kit import (
    Attachment,
    Entry,
    Excerpt,
    IndexedStore,
    IndexKey,
    Listing,
)

from . import layout, scripts
from .backfill import index_old_conversations
from .server import RedisNamespace

if TYPE_CHECKING:
    from redis import Redis

_MAX_TTL = 100 * 365 * 86_400  # Lua writes much larger numbers in a form that Redis refuses.
_FARTHEST = 2**31 - 1  # No position is greater.
_OLD_ENTRIES_AT_ONCE = 8
_UPLOAD_SECONDS = 600  # For how long an upload is kept if its writer dies.


class RedisStore(IndexedStore):
    """Conversations in Redis.

    Args:
        client: The app's own client, or a URL. Stores with the same URL share one pool.
        ttl: The seconds after its last save at which a conversation expires. By default it never
            does. A URL's query can give this too.
        namespace: The start of each key. A URL's query can give this too.

    Raises:
        StoreError: The client is asynchronous, or the URL or the `ttl` is not valid.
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
        self._server = RedisNamespace(client, namespace or "google_interactions:chats")
        self._milliseconds = math.ceil((ttl or 0) * 1000)

    def __repr__(self) -> str:
        return f"<RedisStore {self._server.namespace!r}>"

    def read(self, id: str, start: int = 0, stop: int | None = None) -> Excerpt:
        digest = layout.hash_id(id)
        start = max(-_FARTHEST, min(start, _FARTHEST))
        stop = _FARTHEST if stop is None else min(stop, _FARTHEST)
        while True:
            revision, length, *old, entries = self._server.script(scripts.READ, digest, start, stop)
            if (old_entries := self._read_old_entries(digest, *old)) is not None:
                return Excerpt(revision=revision, length=length, entries=old_entries + entries)

    def _read_old_entries(self, digest: str, start: int, stop: int) -> list[bytes] | None:
        """Fetch entries of layout 1, which hold their attachments. None if a write removed some."""
        if start >= stop:
            return []
        key, entries = self._server.key(f"turns:{digest}"), []
        for first in range(start, stop, _OLD_ENTRIES_AT_ONCE):
            last = min(first + _OLD_ENTRIES_AT_ONCE, stop) - 1
            entries += self._server.command("LRANGE", key, first, last)
        # No write adds an old entry, so if they are all still there, they have not changed.
        still_old = self._server.script(scripts.READ, digest, stop - 1, stop)[3]
        return entries if still_old == stop else None

    def write(
        self, id: str, revision: int, keep: int, entries: Sequence[Entry], key: IndexKey
    ) -> None:
        digest, token = layout.hash_id(id), os.urandom(8).hex()
        first_uses: dict[str, int] = {}
        unsent: dict[str, Attachment] = {}
        for position, entry in enumerate(entries, keep):
            for name, attachment in entry.attachments.items():
                first_uses.setdefault(name, position)
                if name not in unsent or unsent[name].data is None:
                    unsent[name] = attachment
        arguments = [digest, layout.encode_id(id), token, revision, keep, self._milliseconds]
        arguments += [layout.sort_key(key.updated, digest), key.status, json.dumps(first_uses)]
        arguments += [entry.data for entry in entries]

        uploads = []
        try:
            while isinstance(result := self._server.script(scripts.WRITE, *arguments), list):
                for name in map(bytes.decode, result):
                    data = unsent.pop(name).data if name in unsent else None
                    if data is None:
                        raise ConflictError(
                            "An attachment that this conversation uses was removed, or it expired"
                        )
                    uploads.append(self._server.key(f"upload:{token}:{name}"))
                    self._server.command("SET", uploads[-1], data, "EX", _UPLOAD_SECONDS)
            if not result:
                raise ConflictError("Another writer saved this conversation first, or it expired")
        except InteractionsError:  # Also if a large file on disk has changed meanwhile.
            if uploads:
                with suppress(StoreError):
                    self._server.command("UNLINK", *uploads)
            raise

    def attachment(self, digest: str) -> bytes:
        data: bytes | None = self._server.command("GET", self._server.key(f"attachment:{digest}"))
        if data is None:
            raise StoreError(f"The stored attachment {digest[:12]} is missing")
        return data

    def page(
        self,
        prefix: str,
        statuses: Collection[str] | None,
        limit: int,
        after: tuple[int, bytes] | None,
    ) -> list[Listing]:
        if limit <= 0 or (statuses is not None and not statuses):
            return []
        before = layout.sort_key(after[0], after[1].hex()) if after else layout.AFTER_EVERY_KEY
        arguments = [layout.encode_id(prefix), min(limit, _FARTHEST), before, *set(statuses or ())]
        while not isinstance(rows := self._server.script(scripts.PAGE, *arguments), list):
            if rows == b"unindexed":
                index_old_conversations(self._server)
        return [self._listing(*row) for row in rows]

    def _listing(self, id: bytes, sort_key: bytes, length: int, last: bytes | None) -> Listing:
        decoded = layout.decode_id(id)
        if last is None:  # It dates from layout 1, so it may be too large for a script.
            key = self._server.key(f"turns:{layout.hash_id(decoded)}")
            last = self._server.command("LINDEX", key, length - 1) or b""
        return Listing(
            id=decoded, updated=layout.updated_in(sort_key), length=length, last_entry=last
        )

    def delete(self, id: str) -> None:
        self._server.script(scripts.DELETE, layout.hash_id(id), layout.encode_id(id))

    def ids(self, prefix: str = "") -> list[str]:
        found = self._server.script(scripts.IDS, layout.encode_id(prefix))
        return [layout.decode_id(id) for id in found]
