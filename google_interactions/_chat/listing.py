"""Listing conversations, and deleting them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, get_args

from .._errors import ConflictError, RequestError, StoreError
from .._plugins.manager import Plugins
from .._records.text import check_text
from .._stores.adapter import as_indexed, position_in_pages
from .._stores.entries import IndexKey
from .._stores.indexed import Listing
from .._stores.store import Store
from .._turn.state import TurnStatus
from .head import Head, now_in_microseconds
from .log import Log, opening_of, read_head
from .owner import status_of
from .purges import announce_purge
from .removed_files import RemovedFiles
from .turn import as_datetime

if TYPE_CHECKING:
    from datetime import datetime

_MAX_PAGE = 1000
_PURGE_PAGE = 200


@dataclass(frozen=True)
class Conversation:
    """One stored conversation, as `Client.conversations` lists it."""

    id: str
    title: str
    """The title that `Chat.update` set, or else the start of the first message."""
    metadata: dict[str, Any]
    created: datetime | None
    """In UTC. Release 0.1 kept no times, so in its conversations they may be None."""
    updated: datetime | None
    status: TurnStatus | None
    """The last turn's status. It is None if there is no turn, or if the conversation is damaged."""
    cursor: str = field(repr=False)
    """Pass it as `after` to list the conversations that follow this one."""


def conversations(
    store: Store, plugins: Plugins, prefix: str, status: str | None, limit: int, after: str | None
) -> list[Conversation]:
    check_text(prefix, "The prefix")
    if status is not None and status not in get_args(TurnStatus):
        raise RequestError(f"status must be one of {', '.join(get_args(TurnStatus))}")
    if type(limit) is not int or not 1 <= limit <= _MAX_PAGE:
        raise RequestError(f"limit must be a whole number from 1 to {_MAX_PAGE:,}")
    # A turn whose owner died is still stored as running.
    statuses = status and ([status, "running"] if status == "interrupted" else [status])
    listed = _all_pages(store, prefix, statuses or None, limit, _parse_cursor(after))
    described = (_describe(store, plugins, each) for each in listed)
    return list(islice((each for each in described if status in (None, each.status)), limit))


def purge(
    store: Store, plugins: Plugins, client: object, prefix: str, before: datetime | None
) -> int:
    check_text(prefix, "The prefix")
    if before is not None and getattr(before, "tzinfo", None) is None:
        raise RequestError("before must be a datetime with a time zone")
    if before is None or before.timestamp() > time.time():
        announce_purge(as_indexed(store), prefix)
    # The plugins are told last, so that the conversation is deleted even if one of them fails.
    with RemovedFiles(plugins, client) as removed:
        if before is None:
            ids = store.ids(prefix)
            for id in ids:
                _delete(store, removed, id)
            return len(ids)
        count, unreadable, limit = 0, [], int(before.timestamp() * 1_000_000)
        for listing in _all_pages(store, prefix, None, _PURGE_PAGE, (limit, b"")):
            try:
                read_head(0, listing.length, listing.last_entry)
            except StoreError:  # It must not keep the others from being purged.
                unreadable.append(listing.id)
                continue
            with suppress(ConflictError):  # It has just been used.
                count += _expire(store, plugins, removed, listing.id, limit)
    if unreadable:
        raise StoreError(
            f"The purge deleted {count:,} conversations, and kept {len(unreadable):,} whose age "
            f"cannot be read, such as {', '.join(map(repr, unreadable[:10]))}. They are damaged, "
            "or a later release wrote them. chat.delete() removes one"
        )
    return count


def delete(store: Store, plugins: Plugins, client: object, id: str) -> None:
    with RemovedFiles(plugins, client) as removed:
        _delete(store, removed, id)


def _delete(store: Store, removed: RemovedFiles, id: str) -> None:
    files = removed.find_in_conversation(store, id)
    store.delete(id)
    removed.add(files)


def _expire(store: Store, plugins: Plugins, removed: RemovedFiles, id: str, limit: int) -> bool:
    log = Log(store, id, plugins, 0)
    if not log.head.updated and limit <= now_in_microseconds():
        if log.head.turn_count:  # Its age is unknown, so it counts from now.
            log.write_head(updated=now_in_microseconds())
        return False
    if log.head.updated >= limit:
        return False
    files = removed.find_in_conversation(store, id)
    log.store.write(id, log.revision, 0, (), IndexKey(0, ""))
    removed.add(files)
    return True


def _all_pages(
    store: Store,
    prefix: str,
    statuses: list[str] | None,
    size: int,
    after: tuple[int, bytes] | None,
) -> Iterator[Listing]:
    while True:
        page = as_indexed(store).page(prefix, statuses, size, after)
        yield from page
        if len(page) < size:
            return
        after = position_in_pages(page[-1].id, page[-1].updated)


def _describe(store: Store, plugins: Plugins, listing: Listing) -> Conversation:
    head, title = Head(stamp=""), None
    with suppress(StoreError):  # One damaged conversation must not hide the others.
        head = read_head(0, listing.length, listing.last_entry)
        title = head.title or head.opening
        if title is None and head.turn_count:  # Release 0.1 kept no titles.
            title = opening_of(Log(store, listing.id, plugins, 0).turn(0))
    updated, digest = position_in_pages(listing.id, listing.updated)
    status: Any = status_of(head) or None
    return Conversation(
        id=listing.id,
        title=title or "",
        metadata=head.metadata,
        created=as_datetime(head.created / 1_000_000),
        updated=as_datetime(head.updated / 1_000_000),
        status=status,
        cursor=f"{updated}-{digest.hex()}",
    )


def _parse_cursor(cursor: str | None) -> tuple[int, bytes] | None:
    if cursor is None:
        return None
    with suppress(ValueError, AttributeError):
        updated, digest = cursor.split("-")
        if len(updated) < 19 and len(digest) == 64:
            return int(updated), bytes.fromhex(digest)
    raise RequestError("after= takes the cursor of a listed conversation")
