"""The emulator's Files API. It keeps each file's size and hash, and not its content."""

import base64
import hashlib
import re
import secrets
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from .interactions_rules import Refusal
from .script import Fail, Received

_LIFETIME = timedelta(hours=48)
_ID = r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?"


@dataclass(kw_only=True)
class UploadedFile:
    """A file that the emulator holds."""

    name: str
    """Such as `files/abc123`."""
    uri: str
    mime_type: str
    size: int
    sha256: str
    """The hash of the content, in hex."""
    display_name: str | None
    created: datetime
    project: str = field(repr=False)
    """A digest of the credential that uploaded the file. No other credential can see it."""
    polls_left: float = 0
    """How many more look-ups will find it still processing."""
    error: str | None = None
    """If set, the processing ends in failure with this message."""

    @property
    def state(self) -> str:
        """`PROCESSING`, `ACTIVE` or `FAILED`."""
        return "PROCESSING" if self.polls_left > 0 else "FAILED" if self.error else "ACTIVE"

    def record(self) -> dict[str, Any]:
        """Return the file as the service describes it."""
        return {
            "name": self.name,
            **({"displayName": self.display_name} if self.display_name else {}),
            "mimeType": self.mime_type,
            "sizeBytes": str(self.size),
            "createTime": _timestamp(self.created),
            "updateTime": _timestamp(self.created),
            "expirationTime": _timestamp(self.created + _LIFETIME),
            "sha256Hash": base64.b64encode(self.sha256.encode()).decode(),
            "uri": self.uri,
            "state": self.state,
            "source": "UPLOADED",
            **({"error": {"code": 3, "message": self.error}} if self.state == "FAILED" else {}),
        }


