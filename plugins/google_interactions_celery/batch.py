"""A `Batch` that hands each prompt to a worker. The directory and the cap stay with the run.

The run deletes the slot of a row that falls silent and queues the row again, rather than wait out
the broker's visibility timeout. A worker skips a message whose slot is not QUEUED, so a late
delivery costs nothing.
"""

from __future__ import annotations

import json
import time
import uuid
from typing import TYPE_CHECKING, Any

from google_interactions import ConflictError, Model, RequestError, TransportError
from google_interactions_batch import Batch, Prompt, RowResult
from google_interactions_batch.metering import AttemptAccount, charging_to, current_account

from .slots import FAILURE, QUEUED, RUNNING, SUCCESS, RunSide, Slot, WorkerSide

if TYPE_CHECKING:
    from celery import Celery

_MAX_LOST_WORKERS = 3  # For one row.
# A row gives up after this many periods of `lost_after` in which no worker answers any row.
_MAX_SILENT_SPANS = 3
# Without this, Celery's logs and events would show the prompt.
_HIDE_ARGUMENTS: dict[str, Any] = {"argsrepr": "(...)"}


class CeleryBatch(Batch):
    """A batch whose requests Celery workers make. Build it in a module that they import too.

    Args:
        app: A Celery app with a result backend.
        name: The name of the task that this registers on `app`.
        model: The model to ask.
        lost_after: The seconds without a sign of its worker after which a row is queued again.
        arguments: Those of `Batch`.

    Raises:
        RequestError: An argument is wrong.
    """

    def __init__(
        self, app: Celery, name: str, model: Model, *, lost_after: float = 60, **arguments: Any
    ) -> None:
        super().__init__(model, **arguments)
        if not lost_after > 0:
            raise RequestError("lost_after must be a positive number of seconds")
        self._app, self._lost_after = app, lost_after
        self._last_heard = 0.0

        @app.task(name=name, shared=False, lazy=False, ignore_result=True, serializer="json")
        def work(slot: str, message: str) -> None:
            self._work(Slot(app.backend, slot), message)

        self._task = work

    def send(self, prompt: Prompt) -> RowResult:
        """Like `Batch.send`, but a Celery worker makes the call."""
        account = current_account.get()
        began, lost = time.monotonic(), 0
        try:
            message = json.dumps({"settings": self.settings, "prompt": prompt.to_json()})
            if not self._app.conf.result_backend:
                raise RequestError("The Celery app needs a result backend, such as Redis")
            while lost < _MAX_LOST_WORKERS:
                state, content = self._dispatch(message, account)
                if state == SUCCESS:
                    return RowResult(**content["result"])
                if state == FAILURE:
                    raise TransportError(f"A worker could not run the task: {content!r}")
                lost += state == RUNNING
                silence = time.monotonic() - max(began, self._last_heard)
                if silence > _MAX_SILENT_SPANS * self._lost_after:
                    raise TransportError(f"No worker has answered for {silence:.0f} s")
        except Exception as error:  # Each broker and backend has errors of its own.
            return RowResult.stopping(error)
        return RowResult.failed(TransportError(f"{lost} workers were lost while on this row"))

    def _dispatch(self, message: str, account: AttemptAccount | None) -> tuple[str, Any]:
        """Queue a row, and return its slot's state and content once it ends or falls silent."""
        slot = Slot(self._app.backend, str(uuid.uuid4()))
        run_side = RunSide(slot, account)
        state: str = QUEUED
        content: Any = None
        slot.write(QUEUED)
        try:
            # The message expires, so that a run which died leaves no queue for workers to wait on.
            self._task.apply_async(
                (slot.name, message), task_id=slot.name, expires=self._lost_after, **_HIDE_ARGUMENTS
            )
            changed, pause = time.monotonic(), 0.005
            while state not in (SUCCESS, FAILURE) and time.monotonic() - changed < self._lost_after:
                time.sleep(pause := min(pause * 1.5, 0.1))
                seen = slot.read()
                is_from_its_worker = seen[0] in (RUNNING, SUCCESS) and run_side.accepts(
                    seen[1]["worker"]
                )
                if (is_from_its_worker or seen[0] == FAILURE) and seen != (state, content):
                    state, content = seen
                    changed = self._last_heard = time.monotonic()
                if state in (RUNNING, SUCCESS):
                    run_side.enter_bills(content["attempts"])
                if state == RUNNING:
                    run_side.answer(content["attempts"])
            return state, content
        finally:
            run_side.count_unreported_as_lost()
            slot.delete()
            slot.permit.delete()

    def _work(self, slot: Slot, message: str) -> None:
        if slot.read()[0] != QUEUED:
            return
        order, worker_side = json.loads(message), WorkerSide(slot, self._lost_after)
        if order["settings"] == self.settings:
            with worker_side.heartbeat(), charging_to(worker_side):
                result = super().send(Prompt.from_json(order["prompt"]))
        else:
            result = RowResult.stopping(ConflictError("A worker has other settings: restart it"))
        worker_side.finish(result)
