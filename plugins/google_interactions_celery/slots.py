"""How a run and a worker talk about one row, through two entries in the result backend.

The worker writes the row's slot, which goes from QUEUED to RUNNING to SUCCESS. It lists the HTTP
attempts that the worker wants to make, and the bills of those that have ended. The run writes the
permit, which says how many of the attempts may go. So the run's log has every attempt before it
is sent, and a backend that loses its data cannot hide any cost.

A message may reach two workers, as it does when Redis restarts from a snapshot. So each worker
signs what it writes, and the permit names the first one that the run saw.
"""

import json
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from google_interactions import BudgetError, ClosedError
from google_interactions_batch import RowResult
from google_interactions_batch.metering import AttemptAccount, Bill
from google_interactions_cost import PlannedRequest

logger = logging.getLogger("google_interactions.celery")

QUEUED, RUNNING, SUCCESS, FAILURE = "QUEUED", "RUNNING", "SUCCESS", "FAILURE"
_HEARTBEATS = 5  # A worker sends this many heartbeats in each period of `lost_after`.


class Slot:
    def __init__(self, backend: Any, name: str) -> None:
        self._backend, self.name = backend, name

    @property
    def permit(self) -> "Slot":
        return Slot(self._backend, f"{self.name}-permit")

    def read(self) -> tuple[str, Any]:
        meta = self._backend.get_task_meta(self.name, cache=False)
        is_ours = meta["status"] in (RUNNING, SUCCESS)
        return meta["status"], json.loads(meta["result"]) if is_ours else meta["result"]

    def write(self, state: str, **content: object) -> None:
        # The content is stored as text, since Celery's JSON decodes objects with certain keys
        # specially.
        self._backend.store_result(self.name, json.dumps({"time": time.time(), **content}), state)

    def delete(self) -> None:
        self._backend.forget(self.name)


class WorkerSide:
    """The account of a row on a worker, which passes everything on to the run."""

    def __init__(self, slot: Slot, lost_after: float) -> None:
        self._slot, self._lost_after = slot, lost_after
        self._name = uuid.uuid4().hex
        self._is_duplicate = False
        self._attempts: list[dict[str, Any]] = []
        self._granted = 0
        self._lock = threading.Lock()
        self._last_permit: object = None
        self._last_heard = 0.0

    def try_begin(self, planned: PlannedRequest) -> int | None:
        if len(self._attempts) == self._granted:
            self._attempts.append({"planned": vars(planned), "bill": None})
            self._last_heard = time.monotonic()
            self._publish()
        state, permit = self._slot.permit.read()
        if state == RUNNING and permit["worker"] != self._name:
            self._is_duplicate = True
            raise ClosedError("Another worker has this row")
        if state == RUNNING and permit != self._last_permit:
            self._last_permit, self._last_heard = permit, time.monotonic()
        if state == RUNNING and permit["granted"] > self._granted:
            self._granted += 1
            return self._granted - 1
        if state == RUNNING and permit["refusal"]:
            raise BudgetError(permit["refusal"])
        if time.monotonic() - self._last_heard > self._lost_after:
            raise ClosedError("The run that queued this row no longer answers")
        return None

    def end(self, number: int, bill: Bill) -> None:
        self._attempts[number]["bill"] = vars(bill)
        self._publish()

    @contextmanager
    def heartbeat(self) -> Iterator[None]:
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(self._lost_after / _HEARTBEATS):
                try:
                    self._publish()
                except Exception as error:  # The backend may be back in time for the next one.
                    logger.warning("A heartbeat failed: %r", error)

        self._publish()
        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def finish(self, result: RowResult) -> None:
        if not self._is_duplicate:
            self._slot.write(
                SUCCESS, worker=self._name, attempts=self._attempts, result=vars(result)
            )

    def _publish(self) -> None:
        with self._lock:
            self._slot.write(RUNNING, worker=self._name, attempts=self._attempts)


class RunSide:
    """Enters a worker's attempts into the row's real account, and writes the permit.

    A row that is sent outside of a run has no account, and all its attempts may go.
    """

    def __init__(self, slot: Slot, account: AttemptAccount | None) -> None:
        self._permit, self._account = slot.permit, account
        self._granted = 0
        self._unreported: dict[int, tuple[int, PlannedRequest]] = {}
        """By position in the slot: the account's number for an attempt, and the attempt."""
        self._refusal: str | None = None
        self._worker: str | None = None

    def accepts(self, worker: str) -> bool:
        """Whether this worker owns the row. The first one to report does."""
        self._worker = self._worker or worker
        return worker == self._worker

    def enter_bills(self, attempts: list[dict[str, Any]]) -> None:
        for position, attempt in enumerate(attempts):
            if self._account and attempt["bill"] and position in self._unreported:
                number, _ = self._unreported.pop(position)
                self._account.end(number, Bill(**attempt["bill"]))

    def answer(self, attempts: list[dict[str, Any]]) -> None:
        """Decide on the attempt that waits, if there is one."""
        if len(attempts) <= self._granted or self._refusal:
            return
        planned = PlannedRequest(**attempts[self._granted]["planned"])
        try:
            number = self._account.try_begin(planned) if self._account else self._granted
        except BudgetError as error:
            number, self._refusal = None, str(error)
        if number is not None:
            self._unreported[self._granted] = number, planned
            self._granted += 1
        self._permit.write(
            RUNNING, worker=self._worker, granted=self._granted, refusal=self._refusal
        )

    def count_unreported_as_lost(self) -> None:
        while self._account and self._unreported:
            _, (number, planned) = self._unreported.popitem()
            self._account.end(number, Bill.for_unreported(planned))
