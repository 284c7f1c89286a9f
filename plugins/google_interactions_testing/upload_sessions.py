"""The emulator's side of Google's resumable upload protocol."""

import hashlib
import json
import secrets
import threading
from collections.abc import Callable
from typing import Any

from .files import Files, UploadedFile, check_name, project_of
from .interactions_rules import Refusal
from .script import Fail, HangUp, Raw, Received

_GRANULARITY = 8 << 20
_MAX_FILE_BYTES = 2 << 30


class UploadSessions:
    def __init__(self, url: str, files: Files) -> None:
        self._url, self._files = url, files
        self._sessions: dict[str, _UploadSession] = {}

    def add_routes(self, route: Callable[..., object]) -> None:
        route("POST", r"/upload/v1\w*/files", self._start)
        # This is tried first. A session's address is its credential, and the SDK sends no other.
        route("POST", r"/upload/v1\w*/files", self._go_on, needs_credential=False)

    def _start(self, request: Received) -> Raw:
        headers = request.headers
        size = headers.get("x-goog-upload-header-content-length", "")
        if headers.get("x-goog-upload-protocol") != "resumable" or _commands(request) != {"start"}:
            raise Refusal("The emulator takes only resumable uploads, which begin with 'start'.")
        if not size.isdecimal() or not 0 < int(size) <= _MAX_FILE_BYTES:
            raise Refusal("An upload must declare its length, which is at most 2 GB.")
        try:
            fields = dict(request.json.get("file", {})) if request.body else {}
        except (ValueError, TypeError, AttributeError):
            raise Refusal("The body must be a JSON object with a 'file'.") from None
        check_name(fields.get("name"))
        mime_type = headers.get("x-goog-upload-header-content-type", "application/octet-stream")
        id = secrets.token_urlsafe(24)
        self._sessions[id] = _UploadSession(project_of(request), fields, mime_type, int(size))
        url = f"{self._url}/upload/v1beta/files?upload_id={id}&upload_protocol=resumable"
        return Raw(
            b"",
            headers={
                "X-Goog-Upload-URL": url,
                "X-Goog-Upload-Status": "active",
                "X-Goog-Upload-Chunk-Granularity": str(_GRANULARITY),
            },
        )

    def _go_on(self, request: Received) -> Raw | Fail | HangUp | None:
        if "upload_id" not in request.query:
            return None
        session = self._sessions.get(request.query["upload_id"])
        if session is None:
            return Fail(404, "There is no such upload.")
        with session.lock:
            if _commands(request) == {"query"}:
                return session.status()
            return self._receive(session, request)

    def _receive(self, session: "_UploadSession", request: Received) -> Raw | Fail | HangUp:
        commands, piece = _commands(request), request.body
        end = session.received + len(piece)
        if session.file or not commands <= {"upload", "finalize"}:
            raise Refusal("The upload does not take this command.")
        if request.headers.get("x-goog-upload-offset") != str(session.received):
            raise Refusal(f"The offset must be {session.received}.")
        if end > session.size or ("finalize" in commands and end < session.size):
            raise Refusal(f"The upload was declared to have {session.size} bytes.")
        if "finalize" not in commands and len(piece) % _GRANULARITY:
            raise Refusal(f"Each piece but the last must be a multiple of {_GRANULARITY} bytes.")
        cut = self._files.take_interruption(end)
        session.add(piece if cut is None else piece[: max(cut - session.received, 0)])
        if "finalize" in commands and session.received == session.size:
            created = self._files.create(
                project=session.project,
                fields=session.fields,
                mime_type=session.mime_type,
                size=session.size,
                sha256=session.hash.hexdigest(),
            )
            if isinstance(created, Fail):
                return created
            session.file = created
        return session.status() if cut is None else HangUp()


class _UploadSession:
    def __init__(self, project: str, fields: dict[str, Any], mime_type: str, size: int) -> None:
        self.project, self.fields, self.mime_type, self.size = project, fields, mime_type, size
        self.received = 0
        self.hash = hashlib.sha256()
        self.file: UploadedFile | None = None
        self.lock = threading.Lock()

    def add(self, piece: bytes) -> None:
        self.hash.update(piece)
        self.received += len(piece)

    def status(self) -> Raw:
        headers = {
            "X-Goog-Upload-Status": "final" if self.file else "active",
            "X-Goog-Upload-Size-Received": str(self.received),
        }
        if self.file is None:
            return Raw(b"", headers=headers)
        body = json.dumps({"file": self.file.record()}).encode()
        return Raw(body, headers=headers | {"Content-Type": "application/json"})


def _commands(request: Received) -> set[str]:
    return {word.strip() for word in request.headers.get("x-goog-upload-command", "").split(",")}
