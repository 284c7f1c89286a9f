"""Finds, makes and deletes the uploaded copy of an inline file.

A copy's name comes from the file's digest, so any process can find it without the file's bytes.
Its display name records the digest and the SHA-256 of the content. A copy is used only if that
hash is also the one that the service worked out from what it received.
"""

import os
from collections.abc import Mapping
from datetime import UTC, datetime

from google_interactions import (
    APIError,
    Client,
    Deadline,
    InlineFile,
    InteractionsError,
    MissingFileError,
    StoreError,
)

from .api import delete_file, get_file
from .file import File
from .sources import Source
from .transfer import Transfer
from .uploading import finish, wait_for_processing

_NAME_IS_TAKEN = 409
_DELETE_SECONDS = 30
_MOST_FAILURES_IN_A_ROW = 3  # The service is then taken to be down.


def names_for(digest: str) -> list[str]:
    """Return the names that a copy may have. The second serves if the first is not free."""
    return [f"files/gi{number}-{digest[:36]}" for number in (1, 2)]


def find_copy(client: Client, inline: InlineFile, deadline: Deadline) -> File | None:
    """Return an active copy that the client's project has already, or None."""
    copies = (_usable(client, name, inline, deadline) for name in names_for(inline.digest))
    return next(filter(None, copies), None)


def make_copy(client: Client, inline: InlineFile, deadline: Deadline) -> File:
    """Upload a file, and return its copy once that is active."""
    for name in names_for(inline.digest):
        try:
            return _upload(client, name, inline, deadline)
        except APIError as error:
            if error.status_code != _NAME_IS_TAKEN:
                raise
        # Another process uploaded the same file first.
        if theirs := _usable(client, name, inline, deadline):
            return theirs
    return _upload(client, None, inline, deadline)  # Only this process will know its name.


def delete_copies(client: Client, known_by_digest: Mapping[str, File | None]) -> None:
    """Delete each file's copy, whichever of its names it has. A known copy may have another name.

    Raises:
        StoreError: Some could not be deleted. It names them, since their chat is gone.
    """
    names = [file.name for file in known_by_digest.values() if file]
    names += [name for digest in known_by_digest for name in names_for(digest)]
    remaining: list[str] = []
    failure, failures_in_a_row = None, 0
    for name in dict.fromkeys(names):
        if failures_in_a_row < _MOST_FAILURES_IN_A_ROW:
            try:
                timeout = min(client.timeout, _DELETE_SECONDS)
                delete_file(client, name, missing_ok=True, timeout=timeout)
                failures_in_a_row = 0
                continue
            except InteractionsError as error:
                failure, failures_in_a_row = error, failures_in_a_row + 1
        remaining.append(name)
    if remaining:
        raise StoreError(
            f"The turns were removed, but deleting their uploads failed ({failure}). These may "
            "remain at Google until they expire or delete_file deletes them: " + " ".join(remaining)
        ) from failure


def _upload(client: Client, name: str | None, inline: InlineFile, deadline: Deadline) -> File:
    sha256 = inline.read_sha256()
    with inline.open() as content:
        mime_type = inline.mime_type or "application/octet-stream"
        size = content.seek(0, os.SEEK_END)
        source = Source(file=content, size=size, mime_type=mime_type)
        transfer = Transfer(client, source, deadline, progress=None)
        file = transfer.run(name=name, display_name=_label(inline.digest, sha256))
    return finish(client, file, deadline, size=size, sha256=sha256)


def _usable(client: Client, name: str, inline: InlineFile, deadline: Deadline) -> File | None:
    """Return the copy with this name, if it is usable. Otherwise delete it, to free the name."""
    try:
        file = wait_for_processing(client, get_file(client, name, timeout=deadline), deadline)
    except MissingFileError:
        return None
    has_expired = file.expires is not None and file.expires <= datetime.now(UTC)
    is_whole = file.display_name == _label(inline.digest, file.sha256)
    is_same = is_whole and inline.matches(size=file.size, sha256=file.sha256)
    if file.state == "ACTIVE" and is_same and not has_expired:
        return file
    delete_file(client, file, missing_ok=True, timeout=deadline)
    return None


def _label(digest: str, sha256: str | None) -> str:
    return f"google-interactions {digest} {sha256}"
