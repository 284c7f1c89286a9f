"""Threads that each take a row, send it and save its result, until there is a reason to stop."""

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
from .directory import ResultDirectory
from .logs import Record
from .metering import charging_to
from .prompts import Prompt, UnloadedPrompt
from .request_log import UNKNOWN_PRICE, RequestLog, RowAccount
from .spending import Spending
from .summary import Summary

logger = logging.getLogger("google_interactions.batch")

_REPORT_SECONDS = 0.1
_MAX_REPEATS = 10


@dataclass(kw_only=True)
class Runner:
    """Sends a batch's rows on several threads.

    Each thread saves its row before it takes another, so a killed run loses only the rows in
    flight.
    """

    send: Callable[[Prompt], RowResult]
    input: CheckedInput
    directory: ResultDirectory
    request_log: RequestLog
    max_cost: Decimal | None
    wait_for_quota: bool
    report: Callable[[Summary], object]

    def __post_init__(self) -> None:
        self._rows, self._planned = iter(self.input.to_send), len(self.input.to_send)
        self._changed = threading.Condition()  # Guards all that follows, and the directory.
        self._taken = self._in_flight = self._sent = self._consecutive_lost = self._repeats = 0
        self._last_reason: str | None = None
        self._stopped: str | None = None
        self._quota_returns = 0.0
        self._crash: BaseException | None = None
        self._abandoned = False
        self._over = threading.Event()
        self._start = time.monotonic()

    def run(self, concurrency: int) -> Summary:
        for bad in self.input.bad_rows:
            failure = RowResult.failed(RequestError(str(bad)))
            self.directory.add(_record(bad.id, None, failure, Spending()))
        try:
            for _ in range(min(concurrency, self._planned)):
                # The threads get the caller's context, so that their traces keep their parent span.
                context = contextvars.copy_context()
                threading.Thread(target=context.run, args=[self._work], daemon=True).start()
            self._report_until_over()
        except BaseException as error:
            self._stop("Interrupted" if isinstance(error, KeyboardInterrupt) else repr(error))
            # The rows in flight are paid for, so wait for them. A second Ctrl-C gives them up.
            if isinstance(error, KeyboardInterrupt):
                self._report_until_over()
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

    def _report_until_over(self) -> None:
        self._signal()
        while not self._over.is_set():
            self.report(self._summary())
            self._over.wait(_REPORT_SECONDS)
        self.report(self._summary())

    def _work(self) -> None:
        while self._admit():
            try:
                with self._changed:
                    unloaded, digest = next(self._rows)
                while self._send_and_save(unloaded, digest) and self._wait_out_quota():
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
            while not self._stopped and self._taken < self._planned:
                if self.max_cost is None or self._another_row_fits(self.max_cost):
                    self._taken += 1
                    self._in_flight += 1
                    return True
                if self._in_flight:
                    self._changed.wait()
                elif self.directory.spending.cost is None:
                    self._stop(UNKNOWN_PRICE)
                else:
                    self._stop(f"Another row could pass the spending cap of ${self.max_cost:f}")
            return False

    def _another_row_fits(self, max_cost: Decimal) -> bool:
        """Whether a row is likely to finish under the cap. The request log enforces the cap itself.

        A row that the cap stops halfway has cost money and gives no answer.
        """
        spending, costliest = self.directory.spending, self.directory.costliest_row
        if (cost := spending.cost) is None or cost >= max_cost:
            return False
        if not costliest:  # Until one row's cost is known, rows are sent one at a time.
            return not self._in_flight
        return cost + spending.lost_cost + (self._in_flight + 1) * costliest <= max_cost

    def _send_and_save(self, unloaded: UnloadedPrompt, digest: str) -> bool:
        """Send and save a row. Returns whether to send it again when the quota returns."""
        account = RowAccount(self.request_log, unloaded.id)
        try:
            prompt = unloaded.load()
            if prompt.attachments and prompt.digest != digest:
                raise RequestError("An attachment changed after the run began")
        except RequestError as error:
            result = RowResult.failed(error)
        else:
            with charging_to(account):
                result = self.send(prompt)
        record = _record(unloaded.id, digest, result, account.spending)
        with self._changed:
            if self._abandoned:
                return False
            # Rows that failed in an earlier run do not count, or they would stop every later run.
            if unloaded.id not in self.directory.failed:
                self._stop_on_repeated_failure(result, account.spending)
            self.directory.add(record)
            if self.wait_for_quota and result.retry_after is not None:
                self._quota_returns = time.monotonic() + result.retry_after
                return True
            if result.stop:
                self._stop(result.stop)
            else:
                self._sent += 1
            return False

    def _stop_on_repeated_failure(self, result: RowResult, spending: Spending) -> None:
        reason = result.record.get("reason")
        self._repeats = self._repeats + 1 if reason == self._last_reason else 1
        self._last_reason = reason
        if result.may_concern_all_rows and self._repeats >= _MAX_REPEATS:
            self._stop(f"{_MAX_REPEATS} consecutive rows failed with the same error: {reason}")
        # Lost requests count against the cap, and their real cost is unknown, so too many stop the
        # run.
        is_lost = result.record["status"] == "failed" and spending.lost_requests
        self._consecutive_lost = self._consecutive_lost + 1 if is_lost else 0
        if self.max_cost is not None and self._consecutive_lost >= _MAX_REPEATS:
            self._stop(
                f"{_MAX_REPEATS} consecutive rows had no reply to price, so the spending cap "
                f"cannot be kept. The last error: {reason}"
            )

    def _wait_out_quota(self) -> bool:
        with self._changed:
            while not self._stopped and (left := self._quota_returns - time.monotonic()) > 0:
                self._changed.wait(left)
            return not self._stopped

    def _stop(self, reason: str) -> None:
        with self._changed:
            self._stopped = self._stopped or reason
            self._signal()

    def _signal(self) -> None:
        with self._changed:
            self._changed.notify_all()
            if not self._in_flight and (self._stopped or self._taken == self._planned):
                self._over.set()

    def _summary(self) -> Summary:
        with self._changed:
            directory, spending = self.directory, self.directory.spending
            now, waiting = time.monotonic(), None
            if self._stopped:
                waiting = "the rows in flight" if self._in_flight else None
            elif now < self._quota_returns:
                waiting = "the quota"
            return Summary(
                total=self.input.total,
                completed=len(directory.answered) - len(directory.incomplete),
                incomplete=len(directory.incomplete),
                failed=len(directory.failed),
                input_tokens=spending.tokens["input_tokens"],
                output_tokens=spending.tokens["output_tokens"],
                cost=spending.cost,
                lost_requests=spending.lost_requests,
                lost_cost=spending.lost_cost,
                planned=self._planned,
                sent=self._sent,
                seconds=now - self._start,
                waiting=waiting,
                stopped=self._stopped,
            )


def _record(id: str, digest: str | None, result: RowResult, spending: Spending) -> Record:
    return {"id": id, **result.record, **spending.as_fields(), "prompt_digest": digest}
