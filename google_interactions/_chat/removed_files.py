"""Tells the plugins which files left a conversation, so that they can delete their own copies."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from .._errors import InteractionsError
from .._foreign import foreign_errors
from .._plugins.manager import Plugins
from .._prepare.linking import media_in
from .._records.attachments import Attachment, find_references
from .._records.continuation import Continuation
from .._records.links import InlineFile
from .._stores.adapter import as_indexed
from .._stores.store import Store
from .log import Log
from .stored_turn import StoredTurn

logger = logging.getLogger("google_interactions")


class RemovedFiles:
    """Collects files, and announces them when its block ends. With no listener it reads nothing."""

    def __init__(self, plugins: Plugins, client: object) -> None:
        self._plugins, self._client = plugins, client
        self.is_wanted = plugins.implements("conversation_deleted")
        self._files: dict[str, Attachment] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.announce()

    def find_in_conversation(self, store: Store, id: str) -> dict[str, Attachment]:
        """Return a conversation's files. This never fails, so a damaged one can be deleted."""
        found: dict[str, Attachment] = {}
        if self.is_wanted:
            try:
                return self.find_in_log(Log(store, id, self._plugins, None), 0)
            except InteractionsError:
                try:
                    for entry in as_indexed(store).read(id).entries:
                        found |= find_references(entry)
                except InteractionsError as error:
                    logger.warning("A deleted conversation's files could not be listed: %s", error)
        return found

    def find_in_log(self, log: Log, start: int) -> dict[str, Attachment]:
        """Return the files of the turns from `start` on."""
        return self.find_in(log.turns(start, log.head.turn_count)) if self.is_wanted else {}

    def find_in(self, turns: Iterable[StoredTurn]) -> dict[str, Attachment]:
        if not self.is_wanted:
            return {}
        found: dict[str, Attachment] = {}
        for turn in turns:
            found |= self._find(turn.notes["dialect"], turn.replay, turn.attachments)
        return found

    def find_in_history(self, history: Continuation) -> dict[str, Attachment]:
        return self._find(history.dialect, history.outlines, history.attachments)

    def add(self, files: dict[str, Attachment], still_used: Iterable[str] = ()) -> None:
        self._files |= {digest: files[digest] for digest in files.keys() - still_used}

    def announce(self) -> None:
        files, self._files = list(self._files.values()), {}
        if files:
            with foreign_errors:
                self._plugins.hook.conversation_deleted(client=self._client, attachments=files)

    def _find(
        self, dialect: str, steps: Sequence[bytes], attachments: Mapping[str, Attachment]
    ) -> dict[str, Attachment]:
        files = list(attachments.values())
        for media in media_in(steps, attachments, self._plugins.dialect(dialect), over=0):
            if media.uri is None:  # A small file is inside its step, and is no attachment.
                files.append(InlineFile(media).attachment)
        # Keep only each file's hash and size, so that a large purge holds no file in memory.
        return find_references(b"".join(file.reference for file in files))
