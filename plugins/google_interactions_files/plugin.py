"""`Uploads`: sends each large file once, and refers to it from then on."""

import os
from collections.abc import Generator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from google_interactions import (
    Client,
    Deadline,
    Delta,
    InlineFile,
    Link,
    MissingFileError,
    Reply,
    Request,
    RequestError,
    Send,
    hookimpl,
)
from google_interactions.dialect_kit import is_vertex
from google_interactions.store_kit import Attachment

from .api import require_files_api
from .copies import delete_copies, find_copy, make_copy, names_for
from .known import KnownCopies

_GOOGLE_DIALECTS = ("google_interactions", "google_genai")


class Uploads:
    """A plugin that uploads the large files in every call, and sends references in their place.

    It covers new input, tool results and earlier turns. Google keeps each upload for 48 hours.
    Replies, continuations and chats keep the bytes, so a file is uploaded again if it is gone.

    Args:
        over: A file is uploaded if it has more bytes than this.

    Raises:
        RequestError: `over` is not a whole number, zero or more.
    """

    cache_neutral = True

    def __init__(self, over: int = 1_000_000) -> None:
        if type(over) is not int or over < 0:
            raise RequestError(f"over must be a whole number of bytes, not {over!r:.80}")
        self.over = over
        # Each client may have another key, and a forked child must not wait on its parent's locks.
        self._known: dict[int, WeakKeyDictionary[Client, KnownCopies]] = {}

    def __repr__(self) -> str:
        return f"Uploads(over={self.over})"

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return type(self), (self.over,)

    # This hook is the innermost, so that a cache or a guardrail can answer before any upload.
    @hookimpl(trylast=True)
    def wrap_request(
        self, request: Request, send: Send, client: Client, deadline: Deadline
    ) -> Generator[Delta, None, Reply[Any]] | None:
        if request.dialect not in _GOOGLE_DIALECTS:
            return None
        files = send.inline_files(request, over=self.over)
        if not files:
            return None
        require_files_api(client)
        return _RequestWithUploads(
            request=request,
            files=files,
            send=send,
            client=client,
            deadline=deadline,
            known=self._known_to(client),
        ).flow()

    @hookimpl
    def conversation_deleted(self, client: Client, attachments: Sequence[Attachment]) -> None:
        if is_vertex(client.base_url):
            return
        known = self._known_to(client)
        delete_copies(
            client,
            {x.digest: known.forget(x.digest) for x in attachments if x.file_size > self.over},
        )

    def _known_to(self, client: Client) -> KnownCopies:
        by_client = self._known.setdefault(os.getpid(), WeakKeyDictionary())
        return by_client.setdefault(client, KnownCopies())


class _RequestWithUploads:
    """One request that has large files."""

    def __init__(
        self,
        request: Request,
        files: Sequence[InlineFile],
        send: Send,
        client: Client,
        deadline: Deadline,
        known: KnownCopies,
    ) -> None:
        self._request, self._files, self._send = request, files, send
        self._client, self._deadline, self._known = client, deadline, known

    def flow(self) -> Generator[Delta, None, Reply[Any]]:
        links = self._links()
        answer, has_output = self._send(self._with(links)), False
        try:
            for delta in answer:
                has_output = True
                yield delta
            return answer.reply()
        except MissingFileError as error:
            for file in self._files:
                self._known.forget(file.digest)
            if has_output or self._blames_callers_file(error, links):
                raise
        # An upload has expired, was deleted, or belongs to the key that was in use before.
        reply: Reply[Any] = yield from self._send(self._with(self._links()))
        return reply

    def _links(self) -> list[Link]:
        if not all(self._known.get(file.digest) for file in self._files):
            # A request that the gate or an audit refuses must leave no file at Google.
            self._send.check(self._with([self._expected_link(file) for file in self._files]))
        return [self._link(file) for file in self._files]

    def _expected_link(self, file: InlineFile) -> Link:
        uri = f"{self._client.base_url}/{names_for(file.digest)[0]}"
        return Link(file=file, uri=uri)

    def _link(self, file: InlineFile) -> Link:
        client, deadline = self._client, self._deadline
        with self._known.locked(file.digest, deadline):
            copy = (
                self._known.get(file.digest)
                or find_copy(client, file, deadline)
                or make_copy(client, file, deadline)
            )
            self._known.remember(file.digest, copy)
        return Link(file=file, uri=copy.uri, size=copy.size, sha256=copy.sha256)

    def _with(self, links: Sequence[Link]) -> Request:
        return self._request.replace(links=(*self._request.links, *links))

    @staticmethod
    def _blames_callers_file(error: MissingFileError, links: Sequence[Link]) -> bool:
        """Whether the missing file is one that the caller linked, and not one of this plugin's."""
        return not any(link.uri.rpartition("/")[2] in error.message for link in links)
