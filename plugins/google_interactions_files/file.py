"""The service's record of an uploaded file."""

import base64
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from google_interactions import Media, ProtocolError
from google_interactions.dialect_kit import expect, optional

NAME = r"files/[A-Za-z0-9_-]{1,128}"


@dataclass(frozen=True, kw_only=True)
class File:
    """A file that was uploaded to Google."""

    name: str
    """Such as `files/abc123`."""
    uri: str = field(repr=False)
    mime_type: str | None
    size: int
    """The number of bytes."""
    state: str
    """`PROCESSING`, `ACTIVE` or `FAILED`. A request can use only an active file."""
    display_name: str | None = None
    sha256: str | None = field(default=None, repr=False)
    """The service's SHA-256 of the content, in hex."""
    created: datetime | None = field(default=None, repr=False)
    expires: datetime | None = field(default=None, repr=False)
    error: str | None = field(default=None, repr=False)
    """Why the service could not process the file."""

    @property
    def media(self) -> Media:
        """The file as input for a call."""
        return Media.from_uri(self.uri, self.mime_type)


def read_file(record: Any) -> File:
    """Return the `File` for the service's JSON, or raise `ProtocolError`."""
    record = expect(record, dict, "A file's record")
    name = expect(record.get("name"), str, "A file's name")
    if not re.fullmatch(NAME, name):  # The name becomes part of an address.
        raise ProtocolError(f"The service gave a file the name {name[:80]!r}")
    try:
        return File(
            name=name,
            uri=expect(record.get("uri"), str, "A file's URI"),
            mime_type=optional(record, "mimeType", str),
            size=int(record.get("sizeBytes") or 0),
            state=optional(record, "state", str) or "STATE_UNSPECIFIED",
            display_name=optional(record, "displayName", str),
            sha256=_read_hash(optional(record, "sha256Hash", str)),
            created=_read_time(optional(record, "createTime", str)),
            expires=_read_time(optional(record, "expirationTime", str)),
            error=optional(optional(record, "error", dict) or {}, "message", str),
        )
    except (ValueError, TypeError) as error:
        raise ProtocolError(f"The record of {name} is malformed: {error!s:.200}") from None


def _read_hash(encoded: str | None) -> str | None:
    """Decode the hash. The service sends base64 of the hex, though its reference says raw bytes."""
    if not encoded:
        return None
    decoded = base64.b64decode(encoded, altchars=b"-_")
    return decoded.hex() if len(decoded) == 32 else decoded.decode("ascii").lower()


def _read_time(text: str | None) -> datetime | None:
    if text is None:
        return None
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
