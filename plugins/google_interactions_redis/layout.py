"""How ids and times are written in keys and in the index."""

from hashlib import sha256

from google_interactions import StoreError

_TIME_DIGITS, _DIGEST_DIGITS = 20, 78
AFTER_EVERY_KEY = "9" * (_TIME_DIGITS + _DIGEST_DIGITS)


def encode_id(id: str) -> bytes:
    return id.encode(errors="surrogatepass")


def decode_id(stored: bytes) -> str:
    try:
        return stored.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        raise StoreError("The Redis store's list of ids is damaged") from None


def hash_id(id: str) -> str:
    return sha256(encode_id(id)).hexdigest()


def sort_key(updated: int, digest: str) -> str:
    """Return decimal digits that sort as the pair does."""
    updated = min(max(updated, 0), 2**63 - 1)
    return f"{updated:0{_TIME_DIGITS}}{int(digest or '0', 16):0{_DIGEST_DIGITS}}"


def updated_in(sort_key: bytes) -> int:
    return int(sort_key[:_TIME_DIGITS])
