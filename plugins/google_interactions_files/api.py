"""Gets, lists and deletes uploaded files."""

import re
from collections.abc import Iterator

from google_interactions import (
    APIError,
    CapabilityError,
    Client,
    Deadline,
    Media,
    MissingFileError,
    ProtocolError,
    RequestError,
)
from google_interactions.dialect_kit import expect, is_vertex, optional

from .file import NAME, File, read_file

_LARGEST_PAGE = 100


def get_file(
    client: Client, file: str | Media | File, *, timeout: float | Deadline | None = None
) -> File:
    """Return the service's record of a file. The content of an upload cannot be read back.

    Args:
        client: Its key decides whose files are visible.
        file: What `upload` returned, a `File`, a URI, or a name such as `files/abc123`.
        timeout: Seconds, or a hook's deadline. The default is the client's.

    Raises:
        MissingFileError: The file has expired, was deleted or is another project's.
        CapabilityError: The client is for Vertex AI.
    """
    return read_file(_request(client, "GET", file, timeout))


def delete_file(
    client: Client,
    file: str | Media | File,
    *,
    missing_ok: bool = False,
    timeout: float | Deadline | None = None,
) -> None:
    """Delete a file now, and not when it expires.

    Args:
        client: Its key decides whose files are visible.
        file: As for `get_file`.
        missing_ok: Whether to accept a file that is gone already.
        timeout: Seconds, or a hook's deadline. The default is the client's.

    Raises:
        MissingFileError: The file is gone already, unless `missing_ok` is true.
        CapabilityError: The client is for Vertex AI.
    """
    try:
        _request(client, "DELETE", file, timeout)
    except MissingFileError:
        if not missing_ok:
            raise


def list_files(client: Client) -> Iterator[File]:
    """Return an iterator over the files of the key's project, which fetches page by page.

    Args:
        client: Its key decides whose files are visible.

    Raises:
        CapabilityError: The client is for Vertex AI.
    """
    require_files_api(client)
    return _read_pages(client)


def require_files_api(client: Client) -> None:
    if is_vertex(client.base_url):
        raise CapabilityError(
            "Vertex AI has no Files API, so nothing can be uploaded to it. Put the file in Cloud "
            "Storage, and pass its gs:// address to Media.from_uri"
        )


def _read_pages(client: Client) -> Iterator[File]:
    params: dict[str, str | int] = {"pageSize": _LARGEST_PAGE}
    seen_tokens = set()
    while True:
        page = expect(client.request("GET", "files", params=params).json(), dict, "A file list")
        yield from map(read_file, optional(page, "files", list) or ())
        token = optional(page, "nextPageToken", str)
        if not token:
            return
        if token in seen_tokens:
            raise ProtocolError(
                "The service's list of files repeats a page token, so it has no end"
            )
        seen_tokens.add(token)
        params["pageToken"] = token


def _request(
    client: Client, method: str, file: str | Media | File, timeout: float | Deadline | None
) -> object:
    require_files_api(client)
    name = _name_of(file)
    try:
        response = client.request(method, name, timeout=timeout)
    except APIError as error:
        # Google answers 403 for a missing file, but a gateway may answer 404.
        if error.status_code != 404 or isinstance(error, MissingFileError):
            raise
        raise MissingFileError(error.message, status_code=404, code=error.code) from None
    return response.json() if method == "GET" else None


def _name_of(file: object) -> str:
    text = file.name if isinstance(file, File) else file.uri if isinstance(file, Media) else file
    if isinstance(text, str):
        name = text if "/" in text else f"files/{text}"
        if found := re.fullmatch(rf"(?:https?://[^?#]+/)?({NAME})", name):
            return found[1]
    raise RequestError(
        f"{file!r:.200} is not an uploaded file. Give what upload() returned, or a name such as "
        "'files/abc123'"
    )
