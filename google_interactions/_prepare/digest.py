"""The digest of an exact request, which a cache can use as its key."""

import json
from dataclasses import replace
from urllib.parse import urlsplit

from .._dialects.base import Dialect
from .._records.links import InlineFile
from .._records.media import Media
from .._records.request import Request
from .linking import replace_in_messages

_LARGE_FILE = 1_000_000


def digest_of(request: Request, dialect: Dialect, base_url: str) -> str:
    """Hash what would be sent, with digests in place of large files and stored attachments."""
    import hashlib

    history = request.continuation
    without_history = request.replace(
        stream=False,
        messages=replace_in_messages(request.messages, _named_if_large),
        continuation=history and replace(history, outlines=(), attachments={}),
    )
    wire = dialect.encode(without_history, base_url)
    address = urlsplit(wire.url)
    head = [request.dialect, request.model, address.path, address.query, dict(wire.headers)]
    digest = hashlib.sha256(json.dumps(head, sort_keys=True).encode())
    for line in (wire.body, *(history.outlines if history else ())):
        digest.update(b"\n")
        digest.update(line)
    return digest.hexdigest()


def _named_if_large(media: Media) -> Media:
    if media.uri or not InlineFile(media).is_larger_than(_LARGE_FILE):
        return media
    uri = f"https://digest.invalid/{InlineFile(media).digest}"
    return Media(kind=media.kind, mime_type=media.mime_type, uri=uri, **media.options)
