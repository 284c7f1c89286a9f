"""Threads that take a row, send it and write down how it went, until there is a reason to stop."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from google_interactions import RequestError

from .answering import RowResult
from .checking import CheckedInput
from .directory import Directory
from .prompts import Prompt, UnloadedPrompt
from .summary import Summary

logger = logging.getLogger("google_interactions.batch")

_REPORT_SECONDS = 0.1
_MOST_LOST_IN_A_ROW = 10


@dataclass
class Runner:
    """A thread saves its row before it takes another, so a kill loses only rows in flight."""

    send: Callable[[Prompt], RowResult]
    backlog: CheckedInput
    directory: Directory
    max_cost: Decimal | None
    wait_for_quota: bool
    report: Callable[[Summary], object]

    def __post_init__(self) -> None:
        self._rows = iter(self.backlog.to_send)
        self._changed = threading.Condition()  # Guards all that follows, and the directory.
        self._taken = self._in_flight = self._sent = self._lost_in_a_row = 0
        self._stopped: str | None = None
        self._quota_back = 0.0
        self._crash: BaseException | None = None
        self._abandoned = False
        self._over = threading.Event()
        self._start = time.monotonic()

    def run(self, concurrency: int) -> Summary:
        try:
            for _ in range(min(concurrency, len(self.backlog.to_send))):
                context = contextvars.copy_context()  # So that traces keep their parent.
                threading.Thread(target=context.run, args=[self._work], daemon=True).start()
            self._watch()
        except BaseException as error:
            self._stop("Interrupted" if isinstance(error, KeyboardInterrupt) else repr(error))
            # The rows in flight are paid for. A second interruption gives them up.
            if isinstance(error, KeyboardInterrupt):
                self._watch()
            self._over.wait()
            raise
        finally:
            with self._changed:
                self._abandoned = True
        if self._crash:
            raise self._crash
        if self._stopped:
            logger.warning("The batch stopped early: %r", self._stopped)
        return self._summary()

    def _watch(self) -> None:
        self._signal()
        while not self._over.is_set():
            self.report(self._summary())
            self._over.wait(_REPORT_SECONDS)
        self.report(self._summary())

    def _work(self) -> None:
        while self._admit():
            try:
                with self._changed:
                    draft, digest = next(self._rows)
                while self._attempt(draft, digest) and self._wait_out_quota():
                    pass
            except BaseException as error:  # Such as a full disk.
                self._crash = error
                self._stop(repr(error))
            with self._changed:
                self._in_flight -= 1
                self._signal()

    def _admit(self) -> bool:
        """Wait until another row may start, or return False if none will."""
        with self._changed:
            while not self._stopped and self._taken < len(self.backlog.to_send):
                if self.max_cost is None or self.directory.spending.allows_another(
                    self.max_cost, self._in_flight
                ):
                    self._taken += 1
                    self._in_flight += 1
                    return True
                if self._in_flight:
                    self._changed.wait()
                elif self.directory.spending.cost is None:
                    self._stop("A reply's price is unknown, so the spending cap cannot be kept")
                else:
                    self._stop(f"Another row could pass the spending cap of ${self.max_cost:f}")
            return False

    def _attempt(self, draft: UnloadedPrompt, digest: str) -> bool:
        """Send a row and save its outcome. Return whether it should wait for the quota."""
        with self._changed:
            self.directory.start(draft.id)
        try:
            prompt = draft.load()
            if prompt.attachments and prompt.digest != digest:
                raise RequestError("An attachment changed after the run began")
        except RequestError as error:
            outcome = RowResult.failed(error)
        else:
            outcome = self.send(prompt)
        with self._changed:
            if self._abandoned:
                return False
            if self.max_cost is not None and draft.id not in self.directory.failed:
                self._count_losses(outcome)
            self.directory.end({"id": draft.id, **outcome.record, "prompt_digest": digest})
            if self.wait_for_quota and outcome.retry_after is not None:
                self._quota_back = time.monotonic() + outcome.retry_after
                return True
            if outcome.stop:
                self._stop(outcome.stop)
            else:
                self._sent += 1
            return False

    def _count_losses(self, outcome: RowResult) -> None:
        """An outage must not use up the cap, nor timeouts go on while no row has set a price.

        Rows that failed in an earlier run are left out, or they would stop every later one.
        """
        lost = outcome.record["status"] == "failed" and outcome.record["lost_requests"]
        self._lost_in_a_row = self._lost_in_a_row + 1 if lost else 0
        if self._lost_in_a_row >= _MOST_LOST_IN_A_ROW:
            self._stop(
                f"{_MOST_LOST_IN_A_ROW} consecutive rows had no reply to price, so the spending "
                f"cap cannot be kept. The last: {outcome.record['reason']}"
            )

    def _wait_out_quota(self) -> bool:
        with self._changed:
            while not self._stopped and (left := self._quota_back - time.monotonic()) > 0:
                self._changed.wait(left)
            return not self._stopped

    def _stop(self, reason: str) -> None:
        with self._changed:
            self._stopped = self._stopped or reason
            self._signal()

    def _signal(self) -> None:
        with self._changed:
            self._changed.notify_all()
            if not self._in_flight and (self._stopped or self._taken == len(self.backlog.to_send)):
                self._over.set()

    def _summary(self) -> Summary:
        with self._changed:
            directory, spending = self.directory, self.directory.spending
            now, waiting = time.monotonic(), None
            if self._stopped:
                waiting = "the rows in flight" if self._in_flight else None
            elif now < self._quota_back:
                waiting = "the quota"
            return Summary(
                total=self.backlog.total,
                completed=directory.statuses["completed"],
                incomplete=directory.statuses["incomplete"],
                failed=len(directory.failed),
                input_tokens=spending.input_tokens,
                output_tokens=spending.output_tokens,
                cost=spending.cost,
                lost_requests=spending.lost_requests,
                planned=len(self.backlog.to_send),
                sent=self._sent,
                seconds=now - self._start,
                waiting=waiting,
                stopped=self._stopped,
            )
