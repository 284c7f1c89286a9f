"""The layout's version, and how ids and times are written in its columns."""

from collections.abc import Sequence
from typing import Any

from google_interactions import StoreError

VERSION = 2
INDEXED_BYTES = 255  # How much of an id is indexed. Databases limit the size of an index's entries.

_TIME_BYTES = 8


def check_version(found: Sequence[object]) -> None:
    """Raise `StoreError` unless `found`, the rows of the layout table, is the current version."""
    if list(found) != [VERSION]:
        raise StoreError(
            f"The store has layout version {', '.join(map(str, found))}, and this "
            f"release reads versions up to {VERSION}"
        )


def encode_id(id: str) -> bytes:
    return id.encode(errors="surrogatepass")


def decode_id(stored: object) -> str:
    return as_bytes(stored).decode(errors="surrogatepass")


def hash_id(id: str) -> bytes:
    from hashlib import sha256

    return sha256(encode_id(id)).digest()


def id_range(prefix: str) -> tuple[bytes, bytes]:
    """Return bounds for the `id_start` of every id with this prefix. UTF-8 never holds 0xFF."""
    start = encode_id(prefix)[:INDEXED_BYTES]
    return start or b"\0", start + b"\xff"


def sort_key(updated: int, digest: bytes) -> bytes:
    """Return one value that sorts as the pair does, so that a one-column index orders a page."""
    return min(max(updated, 0), 2**63 - 1).to_bytes(_TIME_BYTES) + digest


def status_key(status: str, sort_key: bytes) -> bytes:
    """Return one value that sorts by status and then by time.

    Given two columns, PostgreSQL may scan the index of times and filter it by status instead.
    """
    return status.encode(errors="replace") + b":" + sort_key


def updated_in(sort_key: object) -> int:
    return int.from_bytes(as_bytes(sort_key)[:_TIME_BYTES])


def as_bytes(value: Any) -> bytes:
    """Return a column as bytes. Drivers may give a memoryview, and SQLite text after an edit."""
    if type(value) is bytes:
        return value
    return bytes(value) if isinstance(value, memoryview) else str(value).encode()
