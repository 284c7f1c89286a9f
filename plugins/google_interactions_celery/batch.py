"""A `Batch` that hands each prompt to a worker. All else, the directory too, stays with the run.

A row's slot in the result backend goes from QUEUED to RUNNING to SUCCESS. The run deletes the
slot of a row that falls silent and sends it again, rather than wait out the broker's visibility
timeout. A worker skips a message whose slot is not QUEUED, so a late delivery costs nothing.
"""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from google_interactions import ConflictError, Model, RequestError, TransportError
from google_interactions_batch import Batch, Prompt, RowResult

if TYPE_CHECKING:
    from celery import Celery

_QUEUED, _RUNNING, _SUCCESS, _FAILURE = "QUEUED", "RUNNING", "SUCCESS", "FAILURE"
_PATIENCE = 3  # Workers that a row may lose, and spans of `lost_after` without any worker.
_BEATS = 5  # In each span of `lost_after`.
_UNQUOTED: dict[str, Any] = {"argsrepr": "(...)"}  # Or logs and events would show the prompt.


class CeleryBatch(Batch):
    """Registers the task `name` on `app`. Build it in a module that the workers import too.

    A row is sent again after `lost_after` seconds without a sign of its worker. The other
    arguments are those of `Batch`.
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
            self._work(slot, message)

        self._task = work

    def send(self, prompt: Prompt) -> RowResult:
        # As text, since Celery's JSON gives objects with certain keys a meaning.
        message = json.dumps({"settings": self.settings, "prompt": prompt.to_json()})
        began, lost = time.monotonic(), 0
        try:
            if not self._app.conf.result_backend:
                raise RequestError("The Celery app needs a result backend, such as Redis")
            while lost < _PATIENCE:
                state, result = self._dispatch(message)
                if state == _SUCCESS:
                    return RowResult(**json.loads(result)).with_lost(lost)
                if state == _FAILURE:
                    raise TransportError(f"A worker could not run the task: {result!r}")
                lost += state == _RUNNING
                silence = time.monotonic() - max(began, self._last_heard)
                if silence > _PATIENCE * self._lost_after:
                    raise TransportError(f"No worker has answered for {silence:.0f} s")
        except Exception as error:  # Each broker and backend has errors of its own.
            return RowResult.stopping(error).with_lost(lost)
        failure = TransportError(f"{lost} workers were lost while on this row")
        return RowResult.failed(failure).with_lost(lost)

    def _dispatch(self, message: str) -> tuple[str, Any]:
        """Queue a row, and return its slot's state and content once it ends or falls silent."""
        backend, slot = self._app.backend, str(uuid.uuid4())
        seen: tuple[str, Any] = (_QUEUED, None)
        backend.store_result(slot, None, _QUEUED)
        try:
            self._task.apply_async((slot, message), task_id=slot, **_UNQUOTED)
            changed, pause = time.monotonic(), 0.005
            while time.monotonic() - changed < self._lost_after:
                time.sleep(pause := min(pause * 1.5, 0.1))
                meta = backend.get_task_meta(slot, cache=False)
                if (meta["status"], meta["result"]) != seen:
                    seen = meta["status"], meta["result"]
                    changed = self._last_heard = time.monotonic()
                if seen[0] in (_SUCCESS, _FAILURE):
                    break
            return seen
        finally:
            backend.forget(slot)

    def _work(self, slot: str, message: str) -> None:
        backend, order = self._app.backend, json.loads(message)
        if backend.get_task_meta(slot, cache=False)["status"] != _QUEUED:
            return
        if order["settings"] == self.settings:
            with self._heartbeat(slot):
                outcome = super().send(Prompt.from_json(order["prompt"]))
        else:
            outcome = RowResult.stopping(ConflictError("A worker has other settings: restart it"))
        backend.store_result(slot, json.dumps(vars(outcome)), _SUCCESS)

    @contextmanager
    def _heartbeat(self, slot: str) -> Iterator[None]:
        backend, ended = self._app.backend, threading.Event()

        def beat() -> None:
            while not ended.wait(self._lost_after / _BEATS):
                backend.store_result(slot, time.time(), _RUNNING)

        backend.store_result(slot, time.time(), _RUNNING)
        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
