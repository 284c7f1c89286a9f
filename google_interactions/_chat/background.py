"""Starts a turn that is answered whether or not anyone reads it."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from .._errors import RequestError
from .._streams.stream import drain
from .._turn.driver import Driver
from .following import Follower, Position
from .journal import Journal
from .opening import Opening, Task
from .setup import ChatSetup
from .turn_stream import TurnStream

logger = logging.getLogger("google_interactions")


def start(
    setup: ChatSetup,
    task: Task,
    launch: Callable[[str], object] | None,
    decisions: Mapping[str, bool],
    input_id: str | None,
) -> TurnStream[Any]:
    deadline = setup.chain.service.deadline(task.options)
    driver, journal = Opening(setup, task, deadline).driver()
    driver.may_pause_again = True
    waiting = {call.id for call in driver.turn.waiting_calls}
    if not all(id in waiting and isinstance(each, bool) for id, each in decisions.items()):
        raise RequestError("decisions takes True or False for the ids of pending calls")
    if not isinstance(input_id, str | None):
        raise RequestError("input_id must be a string")
    driver.turn = driver.turn.with_decisions(decisions)
    driver.turn = replace(driver.turn, input_id=input_id or driver.turn.input_id)
    asks_approval = driver.turn.asks_approval or "approve" in task.options
    driver.turn = replace(driver.turn, in_background=True, asks_approval=asks_approval)
    follower = Follower(
        setup, Position(driver.turn.id), None if launch else journal.owner, task.options
    )
    try:
        managers = [] if launch else setup.plugins.hook.around_background_turn()
        journal.publish(driver.turn, is_queued=launch is not None)
        assert journal.owner.turn
        follower.skip(journal.owner.turn)
        if launch:
            launch(setup.id)
        else:
            # The thread is not a daemon, so a script that exits waits for the paid answer.
            arguments = (_answer, driver, journal, managers)
            threading.Thread(
                target=copy_context().run, args=arguments, name="google-interactions"
            ).start()
    except BaseException as error:
        journal.record_failure(driver.turn.interrupted(type(error).__name__), error)
        raise
    return TurnStream(follower)


def _answer(driver: Driver, journal: Journal, managers: list[Any]) -> None:
    try:
        with ExitStack() as stack:
            for manager in managers:
                stack.enter_context(manager)
            drain(driver.flow(emit_events=True))
    except Exception as error:
        # A plugin's context manager failed before the driver began.
        if not journal.owner.has_ended:
            journal.record_failure(driver.turn.interrupted(type(error).__name__), error)
        if not journal.owner.is_displaced:  # A turn that was stopped on purpose has not failed.
            logger.error("A turn that ran in the background failed", exc_info=error)
