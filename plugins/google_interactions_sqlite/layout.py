"""What the rows mean. The `sqlalchemy` and `django` plugins keep the same rows."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from google_interactions import History, StoreError

VERSION = 1
INDEXED_BYTES = 255  # Of an id. Databases limit the size of an index's entries.


def check_version(found: Sequence[object]) -> None:
    if list(found) != [VERSION]:
        raise StoreError(
            f"The store has layout version {', '.join(map(str, found))}, and this "
            f"release reads version {VERSION}"
        )


def digest(id: str) -> bytes:
    return sha256(encode(id)).digest()


def head(id: str, turn_count: int) -> dict[str, Any]:
    """Return a conversation's row, but for its revision. An empty one does not keep its id."""
    kept = encode(id) if turn_count else b""
    return {
        "digest": digest(id),
        "id": kept,
        "id_start": kept[:INDEXED_BYTES],
        "turn_count": turn_count,
    }


def id_range(prefix: str) -> tuple[bytes, bytes]:
    """Return bounds for the `id_start` of every id with this prefix. UTF-8 never holds 0xFF."""
    start = encode(prefix)[:INDEXED_BYTES]
    return start or b"\0", start + b"\xff"


def read_ids(stored: Iterable[bytes], prefix: str) -> list[str]:
    ids = [id.decode(errors="surrogatepass") for id in stored]
    return sorted(id for id in ids if id.startswith(prefix))


def read_history(revision: object, turn_count: object, turns: Sequence[bytes]) -> History:
    if not isinstance(revision, int) or turn_count != len(turns):
        raise StoreError(
            f"The conversation is damaged: revision {revision!r:.20} should have "
            f"{turn_count!r:.20} turns, and {len(turns)} are stored"
        )
    return History(revision, turns)


def encode(id: str) -> bytes:
    return id.encode(errors="surrogatepass")
