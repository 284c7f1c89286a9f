"""A conversation whose every turn is loaded, run and saved, whole or not at all."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, Generic, Unpack

from .._calls.run import Run, RunOptions, check_run_options
from .._calls.service import Service
from .._calls.stream import Stream, drain
from .._connection.deadline import Deadline
from .._errors import ConflictError, RequestError, StoreError
from .._prepare.options import merge_options, streaming
from .._prepare.pipeline import Pipeline
from .._records.continuation import Continuation
from .._records.messages import Input, Message
from .._records.parts import ToolCall, check_text
from .._records.reply import Flow, Reply, Resume, T
from .._records.usage import Usage
from . import turns
from .store import History, Store


class Chat(Generic[T]):
    """Get one from `Model.chat`. It holds no history, so build one for each web request."""

    def __init__(
        self,
        pipeline: Pipeline,
        service: Service,
        store: Store,
        id: str | None,
        window: int | None,
        options: Mapping[str, Any],
    ) -> None:
        if not isinstance(id, str) or not id:
            raise RequestError(f"A stored chat needs a non-empty string as its id, not {id!r}")
        check_text(id, "The chat's id")
        if window is not None and (type(window) is not int or window < 0):
            raise RequestError("window must be a whole number of turns")
        if not hasattr(store, "load"):
            raise RequestError("storage must be a Store, or a URL such as 'sqlite:///chats.db'")
        self.id, self.store = id, store
        self._pipeline, self._service, self._window = pipeline, service, window
        self._options = _checked(options)

    def __repr__(self) -> str:
        return f"<Chat {self.id!r} with {self._pipeline.model}>"

    def send(self, input: Input | Resume, **options: Unpack[RunOptions[Any]]) -> Reply[T]:
        """Take a turn, running tools as `Model.run` does, and save it."""
        return drain(self._start(input, options, watched=False)[0])

    def stream(self, input: Input | Resume, **options: Unpack[RunOptions[Any]]) -> Stream[T]:
        """Like `send`, but shows the turn as it happens. It is saved when it is read to its end."""
        return Stream(*self._start(input, streaming(options), watched=True))

    async def asend(self, input: Input | Resume, **options: Unpack[RunOptions[Any]]) -> Reply[T]:
        """Like `send`, without blocking the event loop."""
        return await Stream[T](*self._start(input, options, watched=False)).areply()

    @property
    def messages(self) -> list[Message]:
        """What to show a person: the text and files of both sides, and each answer's sources."""
        messages = []
        for lines in self._turns():
            notes = turns.read_notes(lines)
            steps = json.loads(b"[%b]" % b",".join(lines[1:]))
            said = self._pipeline.plugins.dialect(notes.dialect).transcript(steps)
            if said and said[-1].role == "assistant" and (notes.citations or notes.hosted):
                said[-1] = dataclasses.replace(
                    said[-1], citations=notes.citations, hosted=notes.hosted
                )
            messages += said
        return messages

    async def amessages(self) -> list[Message]:
        """Like `messages`, without blocking the event loop."""
        import asyncio

        return await asyncio.to_thread(lambda: self.messages)

    @property
    def pending(self) -> list[ToolCall]:
        """The calls on which the last turn paused."""
        stored = self.store.load(self.id).turns
        return (
            list(turns.read_notes(turns.unpack(stored, len(stored) - 1)[0]).pending)
            if stored
            else []
        )

    @property
    def usage(self) -> Usage | None:
        """The sum over the saved turns."""
        return Usage.sum(turns.read_notes(lines).usage for lines in self._turns())

    def undo(self) -> bool:
        """Remove the last turn, even a damaged one. Returns False if there was none."""
        revision, stored = self.store.load(self.id)
        if stored:
            self.store.save(self.id, revision, len(stored) - 1, ())
        return bool(stored)

    def fork(self, id: str) -> "Chat[T]":
        """Copy the conversation to an unused id, and return the copy."""
        twin = Chat[T](self._pipeline, self._service, self.store, id, self._window, self._options)
        revision, taken = self.store.load(id)
        if taken:
            raise ConflictError(f"Cannot fork to {id!r}, which holds a conversation")
        self.store.save(id, revision, 0, self.store.load(self.id).turns)
        return twin

    def delete(self) -> None:
        """Remove every turn."""
        self.store.delete(self.id)

    def _turns(self) -> list[list[bytes]]:
        return turns.unpack(self.store.load(self.id).turns)

    def _start(
        self, input: Input | Resume, options: Mapping[str, Any], watched: bool
    ) -> tuple[Flow, Deadline]:
        merged = merge_options(self._options, _checked(options))
        deadline = Deadline(merged.get("timeout", self._service.timeout))
        return self._turn(input, merged, deadline, watched), deadline

    def _turn(
        self, input: Input | Resume, options: dict[str, Any], deadline: Deadline, watched: bool
    ) -> Flow:
        history = self.store.load(self.id)
        continuation, paused, settled = self._continuation(history)
        sent = continuation.steps if continuation else ()
        if isinstance(input, Resume) and input.continuation.steps[: len(sent)] != sent:
            raise ConflictError("The conversation has changed since the turn that is being resumed")
        options["continuation"] = continuation
        reply = yield from Run(self._pipeline, self._service, deadline, input, options).flow(
            watched
        )

        after = reply.continuation
        notes = turns.Notes(
            after.dialect,
            after.system_instruction,
            after.pending,
            after.held,
            Usage.sum([paused.usage if paused else None, reply.usage]),
            tuple(reply.citations),
            (*(paused.hosted if paused else ()), *reply.hosted),
        )
        position = len(history.turns) - bool(paused)  # The rest of a paused turn replaces it.
        deadline.raise_if_cancelled()
        try:
            turn = turns.pack(position, notes, after.steps[settled:])
            self.store.save(self.id, history.revision, position, [turn])
        except StoreError as error:
            error.reply, error.partial_text = reply, reply.text
            raise
        return reply

    def _continuation(
        self, history: History
    ) -> tuple[Continuation | None, turns.Notes | None, int]:
        """Return what to send, a paused turn's notes, and the number of steps before that turn."""
        count = len(history.turns)
        if not count:
            return None, None, 0
        start = 0 if self._window is None else max(0, count - self._window - 1)
        unpacked = turns.unpack(history.turns, start)
        last = turns.read_notes(unpacked[-1])
        if self._window is not None and not last.pending and len(unpacked) > self._window:
            del unpacked[0]
        steps = tuple([step for lines in unpacked for step in lines[1:]])
        continuation = Continuation(
            last.dialect, last.system_instruction, steps, last.pending, last.held
        )
        if last.pending:
            return continuation, last, len(steps) - len(unpacked[-1][1:])
        return continuation, None, len(steps)


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    checked = check_run_options(options)
    if "continuation" in checked:
        raise RequestError("A chat keeps its own history, and takes no continuation")
    return checked
