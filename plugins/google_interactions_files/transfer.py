"""Google's resumable upload protocol: start a session, send pieces, and go on after a failure."""

import hashlib
from collections.abc import Callable
from typing import TypeAlias

from google_interactions import (
    APIError,
    Client,
    Deadline,
    HTTPResponse,
    InteractionsError,
    ProtocolError,
    RequestError,
)
from google_interactions.dialect_kit import expect

from .address import session_url, start_path
from .file import File, read_file
from .sources import Source

Progress: TypeAlias = Callable[[int, int], object]

_PIECE_BYTES = 8 << 20
_LARGEST_GRANULARITY = 32 << 20
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 8.0


class Transfer:
    """One upload session. It holds one piece of the file in memory at a time."""

    def __init__(
        self, client: Client, source: Source, deadline: Deadline, progress: Progress | None
    ) -> None:
        self._client, self._source, self._deadline = client, source, deadline
        self._progress = progress or (lambda sent, total: None)
        self._hash = hashlib.sha256()
        self._hashed = 0  # How much of the file has been read, and so is in the hash.
        self._url = ""
        self._piece_size = _PIECE_BYTES
        self._version = source.version()

    @property
    def sha256(self) -> str:
        """The SHA-256 of the bytes that were sent, in hex."""
        return self._hash.hexdigest()

    def run(self, *, name: str | None, display_name: str | None) -> File:
        """Send the whole file, and return its record, which may still be processing."""
        self._start({"name": name, "displayName": display_name})
        size, offset = self._source.size, 0
        confirmed = failures = 0
        self._progress(0, size)
        while True:
            failure = None
            try:
                response, offset = self._send_piece(offset)
            except InteractionsError as error:
                if not error.retryable or failures >= self._client.max_retries:
                    raise
                failure = error
            if failure:
                self._wait_after(failure, failures)
                failures += 1
                response, offset = self._ask_what_arrived(failure)
            if _status(response) == "final":
                break
            if offset > confirmed:  # Progress resets the count of failures.
                confirmed, failures = offset, 0
                self._progress(offset, size)
        file = read_file(expect(response.json(), dict, "An upload's result").get("file"))
        self._progress(size, size)
        return file

    def _start(self, fields: dict[str, str | None]) -> None:
        started = self._client.request(
            "POST",
            start_path(self._client.base_url),
            json={"file": {key: value for key, value in fields.items() if value}},
            headers={
                "X-Goog-Upload-Protocol": "resumable",
                "X-Goog-Upload-Command": "start",
                "X-Goog-Upload-Header-Content-Length": str(self._source.size),
                "X-Goog-Upload-Header-Content-Type": self._source.mime_type,
            },
            timeout=self._deadline,
        )
        self._url = session_url(self._client.base_url, started)
        granularity = _number(started, "X-Goog-Upload-Chunk-Granularity")
        if granularity and granularity <= _LARGEST_GRANULARITY:
            self._piece_size = max(_PIECE_BYTES // granularity, 1) * granularity

    def _send_piece(self, offset: int) -> tuple[HTTPResponse, int]:
        """Send the piece that starts here, and return the response and the next offset."""
        end = min(offset + self._piece_size, self._source.size)
        is_last = end == self._source.size
        piece = self._source.read(offset, end - offset)
        if self._source.version() != self._version:
            raise RequestError("The file changed while it was being uploaded")
        self._hash.update(memoryview(piece)[self._hashed - offset :])
        self._hashed = max(self._hashed, end)
        response = self._client.request(
            "POST",
            self._url,
            body=piece,
            headers={
                "X-Goog-Upload-Command": "upload, finalize" if is_last else "upload",
                "X-Goog-Upload-Offset": str(offset),
            },
            timeout=self._deadline,
            # Part of a failed piece may have arrived, so the same bytes cannot simply be resent.
            max_retries=0,
        )
        if _status(response) != ("final" if is_last else "active"):
            raise ProtocolError(
                f"After {end:,} of {self._source.size:,} bytes, the status of the upload is "
                f"{_status(response)[:40]!r}"
            )
        return response, end

    def _wait_after(self, failure: InteractionsError, earlier_failures: int) -> None:
        asked = failure.retry_after if isinstance(failure, APIError) else None
        wait = asked or min(_FIRST_WAIT * 2 ** min(earlier_failures, 9), _LONGEST_WAIT)
        if wait >= self._deadline.remaining():
            raise failure
        self._deadline.sleep(wait)

    def _ask_what_arrived(self, failure: InteractionsError) -> tuple[HTTPResponse, int]:
        """Return the session's status, and the offset from which to go on."""
        response = self._client.request(
            "POST", self._url, headers={"X-Goog-Upload-Command": "query"}, timeout=self._deadline
        )
        if _status(response) == "final":  # Only the last response was lost.
            return response, self._source.size
        received = _number(response, "X-Goog-Upload-Size-Received")
        if _status(response) != "active" or received is None or received > self._hashed:
            raise failure
        return response, received


def _status(response: HTTPResponse) -> str:
    return response.headers.get("X-Goog-Upload-Status", "").lower()


def _number(response: HTTPResponse, header: str) -> int | None:
    text = response.headers.get(header, "")
    return int(text) if text.isdecimal() and len(text) < 20 else None
