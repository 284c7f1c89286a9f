"""Decides when a chat's turn is saved, and what stays saved after a failure."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from .._connection.deadline import Deadline
from .._errors import ConflictError, ContextLengthError, StoreError
from .._records.reply import Event, Reply, TextDelta, ThoughtDelta
from .._turn.recorder import Recorder
from .._turn.state import TurnState
from .log import Log
from .owner import Owner
from .packing import Packer
from .purges import PurgeGuard
from .removed_files import RemovedFiles
from .setup import ChatSetup
from .stored_turn import StoredTurn

logger = logging.getLogger("google_interactions")

_OVERFLOW_ADVICE = (
    " To keep a chat within the limit, give model.chat() max_history_tokens=, with summarize=True"
    " to keep the gist of what is cut."
)


class Journal(Recorder):
    """Records one driver's work on the turn at `position`.

    `earlier` is the range of the turns whose steps end the history that the driver sends.
    """

    saves = True

    def __init__(
        self,
        setup: ChatSetup,
        log: Log,
        deadline: Deadline,
        turn: TurnState,
        position: int,
        earlier: range,
        purges: PurgeGuard,
    ) -> None:
        self.owner = Owner(log, deadline, setup.chain.client)
        self.head_changes: dict[str, Any] = {}
        """Other fields of the head to write together with the turn."""
        self._setup, self._log, self._deadline = setup, log, deadline
        self._position, self._earlier = position, earlier
        self._packer = Packer(setup.plugins)
        self._removed = RemovedFiles(setup.plugins, setup.chain.client)
        self._purges = purges
        self._original = log.turn(position) if position < log.head.turn_count else None
        self._was_cut_off = self._original is not None and log.head.status != "paused"
        self._started_at_start = turn.started_count
        # These earlier turns are saved again with this one, because they are upgraded to the
        # current format or their unanswered input is withheld.
        self._rewrites: list[StoredTurn] = []
        self._withheld_turns: list[StoredTurn] = []
        if earlier.stop == position:
            self._rewrites = log.turns(log.first_old_turn(earlier.start, position), position)

    def record_takeover(self, turn: TurnState) -> None:
        """Take over an interrupted or queued turn at once, before any request is paid for."""
        if self.owner.turn is None and self._was_cut_off:
            self._save(turn)

    def publish(self, turn: TurnState, *, is_queued: bool) -> None:
        """Save a turn before it is answered, so that any process can follow or resume it."""
        self._require_commits()
        self._save(turn, is_queued=is_queued)

    def record_start(self, turn: TurnState) -> None:
        self._require_commits()
        self._save(turn)

    def record_progress(self, turn: TurnState) -> None:
        if self.owner.turn:
            self._save(turn)

    def record_delta(self, event: Event) -> None:
        saved = self.owner.turn
        if saved and saved.notes["in_background"] and isinstance(event, TextDelta | ThoughtDelta):
            kind = "text" if isinstance(event, TextDelta) else "thought"
            self.owner.add_to_draft((kind, event.text))

    def record_end(self, turn: TurnState) -> Reply[Any]:
        if not self.owner.turn:
            self._deadline.raise_if_cancelled()
        try:
            self._save(turn)
        except StoreError as error:
            error.reply = turn.reply
            raise
        assert self.owner.turn
        reply = super().record_end(turn) if turn.replies else self.owner.turn.reply(turn)
        self.owner.outcome = reply
        self.owner.end()
        self._removed.announce()
        return reply

    def record_failure(self, turn: TurnState, error: BaseException) -> TurnState | None:
        if not self.owner.is_in_own_process:  # A forked child has closed its parent's stream.
            return None
        self.owner.outcome = error
        is_lost = isinstance(error, ConflictError) and self.owner.last_write_failed
        needs_write = self.owner.has_tried_to_write and not (is_lost or self.owner.has_ended)
        self.owner.end(
            last_write=partial(self._save_after_failure, turn) if needs_write else None,
            clean_up=partial(self._report_removed_files, turn, error),
        )
        if isinstance(error, ContextLengthError) and "max_history_tokens" not in self._setup.limits:
            error.message += _OVERFLOW_ADVICE
        if self.owner.is_displaced or is_lost:
            return None
        if not (turn.calls or turn.has_answer or self.owner.turn):
            return None
        origin = (self._log.id, self._log.head.stamp, self._log.token)
        return replace(turn, origin=origin, purge_count=self._purges.count_at_start)

    def withhold_unanswered_input(self, turn: TurnState) -> TurnState | None:
        if turn.rounds or self._earlier.stop != self._position:
            return None
        unanswered: list[StoredTurn] = []
        for position in reversed(self._earlier):
            earlier = self._log.turn(position)
            if earlier.notes["status"] in ("completed", "incomplete", "paused"):
                break
            unanswered.insert(0, earlier)
            if earlier.rounds():  # The service accepted all that came before this turn.
                break
        self._withheld_turns = [
            self._packer.pack(replace(each.state(), withheld=True)) for each in unanswered
        ]
        old, new = (
            [step for each in turns for step in each.replay]
            for turns in (unanswered, self._withheld_turns)
        )
        if old == new:
            return None
        history = turn.continuation.outlines[: turn.first_step - len(old)] + tuple(new)
        continuation = replace(turn.continuation, outlines=history)
        return replace(turn, continuation=continuation, first_step=len(history))

    def keep_input_withheld(self) -> None:
        self._rewrites = self._rewrites[: -len(self._withheld_turns)] + self._withheld_turns

    def _report_removed_files(self, turn: TurnState, error: BaseException) -> None:
        """Tell the plugins of the files that a failed turn has left unused.

        If a deletion, a purge or an undo displaced the turn, that may have come before a plugin had
        made its copy of a file, and so could not remove the copy.
        """
        removed = self._removed
        try:
            if removed.is_wanted and (self.owner.is_displaced or self.owner.has_lost_a_race):
                sent = removed.find_in([self._packer.pack(turn)])
                sent |= removed.find_in_history(turn.continuation)
                removed.add(sent, still_used=removed.find_in_log(self._reread(), 0))
            removed.announce()
        except Exception as failure:  # It must not hide the error that ended the turn.
            error.add_note(str(failure))
            logger.warning("A turn that failed could not clean up its files: %s", failure)

    def _reread(self) -> Log:
        # `ChatSetup.read` would wait for the lease thread, which may be this thread.
        return Log(self._setup.store, self._log.id, self._setup.plugins, None)

    def _require_commits(self) -> None:
        if check := getattr(self._setup.store, "require_commits", None):
            check()

    def _save(self, turn: TurnState, **changes: Any) -> None:
        try:
            with self._purges.writing():
                self._write(turn, changes)
        finally:
            if self._purges.has_refused:
                self.owner.displace()

    def _write(self, turn: TurnState, changes: dict[str, Any]) -> None:
        if turn.replaces is not None and turn.has_answer:
            packed = self._packer.pack(replace(turn, replaces=None, inherited_rounds=None))
            files = self._removed.find_in_log(self._log, turn.replaces)
            self.owner.write(turn.replaces, [packed], removes=True)
            self._removed.add(files, still_used=self._removed.find_in([packed]))
        else:
            turns = [*self._rewrites, self._packer.pack(turn)]
            self.owner.write(
                self._position - len(self._rewrites), turns, **self.head_changes, **changes
            )
            self._rewrites = []

    def _save_after_failure(self, turn: TurnState) -> None:
        if self._log.current().head.writer != self._log.token and not self.owner.turn:
            return  # Nothing of this turn reached the store.
        has_progressed = turn.started_count > self._started_at_start or turn.status != "interrupted"
        if turn.only_repeats and not turn.has_answer and not self._original:
            self.owner.write(self._position, [])
        elif has_progressed or self._was_cut_off or (turn.in_background and self.owner.turn):
            self._save(turn)
        else:  # No call has started after all, so the history goes back to what it was.
            self.owner.write(self._position, [self._original] if self._original else [])
