"""Adds the conversations of layout version 1 to the index.

It works in small batches. Several workers can share the work, and one that is killed loses one
batch at most.
"""

from google_interactions.store_kit import index_key

from . import layout, scripts
from .server import RedisNamespace


def index_old_conversations(server: RedisNamespace) -> None:
    last_id = b""
    while last_id is not None:
        last_id, lacking = server.script(scripts.UNINDEXED, last_id)
        while lacking:
            digests = [layout.hash_id(layout.decode_id(id)) for id in lacking]
            entries = server.script(scripts.OLD_LAST_ENTRIES, *digests)
            rows: list[object] = []
            for id, digest, entry in zip(lacking, digests, entries, strict=False):
                key = index_key(entry)
                rows += [id, digest, layout.sort_key(key.updated, digest), key.status]
            server.script(scripts.ADD_TO_INDEX, *rows)
            lacking = lacking[len(entries) :]
