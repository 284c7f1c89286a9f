"""A conversation whose every turn is loaded, run and saved, whole or not at all."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar, Unpack, overload

from .._calls.run import Run, RunOptions, TurnOptions, check_run_options
from .._calls.stream import Stream, drain
from .._connection.deadline import Deadline
from .._errors import ConflictError, RequestError, StoreError
from .._exchange.service import Service
from .._prepare.options import merge_options, streaming
from .._prepare.pipeline import Pipeline
from .._records.calls import ToolCall
from .._records.messages import Input, Message
from .._records.reply import Flow, Reply, Resume, T
from .._records.text import check_text
from .._records.usage import Usage
from .._stores.store import Store
from .claim import Claim
from .next_turn import NextTurn
from .resume import ChatResume, resuming, rounds_to_resume
from .turns import Turn, read_steps

R = TypeVar("R")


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
        if isinstance(store, type) or not hasattr(store, "load"):
            raise RequestError("storage must be a Store, or a URL such as 'sqlite:///chats.db'")
        self.id, self.store = id, store
        self._pipeline, self._service, self._window = pipeline, service, window
        self._options = _checked(options)

    def __repr__(self) -> str:
        return f"<Chat {self.id!r} with {self._pipeline.model}>"

    @overload
    def send(self, input: Input | Resume, **options: Unpack[TurnOptions]) -> Reply[T]: ...
    @overload
    def send(self, input: Input | Resume, **options: Unpack[RunOptions[R]]) -> Reply[R]: ...
    def send(self, input: Input | Resume, **options: Any) -> Reply[Any]:
        """Take a turn, running tools as `Model.run` does, and save it."""
        return drain(self._start(input, options, watched=False)[0])

    @overload
    def stream(self, input: Input | Resume, **options: Unpack[TurnOptions]) -> Stream[T]: ...
    @overload
    def stream(self, input: Input | Resume, **options: Unpack[RunOptions[R]]) -> Stream[R]: ...
    def stream(self, input: Input | Resume, **options: Any) -> Stream[Any]:
        """Like `send`, but shows the turn as it happens. It is saved when it is read to its end."""
        return Stream(*self._start(input, streaming(options), watched=True))

    @overload
    async def asend(self, input: Input | Resume, **options: Unpack[TurnOptions]) -> Reply[T]: ...
    @overload
    async def asend(self, input: Input | Resume, **options: Unpack[RunOptions[R]]) -> Reply[R]: ...
    async def asend(self, input: Input | Resume, **options: Any) -> Reply[Any]:
        """Like `send`, without blocking the event loop."""
        return await Stream[T](*self._start(input, options, watched=False)).areply()

    @property
    def messages(self) -> list[Message]:
        """What to show a person: the text and files of both sides, and each answer's sources."""
        dialect = self._pipeline.plugins.dialect
        return [each for turn in self._turns() for each in turn.messages(dialect(turn.dialect))]

    @property
    def pending(self) -> list[ToolCall]:
        """The calls on which the last turn paused."""
        stored = self.store.load(self.id).turns
        return list(Turn.read(stored, len(stored) - 1).pending) if stored else []

    @property
    def usage(self) -> Usage | None:
        """The sum over the saved turns."""
        return Usage.sum(turn.usage for turn in self._turns())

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
        stored = list(self.store.load(self.id).turns)
        read_steps(stored, 0, len(stored))  # Damage is reported, not copied.
        # The request that is running the original's calls would never release the copy.
        if stored and (last := Turn.read(stored, len(stored) - 1)).busy_until:
            stored[-1] = replace(last, busy_until=0).pack(len(stored) - 1)
        self.store.save(id, revision, 0, stored)
        return twin

    def delete(self) -> None:
        """Remove every turn."""
        self.store.delete(self.id)

    async def amessages(self) -> list[Message]:
        """Like `messages`, without blocking the event loop."""
        return await _off_loop(lambda: self.messages)

    async def apending(self) -> list[ToolCall]:
        """Like `pending`, without blocking the event loop."""
        return await _off_loop(lambda: self.pending)

    async def ausage(self) -> Usage | None:
        """Like `usage`, without blocking the event loop."""
        return await _off_loop(lambda: self.usage)

    async def aundo(self) -> bool:
        """Like `undo`, without blocking the event loop."""
        return await _off_loop(self.undo)

    async def afork(self, id: str) -> "Chat[T]":
        """Like `fork`, without blocking the event loop."""
        return await _off_loop(lambda: self.fork(id))

    async def adelete(self) -> None:
        """Like `delete`, without blocking the event loop."""
        await _off_loop(self.delete)

    def _turns(self) -> list[Turn]:
        stored = self.store.load(self.id).turns
        return [Turn.read(stored, position) for position in range(len(stored))]

    def _start(
        self, input: Input | Resume, options: Mapping[str, Any], watched: bool
    ) -> tuple[Flow, Deadline]:
        merged = merge_options(self._options, _checked(options))
        deadline = self._service.deadline(merged)
        rechosen = options.get("tool_choice") is not None
        return self._take_turn(input, merged, deadline, watched, rechosen), deadline

    def _take_turn(
        self,
        input: Input | Resume,
        options: dict[str, Any],
        deadline: Deadline,
        watched: bool,
        rechosen: bool,
    ) -> Flow:
        turn = NextTurn(self.store, self.id, self._window)
        earlier: tuple[Reply[Any], ...] = ()
        if isinstance(input, Resume):
            earlier = rounds_to_resume(input, turn.origin)
        elif turn.continuation and turn.paused and not rechosen:
            input = resuming(turn.continuation, input)
        options["continuation"] = turn.continuation
        claim = Claim(turn, turn.paused, deadline) if turn.paused else None
        if claim:
            input = claim.complete(input)
        run = Run(
            self._pipeline, self._service, deadline, input, options, claim.take if claim else None
        )
        try:
            reply = yield from run.flow(watched)
            deadline.raise_if_cancelled()
            try:
                turn.save(turn.ending_in(reply, (*earlier, *run.rounds)))
            except StoreError as error:
                error.reply, error.partial_text = reply, reply.text
                if not isinstance(error, ConflictError):
                    error.resume = run.before_last_request()
                    run.rounds.pop()
                raise
        except BaseException as error:
            if claim:
                claim.release(run.progress())
            if isinstance(resume := vars(error).get("resume"), Resume):
                rounds = (*earlier, *run.rounds)
                vars(error)["resume"] = ChatResume(
                    resume.continuation, resume.results, resume.reply, turn.origin, rounds
                )
            raise
        return reply


async def _off_loop(work: Callable[[], R]) -> R:
    import asyncio  # It is slow to import.

    return await asyncio.to_thread(work)


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    checked = check_run_options(options)
    if "continuation" in checked:
        raise RequestError("A chat keeps its own history, and takes no continuation")
    return checked
