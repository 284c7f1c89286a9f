"""One conversation's entries: reading those that are needed, and writing by compare-and-swap."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from .._errors import ConflictError, StoreError
from .._json import encode_json
from .._plugins.manager import Plugins
from .._records.attachments import Attachment, as_stored, find_references
from .._stores.adapter import as_indexed
from .._stores.entries import Entry, IndexKey, index_key, is_head, seal, unseal, unseal_steps
from .._stores.store import Store
from .head import Head, now_in_microseconds
from .importing import turn_from_version_1
from .packing import Packer
from .stored_turn import StoredTurn

DraftItem: TypeAlias = tuple[str, str]
"""The kind of a delta, which is `text` or `thought`, and its text."""

CHANGED = "The conversation was changed by another request meanwhile"

_OPENING_LENGTH = 60


class Log:
    """A conversation as it was when it was read, and then as this object's writes left it.

    `last` is the number of turns that are read at once, or None for all. Others are read when they
    are needed, which raises `ConflictError` if the turns have changed by then.
    """

    def __init__(self, store: Store, id: str, plugins: Plugins, last: int | None) -> None:
        self.id, self.token = id, os.urandom(8).hex()
        self.store, self._plugins = as_indexed(store), plugins
        self._serial = 0
        self._turns: dict[int, StoredTurn] = {}
        self._read(0 if last is None else -last - 1)
        # The last entries may be pieces of a running reply. If so, the turns lie further back.
        while last and self._first > max(self.head.turn_count - last, 0):
            self._read(max(self.head.turn_count - last, 0))

    def turns(self, start: int, stop: int) -> list[StoredTurn]:
        self._fetch(start, stop)
        return [self.turn(position) for position in range(start, stop)]

    def turn(self, position: int) -> StoredTurn:
        if position not in self._turns:
            self._fetch(position, position + 1)
            entry = self._entries[position]
            version, lines = unseal(entry, position)
            if version == 1:
                state = turn_from_version_1(lines, position, self._plugins)
                self._turns[position] = Packer(self._plugins).pack(state)
            else:
                attachments = find_references(entry, self.store.attachment)
                self._turns[position] = StoredTurn(lines, attachments, self._plugins)
        return self._turns[position]

    def last_turn(self) -> StoredTurn | None:
        return self.turn(self.head.turn_count - 1) if self.head.turn_count else None

    def instruction_position(self) -> int | None:
        """Return the position of the turn that holds the system instruction in force, if any."""
        last = self.last_turn()
        instruction: str | int | None = last.notes["instruction"] if last else None
        return self.head.turn_count - 1 if isinstance(instruction, str) else instruction

    def position_of(self, turn_id: str) -> int | None:
        """Find a turn by its id. The search starts at the end, since the turn is usually recent."""
        stop, step = self.head.turn_count, 2
        while stop:
            start = max(stop - step, 0)
            for position, turn in enumerate(self.turns(start, stop), start):
                if turn.id == turn_id:
                    return position
            stop, step = start, step * 2
        return None

    def replay(self, start: int, stop: int) -> tuple[list[bytes], dict[str, Attachment]]:
        """Return the steps of a range of turns, and their attachments. This parses nothing."""
        self._fetch(start, stop)
        lines = unseal_steps([self._entries[position] for position in range(start, stop)], start)
        if lines is not None:
            return lines.split(b"\n")[1:], find_references(lines, self.store.attachment)
        turns = self.turns(start, stop)  # This upgrades an old turn, and reports a damaged one.
        attachments = {key: each for turn in turns for key, each in turn.attachments.items()}
        return [step for turn in turns for step in turn.replay], attachments

    def first_old_turn(self, start: int, stop: int) -> int:
        """Return `start` if that turn is still in format version 1, and otherwise `stop`."""
        return start if start < stop and self._entries[start].startswith(b"1") else stop

    def draft(self, skip: int = 0) -> list[list[DraftItem]]:
        """Return the pieces of the running reply, but for the first `skip`."""
        positions = range(self.head.turn_count + skip, self.length_before_head)
        self._fetch(positions.start, positions.stop)
        lines = (unseal(self._entries[position], position)[1][0] for position in positions)
        return [[(kind, text) for kind, text in json.loads(line)["draft"]] for line in lines]

    def write_turns(
        self, keep: int, turns: Sequence[StoredTurn], *, removes: bool = False, **changes: Any
    ) -> None:
        """Keep the first `keep` turns, and write `turns` after them. `changes` go to the head.

        `removes` is true if the turns after `keep` are deleted, and false if they are only saved
        again.
        """
        count, now = keep + len(turns), now_in_microseconds()
        stamp = self._next_stamp()
        head: dict[str, Any] = {
            "stamp": stamp,
            "turn_stamp": stamp,
            "turn_count": count,
            "status": turns[-1].notes["status"] if turns else self._status_before(keep),
            "updated": now,
            "lease_end": 0,
            "is_queued": False,
            "waiting_for": None,
        }
        if not self.head.turn_count and not self.head.created:
            head["created"] = now
        # A first turn is saved again for each of its calls, and its opening stays the same.
        is_resave = bool(turns) and 0 in self._turns and self._turns[0].id == turns[0].id
        if keep == 0 and not (is_resave and turns[0].notes["status"] == "running"):
            head["opening"] = opening_of(turns[0]) if turns else None
        if removes and self.head.selection and self.head.selection.start > keep:
            head["selection"] = None  # The summary describes turns that no longer exist.
        entries = [
            Entry(seal(turn.lines, position), as_stored(turn.attachments))
            for position, turn in enumerate(turns, keep)
        ]
        self._write(keep, entries, head | changes)
        if removes:
            self.store.erase_replaced()
        for position, turn in enumerate(turns, keep):
            self._turns[position], self._entries[position] = turn, entries[position - keep].data

    def write_draft(self, keep: int, piece: Sequence[DraftItem], **changes: Any) -> None:
        """Keep the first `keep` entries, add a piece of the running reply, and change the head."""
        entries = [Entry(seal([encode_json({"draft": piece})], keep), {})] if piece else []
        self._write(keep, entries, {"stamp": self._next_stamp(), **changes})

    def write_head(self, **changes: Any) -> None:
        """Change only the head. A turn that is under way does not conflict with this."""
        self._write(self.length_before_head, [], changes)

    def current(self) -> "Snapshot":
        """Read the revision and the head again."""
        revision, length, entries = self.store.read(self.id, -1)
        return Snapshot(
            revision=revision,
            head=read_head(revision, length, entries[-1] if entries else b""),
        )

    def _read(self, start: int) -> None:
        self.revision, length, entries = self.store.read(self.id, start)
        if length and not entries:  # The conversation has shrunk since the last read.
            self._read(0)
            return
        self._first = length - len(entries)
        self._entries = dict(enumerate(entries, self._first))
        self.head = read_head(self.revision, length, entries[-1] if entries else b"")
        self.length_before_head = length - (bool(entries) and is_head(entries[-1]))
        if self.head.turn_count > self.length_before_head:
            raise StoreError("The conversation is damaged: some of its turns are missing")

    def _fetch(self, start: int, stop: int) -> None:
        stop = min(stop, self._first)
        if start >= stop or all(position in self._entries for position in range(start, stop)):
            return
        revision, _, entries = self.store.read(self.id, start, stop)
        if revision != self.revision and not self._is_same_history(self.current().head):
            raise ConflictError(CHANGED)
        self._entries.update(enumerate(entries, start))

    def _write(self, keep: int, entries: list[Entry], changes: dict[str, Any]) -> None:
        while True:
            head, end = replace(self.head, **changes), keep + len(entries)
            is_blank = not (end or head.title or head.metadata)
            last = [] if is_blank else [Entry(seal([head.pack()], end), {})]
            key = IndexKey(head.updated, head.status)
            try:
                self.store.write(self.id, self.revision, keep, entries + last, key)
                break
            except ConflictError:
                # The conflict is harmless if only the title or the metadata changed, or if an
                # earlier write of ours succeeded although it reported a failure.
                now = self.current()
                if now.revision == self.revision or not self._is_same_history(now.head):
                    raise
                self.revision, self.head = now.revision, now.head
        self.revision += 1
        self.head = read_head(self.revision, 0, b"") if is_blank else head
        self.length_before_head = end

    def _status_before(self, position: int) -> str:
        """Return the status of the turn before `position`.

        The turn's checksum is not verified, so that several damaged turns can be undone in a row.
        """
        if not position:
            return ""
        self._fetch(position - 1, position)
        return index_key(self._entries[position - 1]).status

    def _is_same_history(self, head: Head) -> bool:
        return head.stamp == self.head.stamp or head.writer == self.token

    def _next_stamp(self) -> str:
        self._serial += 1
        return f"{self.token}.{self._serial}"


@dataclass(frozen=True)
class Snapshot:
    revision: int
    head: Head


def read_head(revision: int, length: int, last_entry: bytes) -> Head:
    """Return a conversation's head. An empty one has none, and neither has one in version 1."""
    if length:
        _, lines = unseal(last_entry, length - 1)
        if is_head(last_entry):
            return Head.unpack(lines[0])
    return Head(
        stamp=f"revision-{revision}", turn_count=length, status=index_key(last_entry).status
    )


def opening_of(turn: StoredTurn) -> str:
    text = next((each.text for each in turn.messages() if each.role == "user" and each.text), "")
    words = " ".join(text[: 10 * _OPENING_LENGTH].split())
    return words if len(words) <= _OPENING_LENGTH else words[: _OPENING_LENGTH - 1].rstrip() + "…"
