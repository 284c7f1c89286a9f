"""The one writer of a running turn, and the thread that keeps its lease and saves its draft."""

import atexit
import gc
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from itertools import groupby
from typing import Any

from .._connection.deadline import Deadline, WaitReason
from .._errors import ConflictError, StoreError, TransportError
from .._records.reply import Reply
from .head import LEASE_SECONDS, Head
from .log import DraftItem, Log
from .stored_turn import StoredTurn

_TICK_SECONDS = 0.5  # How often the draft is saved, and the head is checked for a stop.
_RENEWAL_SECONDS = 5.0
_SECONDS_TO_WAIT = 10.0

_owners: dict[str, "Owner"] = {}
_ended: deque[str] = deque(maxlen=1000)  # The tokens of owners whose last write may have failed.
_dropped: set["Owner"] = set()  # The garbage collector closed their streams.
_collecting: set[int] = set()  # The threads on which the garbage collector is running.


class Owner:
    """The only writer of a running turn. It holds a lease, which a background thread renews.

    Followers in this process read `turn` and `draft` under the `changed` lock, without going to the
    store.
    """

    def __init__(self, log: Log, deadline: Deadline, client: object) -> None:
        self.log, self._deadline, self._pid = log, deadline, os.getpid()
        # The clean-up of a dropped stream uses the client, which must not be collected with it.
        self._client = client
        self.changed = threading.Condition()
        self.turn: StoredTurn | None = None
        """The turn as it was last saved."""
        self.draft: list[DraftItem] = []
        self.has_ended = self.is_displaced = self.has_tried_to_write = False
        self.outcome: Reply[Any] | BaseException | None = None
        self._writing = threading.RLock()
        self._saved_items = self._tried_items = 0
        self.last_write_failed = False
        """Whether the last write of the turn failed, so that what is stored is unknown."""
        self.has_lost_a_race = False
        """Whether a write of the turn was refused, because another request had changed the chat."""
        self._is_idle = True
        self._lease_thread: threading.Thread | None = None
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    @property
    def is_in_own_process(self) -> bool:
        return os.getpid() == self._pid

    @property
    def is_working(self) -> bool:
        """Whether the turn is still active. An abandoned stream is not, after its deadline."""
        try:
            return not self.has_ended and (self._deadline.in_tool or self._deadline.remaining() > 0)
        except TransportError:
            return False

    @property
    def waiting_for(self) -> WaitReason | None:
        return self._deadline.waiting_for

    def write(self, keep: int, turns: Sequence[StoredTurn], **changes: Any) -> None:
        """Save the turn, which is the last of `turns`. A running one gets a lease."""
        is_running = bool(turns) and turns[-1].notes["status"] == "running"
        with self._writing:
            self.has_tried_to_write = self.last_write_failed = True
            lease_end = time.time() + LEASE_SECONDS if is_running else 0
            try:
                self.log.write_turns(keep, turns, lease_end=lease_end, **changes)
            except ConflictError:
                self.has_lost_a_race = True
                raise
            self.last_write_failed = False
            with self.changed:
                self.turn, self.draft = turns[-1] if turns else None, []
                self._saved_items = self._tried_items = 0
                self.changed.notify_all()
        if is_running and not (self._lease_thread or changes.get("is_queued")):
            self._start_lease_thread()

    def add_to_draft(self, item: DraftItem) -> None:
        with self.changed:
            self.draft.append(item)
            self.changed.notify_all()
        if self._is_idle:  # The first piece after a silence is saved at once.
            self._is_idle = False
            self._jobs.put(self.tick)

    def end(
        self,
        last_write: Callable[[], None] | None = None,
        clean_up: Callable[[], None] | None = None,
    ) -> None:
        """Release the turn.

        `last_write` saves how it ended, and its failure is ignored. `clean_up` runs after that.
        """

        def finish() -> None:
            try:
                if last_write and not self.is_displaced:
                    with suppress(Exception):  # The caller gets the error that ended the turn.
                        last_write()
                    self.release()
            finally:  # If the store is unreachable, other processes wait for the lease to expire.
                if self.last_write_failed or self.log.head.lease_end:
                    _ended.append(self.log.token)
                _owners.pop(self.log.token, None)
                with self.changed:
                    self.has_ended = True
                    self.changed.notify_all()
                self._jobs.put(None)
            if clean_up:
                clean_up()

        def finish_dropped() -> None:
            try:
                finish()
            finally:
                _dropped.discard(self)

        if self._lease_thread and threading.get_ident() in _collecting:
            _dropped.add(self)  # This thread may be inside the store, holding its lock.
            self._jobs.put(finish_dropped)
        else:
            finish()

    def wait_for_last_write(self) -> None:
        if self._lease_thread and self.is_in_own_process:
            self._lease_thread.join(_SECONDS_TO_WAIT)

    def displace(self) -> None:
        self.is_displaced = True
        self._deadline.cancel()
        with self.changed:
            self.changed.notify_all()

    def tick(self) -> None:
        """Notice a stop, save new text and renew the lease."""
        with self._writing, suppress(StoreError):
            if (
                self.has_ended
                or self.is_displaced
                or self.last_write_failed
                or not self.log.head.lease_end
            ):
                return
            now = self.log.current()
            # Our write is inside a test's open transaction, so this thread cannot see it.
            if now.revision < self.log.revision:
                return
            if now.head.writer != self.log.token:
                self.displace()
                return
            with self.changed:
                # A write that seemed to fail may have been made, and followers may have read it,
                # so it is repeated exactly.
                self._tried_items = self._tried_items or len(self.draft)
                piece = _merged(self.draft[self._saved_items : self._tried_items])
            self._is_idle = not piece
            lease_end = time.time() + LEASE_SECONDS
            is_due = lease_end - self.log.head.lease_end > _RENEWAL_SECONDS
            reason = self.waiting_for
            if piece or (self.is_working and (is_due or reason != self.log.head.waiting_for)):
                keep = self.log.length_before_head
                self.log.write_draft(keep, piece, lease_end=lease_end, waiting_for=reason)
            self._saved_items, self._tried_items = self._tried_items, 0

    def release(self) -> None:
        """End the lease of a turn that is still stored as running."""
        with self._writing, suppress(StoreError):
            if self.log.head.lease_end and not (self.has_ended or self.last_write_failed):
                self.log.write_draft(self.log.length_before_head, (), lease_end=0)

    def release_at_exit(self) -> None:
        if not self._deadline.in_tool:  # The exit waits for a tool, whose result is then saved.
            self.release()

    def _start_lease_thread(self) -> None:
        if _note_collection not in gc.callbacks:
            gc.callbacks.append(_note_collection)
        _owners[self.log.token] = self
        # The thread gets the caller's context variables, which a store may use to choose a
        # database.
        self._lease_thread = threading.Thread(
            target=copy_context().run,
            args=(self._serve_lease,),
            name="google-interactions-lease",
            daemon=True,
        )
        self._lease_thread.start()

    def _serve_lease(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                job = self.tick
            if job is None:
                return
            job()


def local_owner(head: Head) -> Owner | None:
    owner = _owners.get(head.writer)
    return owner if owner and owner.is_in_own_process else None


def wait_for_dropped_streams(chat_id: str) -> None:
    """Let the lease threads make the last writes of this chat's garbage-collected streams."""
    for owner in list(_dropped):
        if owner.log.id == chat_id:
            owner.wait_for_last_write()


def is_running(head: Head) -> bool:
    """Whether a conversation's last turn has a live owner, or has just been queued for one."""
    if head.status != "running" or head.writer in _ended:
        return False
    owner = local_owner(head)
    if owner in _dropped:
        return False
    return bool(owner and owner.is_working) or time.time() < head.lease_end


def status_of(head: Head) -> str:
    return "interrupted" if head.status == "running" and not is_running(head) else head.status


def _merged(items: Sequence[DraftItem]) -> list[DraftItem]:
    runs = groupby(items, key=lambda item: item[0])
    return [(kind, "".join(text for _, text in run)) for kind, run in runs]


def _note_collection(phase: str, _: object) -> None:
    (_collecting.add if phase == "start" else _collecting.discard)(threading.get_ident())


@atexit.register
def _release_leases() -> None:
    """Release this process's leases at exit, so that other processes need not wait for them."""
    for owner in list(_owners.values()):
        if owner.is_in_own_process:
            owner.release_at_exit()
    for owner in list(_dropped):
        owner.wait_for_last_write()
