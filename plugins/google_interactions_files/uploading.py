"""Uploads one file, waits until it can be used, and checks that it arrived whole."""

import math
import os
from contextlib import suppress
from typing import Any, Unpack

from google_interactions import (
    APIError,
    Client,
    Deadline,
    DeadlineError,
    InteractionsError,
    Media,
    MediaOptions,
    ProtocolError,
    RequestError,
)

from .api import delete_file, get_file, require_files_api
from .file import File
from .sources import open_source
from .transfer import Progress, Transfer

_FIRST_POLL, _LONGEST_POLL = 0.1, 5.0
_CLEANUP_SECONDS = 10
_LONGEST_DISPLAY_NAME = 512


def upload(
    client: Client,
    path: str | os.PathLike[str] | Media | Any,
    mime_type: str | None = None,
    *,
    display_name: str | None = None,
    progress: Progress | None = None,
    timeout: float | Deadline | None = None,
    **options: Unpack[MediaOptions],
) -> Media:
    """Upload a file of up to 2 GB to Google, which keeps it for 48 hours.

    The file is read piece by piece. After a broken connection or a server's error, the upload
    goes on from the last byte that arrived. This returns once a request can use the file.

    Args:
        client: Its key decides which project gets the file.
        path: A path, a `Media` with data, or an open binary file such as Django's `UploadedFile` or
            Flask's `FileStorage`. An open file is read from its start.
        mime_type: By default, the file's ending or else its content gives the type.
        display_name: What `list_files` shows. The default is the name without its folder.
        progress: Called with the bytes sent so far and the total, after each piece.
        timeout: Seconds for the upload and the processing together, or a hook's deadline. The
            default is the client's.
        options: As for `Media.from_uri`, such as `fps` or `resolution`.

    Returns:
        Media that refers to the upload.

    Raises:
        RequestError: The file is unreadable, empty, over 2 GB or of no known type, or changes
            during the upload.
        CapabilityError: The client is for Vertex AI.
        APIError: The service refuses the file, or cannot process it.
        ProtocolError: The service's hash is not that of the file.
        TransportError: The connection keeps failing, or the time runs out.
    """
    require_files_api(client)
    deadline = _deadline(client, timeout)
    if not isinstance(display_name, str | None):
        raise RequestError(f"display_name must be a string, not {type(display_name).__name__}")
    settings = {**(path.options if isinstance(path, Media) else {}), **options}
    with open_source(path, mime_type) as source:
        # This checks the options before anything is uploaded.
        Media.from_bytes(b" ", source.mime_type, **settings)
        label = (source.name if display_name is None else display_name) or ""
        label = label.encode(errors="replace").decode()[:_LONGEST_DISPLAY_NAME]
        transfer = Transfer(client, source, deadline, progress)
        file = transfer.run(name=None, display_name=label)
    try:
        file = finish(client, file, deadline, size=source.size, sha256=transfer.sha256)
    except DeadlineError:
        raise DeadlineError(
            f"The service was still processing {file.name} when the time ran out. get_file tells "
            "when it is active, and its .media is then ready to use"
        ) from None
    return Media.from_uri(file.uri, source.mime_type, **settings)


def finish(client: Client, file: File, deadline: Deadline, *, size: int, sha256: str) -> File:
    """Return a new upload once it is active. If it failed or is damaged, delete it and raise."""
    file = wait_for_processing(client, file, deadline)
    problem: InteractionsError
    if file.state != "ACTIVE":
        reason = file.error or f"its state is {file.state}"
        problem = APIError(f"The service could not process {file.name}: {reason}")
    elif (file.size, file.sha256) != (size, sha256):
        problem = ProtocolError(
            f"The upload {file.name} does not match the file. The service has {file.size:,} bytes "
            f"with the SHA-256 hash {file.sha256}, and the file {size:,} bytes with {sha256}"
        )
    else:
        return file
    with suppress(InteractionsError):  # The caller needs the first error, and the file will expire.
        delete_file(client, file, timeout=_CLEANUP_SECONDS)
    raise problem


def wait_for_processing(client: Client, file: File, deadline: Deadline) -> File:
    wait = _FIRST_POLL
    while file.state in ("PROCESSING", "STATE_UNSPECIFIED"):
        deadline.sleep(wait)
        wait = min(wait * 1.5, _LONGEST_POLL)
        file = get_file(client, file, timeout=deadline)
    return file


def _deadline(client: Client, timeout: float | Deadline | None) -> Deadline:
    if isinstance(timeout, Deadline):
        return timeout
    if timeout is None:
        return Deadline(client.timeout)
    if type(timeout) not in (int, float) or not 0 < timeout < math.inf:
        raise RequestError(f"timeout must be a positive number of seconds, not {timeout!r:.80}")
    return Deadline(timeout)