class Files:
    """An emulator's uploads. Get one from `Emulator.files`. Iterating skips expired files."""

    def __init__(self, url: str) -> None:
        self.processing_polls: float = 0
        """How many look-ups find each new file still processing. `math.inf` holds it there."""
        self.processing_error: str | None = None
        """If set, the processing of each new file fails with this message."""
        self._prefix = f"{url}/v1beta/"
        self._files: dict[tuple[str, str], UploadedFile] = {}
        self._clock_offset = timedelta()
        self._interruptions: list[int] = []
        self._lock = threading.RLock()

    def __iter__(self) -> Iterator[UploadedFile]:
        with self._lock:
            return iter(list(self._unexpired().values()))

    def __len__(self) -> int:
        return len(self._unexpired())

    def advance(self, *, hours: float) -> None:
        """Move the Files API's clock forward by `hours`. A file expires 48 hours after upload."""
        self._clock_offset += timedelta(hours=hours)

    def expire(self) -> None:
        """Make every file expire now."""
        with self._lock:
            self._files.clear()

    def interrupt(self, *, after: int) -> None:
        """Drop the connection, once, when an upload has delivered `after` bytes.

        Each call adds one interruption. They take effect in the order of the calls.
        """
        self._interruptions.append(after)

    def take_interruption(self, offset: int) -> int | None:
        """Remove and return the next interruption, if it is at or before `offset`."""
        with self._lock:
            is_due = self._interruptions and self._interruptions[0] <= offset
            return self._interruptions.pop(0) if is_due else None

    def add_routes(self, route: Callable[..., object]) -> None:
        """Register the routes that list, get and delete files. `route` is `Emulator.route`."""
        route("GET", r"/v1\w*/files", self._list)
        route("GET", r"/v1\w*/files/(?P<id>[^/:]+)", self._get)
        route("DELETE", r"/v1\w*/files/(?P<id>[^/:]+)", self._delete)

    def create(
        self, *, project: str, fields: dict[str, Any], mime_type: str, size: int, sha256: str
    ) -> UploadedFile | Fail:
        """Record a finished upload. The emulator's upload routes call this.

        Args:
            project: A digest of the uploader's credential.
            fields: The `file` object of the upload's first request.
            mime_type: The declared type.
            size: The number of bytes received.
            sha256: The hash of the content, in hex.

        Returns:
            The file, or a 409 if its name is taken.
        """
        name = fields.get("name") or f"files/{secrets.token_hex(6)}"
        file = UploadedFile(
            name=name,
            uri=self._prefix + name,
            mime_type=mime_type,
            size=size,
            sha256=sha256,
            display_name=fields.get("displayName") or fields.get("display_name"),
            created=self._now(),
            project=project,
            polls_left=self.processing_polls,
            error=self.processing_error,
        )
        with self._lock:
            if self._unexpired().setdefault((project, name), file) is not file:
                return Fail(409, f"{name} already exists.", code="already_exists")
        return file

    def check_references(self, request: Received) -> Fail | None:
        """Return an error if `request` names a file of this emulator that is not active."""
        if self._prefix.encode() not in request.body:
            return None
        for uri in _uris(request.json):
            if not uri.startswith(f"{self._prefix}files/"):
                continue
            file = self._find(request, id := uri.rpartition("/")[2])
            if isinstance(file, Fail):
                return file
            if file.state != "ACTIVE":
                message = f"The File {id} is not in an ACTIVE state and usage is not allowed."
                return Fail(400, message, code="failed_precondition")
        return None

    def _now(self) -> datetime:
        return datetime.now(UTC) + self._clock_offset

    def _unexpired(self) -> dict[tuple[str, str], UploadedFile]:
        with self._lock:
            cutoff = self._now() - _LIFETIME
            for key in [key for key, file in self._files.items() if file.created <= cutoff]:
                del self._files[key]
            return self._files

    def _find(self, request: Received, id: str) -> UploadedFile | Fail:
        message = f"You do not have permission to access the File {id} or it may not exist."
        return self._unexpired().get((project_of(request), f"files/{id}")) or Fail(403, message)

    def _get(self, request: Received, id: str) -> dict[str, Any] | Fail:
        with self._lock:
            file = self._find(request, id)
            if isinstance(file, Fail):
                return file
            record = file.record()
            file.polls_left = max(file.polls_left - 1, 0)
        return record

    def _delete(self, request: Received, id: str) -> dict[str, Any] | Fail:
        with self._lock:
            file = self._find(request, id)
            if isinstance(file, Fail):
                return file
            del self._files[file.project, file.name]
        return {}

    def _list(self, request: Received) -> dict[str, Any]:
        size, token = request.query.get("pageSize", "0"), request.query.get("pageToken", "")
        if not size.isdecimal() or int(size) > 100:
            raise Refusal("pageSize must be at most 100.")
        # A token is a sort key, so a deletion between two pages does not skip a file.
        own = [file for file in self if file.project == project_of(request)]
        files = {f"{_timestamp(file.created)} {file.name}": file for file in own}
        places = sorted((place for place in files if not token or place < token), reverse=True)
        page = places[: int(size) or 10]
        answer: dict[str, Any] = (
            {"files": [files[place].record() for place in page]} if page else {}
        )
        return answer | ({"nextPageToken": page[-1]} if len(places) > len(page) else {})


def project_of(request: Received) -> str:
    credential = request.headers.get("x-goog-api-key") or request.headers.get("authorization", "")
    return hashlib.sha256(credential.encode()).hexdigest()


def check_name(name: object) -> None:
    if name is not None and not (isinstance(name, str) and re.fullmatch(f"files/{_ID}", name)):
        raise Refusal("A file's id has up to 40 lower-case letters, digits and inner dashes.")


def _timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _uris(value: object) -> Iterator[str]:
    """Yield the address in each file block of either API, but none in a function's own JSON."""
    if isinstance(value, list):
        for item in value:
            yield from _uris(item)
    elif isinstance(value, dict):
        is_block = value.get("type") in ("image", "audio", "video", "document")
        uri_keys = ("uri",) if is_block else ("fileUri", "file_uri")
        for key, item in value.items():
            if key in uri_keys and isinstance(item, str):
                yield item
            elif key not in ("arguments", "args", "response"):
                yield from _uris(item)
