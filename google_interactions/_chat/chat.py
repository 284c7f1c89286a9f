"""A stored conversation."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar, Unpack, overload

from .._connection.deadline import Deadline
from .._errors import APIError, ClosedError, ConflictError, RequestError
from .._prepare.conversation import as_messages, check_alone
from .._prepare.options import merge_options, streaming
from .._records.calls import ToolCall
from .._records.messages import Input, Message
from .._records.reply import Flow, Reply, T
from .._records.usage import Usage
from .._streams.stream import Stream, drain
from .._turn.options import RunOptions, TurnOptions, check_run_options
from .._turn.state import Resume
from . import background, editing, listing, repairing
from .following import Follower, Position
from .opening import Opening, Task
from .owner import is_running, local_owner, status_of
from .setup import ChatSetup
from .turn import Turn, turns_of
from .turn_stream import TurnStream

R = TypeVar("R")

_RECENT_TURNS = 5  # A follower that reconnects may find its turn this far back.


class Chat(Generic[T]):
    """A stored conversation. Get one from `Model.chat`.

    The object keeps no history in memory, so it is cheap to build one for each web request.

    Any method raises `StoreError` if the store fails. A method that changes the conversation raises
    `ConflictError` if another request changed it first or is running a turn in it.
    """

    def __init__(self, setup: ChatSetup) -> None:
        self._setup = replace(setup, options=_checked(setup.options))
        self.id, self.store = setup.id, setup.store

    def __repr__(self) -> str:
        return f"<Chat {self.id!r} with {self._setup.chain.pipeline.model}>"

    @overload
    def send(self, input: Input | Resume, **options: Unpack[TurnOptions]) -> Reply[T]: ...
    @overload
    def send(self, input: Input | Resume, **options: Unpack[RunOptions[R]]) -> Reply[R]: ...
    def send(self, input: Input | Resume, **options: Any) -> Reply[Any]:
        """Take a turn, running tools as `Model.run` does, and save it.

        Args:
            input: The new message, results for pending calls, `[]` to go on with a paused turn,
                or an error's `resume`.
            options: Those of `Model.run`. They replace the chat's for this call.

        Returns:
            The answer, or a reply with the status `requires_action` if the turn paused.

        Raises:
            InteractionsError: As `Model.run` does. A turn in which a call started stays saved.
        """
        return drain(self._flow(self._task("send", options, input), emit_events=False)[0])

    @overload
    def stream(self, input: Input | Resume, **options: Unpack[TurnOptions]) -> Stream[T]: ...
    @overload
    def stream(self, input: Input | Resume, **options: Unpack[RunOptions[R]]) -> Stream[R]: ...
    def stream(self, input: Input | Resume, **options: Any) -> Stream[Any]:
        """Like `send`, but returns a `Stream`. The turn advances only while the stream is read."""
        return Stream(*self._flow(self._task("send", streaming(options), input), emit_events=True))

    def resume(self, **options: Unpack[TurnOptions]) -> Reply[T]:
        """Finish the last turn, if it is interrupted, paused or was started for a task queue.

        Args:
            options: As for `send`.

        Returns:
            The answer, or a `requires_action` reply if a call still awaits the app.

        Raises:
            RequestError: There is no such turn.
            InteractionsError: As `send` does.
        """
        return drain(self._flow(self._task("resume", options), emit_events=False)[0])

    def regenerate(self, **options: Unpack[TurnOptions]) -> Reply[T]:
        """Ask for the last turn's answer again, and replace it once the new one exists.

        Calls that have run stay in the turn with their results, and do not run again.

        Args:
            options: As for `send`.

        Returns:
            The new answer, as `send` returns it.

        Raises:
            RequestError: The chat is empty.
            InteractionsError: As `send` does.
        """
        return drain(self._flow(self._task("regenerate", options), emit_events=False)[0])

    def edit(self, turn_id: str, input: Input, **options: Unpack[TurnOptions]) -> Reply[T]:
        """Replace a turn and all later ones with a new turn, once the new answer exists.

        Args:
            turn_id: The id of the turn to replace, from `turns`.
            input: The message that takes the place of that turn's.
            options: As for `send`.

        Returns:
            The new answer, as `send` returns it.

        Raises:
            RequestError: No turn has the id.
            InteractionsError: As `send` does.
        """
        return drain(self._flow(self._task("edit", options, input, turn_id), emit_events=False)[0])

    def start(
        self,
        input: Input | None = None,
        *,
        replace: str | None = None,
        launch: Callable[[str], object] | None = None,
        decisions: Mapping[str, bool] | None = None,
        input_id: str | None = None,
        **options: Unpack[TurnOptions],
    ) -> TurnStream[T]:
        """Save the input now, and have it answered whether or not anyone reads.

        Args:
            input: As for `send`.
            replace: A turn's id. With an input the turn is edited, and without one regenerated.
            launch: Gets the chat's id, and queues a task that calls `resume()` on the same chat.
                Without it, a thread of this process answers.
            decisions: With the input `[]`, a person's approval or refusal of pending calls, by
                their ids. Unlike `approve`, these are saved, so they reach a task too.
            input_id: Your own id for the input, such as a front end's. It becomes `Turn.input_id`.
            options: As for `send`. With `launch`, give them to the task's chat instead.

        Returns:
            The events from now on. Closing the stream does not stop the turn: `stop` does.

        Raises:
            BusyError: A turn is running already. Nothing was sent.
        """
        if launch and (given := options.keys() - {"system_instruction"}):
            raise RequestError(f"{min(given)} cannot reach the task: give it to the task's chat")
        if input is None and replace is None:
            raise RequestError("start needs an input, or replace= with the turn to regenerate")
        kind: Any = "send" if replace is None else "regenerate" if input is None else "edit"
        task = self._task(kind, streaming(options), input, replace)
        self._setup.chain.pipeline.check_early(task.messages, task.options)
        return background.start(self._setup, task, launch, decisions or {}, input_id)

    def follow(self, after: str | None = None) -> TurnStream[T] | None:
        """Read the running turn's events, from any process.

        Args:
            after: A stream's `last_event_id`. The new stream then has only the later events, even
                if their turn has ended since. A turn's id gives that turn from its beginning.

        Returns:
            The stream, or None if no turn is running.

        Raises:
            RequestError: `after` is not the id of an event or a turn.
        """
        seen = None if after is None else Position.parse(after)
        log = self._setup.read(1 if seen is None else _RECENT_TURNS)
        count = log.head.turn_count
        if (last := log.last_turn()) is None:
            return None
        if seen is None or not any(
            turn.id == seen.turn_id for turn in log.turns(max(count - _RECENT_TURNS, 0), count)
        ):
            if not is_running(log.head):
                return None
            seen = Position(last.id)
        owner = local_owner(log.head) if seen.turn_id == last.id else None
        return TurnStream(Follower(self._setup, seen, owner, self._setup.options))

    def stop(self) -> bool:
        """End the running turn, from any process, and keep its input and its text so far.

        Returns:
            False if no saved turn was running.
        """
        return editing.stop(self._setup)

    def turns(self, last: int | None = None) -> list[Turn]:
        """Return the saved turns, oldest first.

        Args:
            last: Return only this many of the newest turns.

        Raises:
            RequestError: `last` is not a whole number.
        """
        if last is not None and (type(last) is not int or last < 0):
            raise RequestError("last must be a whole number of turns")
        log = self._setup.read(last)
        count = log.head.turn_count
        return turns_of(log, 0 if last is None else max(count - last, 0), count)

    @property
    def messages(self) -> list[Message]:
        """What to show a person: the text and files of both sides, and each answer's sources."""
        return [message for turn in self.turns() for message in turn.messages]

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for the app to answer or approve them."""
        log = self._setup.read(1)
        status, last = status_of(log.head), log.last_turn()
        if last is None or status not in ("paused", "interrupted"):
            return []
        waiting = last.waiting_calls()
        needs_app = status == "paused" or any(call.held for call in waiting)
        return [call.call for call in waiting] if needs_app else []

    @property
    def usage(self) -> Usage | None:
        """The tokens that the saved turns and the summaries used, added up."""
        log = self._setup.read(None)
        usages = [usage for turn in log.turns(0, log.head.turn_count) for usage in turn.usages()]
        return Usage.sum([*usages, *(Usage(**each) for each in log.head.summary_usage)])

    def update(
        self, *, title: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> None:
        """Set the title or the metadata. This does not disturb a running turn.

        Args:
            title: At most 1,000 characters. An empty title restores the default.
            metadata: At most 64 KiB of JSON values, which replace all the earlier metadata.

        Raises:
            RequestError: A value is too large, or the metadata is not JSON.
        """
        editing.update(self._setup, title, metadata)

    def extend(self, messages: Input) -> None:
        """Add existing messages to the conversation, without calling the model.

        Args:
            messages: The history to add. A turn begins at each user message.

        Raises:
            RequestError: A call lacks its result, or a message is empty. Nothing was added.
        """
        editing.extend(self._setup, as_messages(messages))

    def undo(self) -> bool:
        """Remove the last turn, even a running or damaged one. Returns False if there was none."""
        return editing.undo(self._setup)

    def fork(self, id: str, *, at: str | None = None) -> "Chat[T]":
        """Copy the conversation. A call that is still waiting can run only in the original.

        Args:
            id: An unused id for the copy.
            at: The id of the last turn to copy. By default, every turn is copied.

        Returns:
            The copy.

        Raises:
            ConflictError: A conversation already has this id.
            RequestError: No turn has the id `at`.
        """
        copy = replace(self._setup, id=id)
        editing.fork(self._setup, copy, at)
        return Chat(copy)

    def repair(self, error: APIError | None = None) -> bool:
        """Repair a history that the service refuses, and keep all of its text.

        Args:
            error: After a `SignatureError`, placeholders replace the signatures. After a
                `MissingFileError`, a note replaces the link to that file. With None, both repairs
                are made, and the service is asked which of the linked uploads are missing.

        Returns:
            False if nothing needed repair.

        Raises:
            RequestError: The error has another class.
            InteractionsError: The service could not be asked about an upload. Nothing was changed.
        """
        return repairing.repair(self._setup, error)

    def reset_instruction(self) -> None:
        """Forget the saved system instruction, so that the chat follows the model's default."""
        editing.reset_instruction(self._setup)

    def delete(self) -> None:
        """Remove the conversation, with the attachments that no other one uses."""
        listing.delete(self.store, self._setup.plugins, self._setup.chain.client, self.id)

    @overload
    async def asend(self, input: Input | Resume, **options: Unpack[TurnOptions]) -> Reply[T]: ...
    @overload
    async def asend(self, input: Input | Resume, **options: Unpack[RunOptions[R]]) -> Reply[R]: ...
    async def asend(self, input: Input | Resume, **options: Any) -> Reply[Any]:
        """Like `send`, without blocking the event loop."""
        return await self._areply(self._task("send", options, input))

    async def aresume(self, **options: Unpack[TurnOptions]) -> Reply[T]:
        """Like `resume`, without blocking the event loop."""
        return await self._areply(self._task("resume", options))

    async def aregenerate(self, **options: Unpack[TurnOptions]) -> Reply[T]:
        """Like `regenerate`, without blocking the event loop."""
        return await self._areply(self._task("regenerate", options))

    async def aedit(self, turn_id: str, input: Input, **options: Unpack[TurnOptions]) -> Reply[T]:
        """Like `edit`, without blocking the event loop."""
        return await self._areply(self._task("edit", options, input, turn_id))

    async def astart(
        self,
        input: Input | None = None,
        *,
        replace: str | None = None,
        launch: Callable[[str], object] | None = None,
        decisions: Mapping[str, bool] | None = None,
        input_id: str | None = None,
        **options: Unpack[TurnOptions],
    ) -> TurnStream[T]:
        """Like `start`, without blocking the event loop."""
        return await off_loop(
            lambda: self.start(
                input,
                replace=replace,
                launch=launch,
                decisions=decisions,
                input_id=input_id,
                **options,
            )
        )

    async def afollow(self, after: str | None = None) -> TurnStream[T] | None:
        """Like `follow`, without blocking the event loop."""
        return await off_loop(lambda: self.follow(after))

    async def astop(self) -> bool:
        """Like `stop`, without blocking the event loop."""
        return await off_loop(self.stop)

    async def aturns(self, last: int | None = None) -> list[Turn]:
        """Like `turns`, without blocking the event loop. Their messages and calls are read too."""

        def read() -> list[Turn]:
            turns = self.turns(last)
            for turn in turns:
                _ = turn.messages, turn.calls, turn.charges  # Long texts come from the store.
            return turns

        return await off_loop(read)

    async def amessages(self) -> list[Message]:
        """Like `messages`, without blocking the event loop."""
        return await off_loop(lambda: self.messages)

    async def apending(self) -> list[ToolCall]:
        """Like `pending`, without blocking the event loop."""
        return await off_loop(lambda: self.pending)

    async def ausage(self) -> Usage | None:
        """Like `usage`, without blocking the event loop."""
        return await off_loop(lambda: self.usage)

    async def aupdate(
        self, *, title: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> None:
        """Like `update`, without blocking the event loop."""
        await off_loop(lambda: self.update(title=title, metadata=metadata))

    async def aextend(self, messages: Input) -> None:
        """Like `extend`, without blocking the event loop."""
        await off_loop(lambda: self.extend(messages))

    async def aundo(self) -> bool:
        """Like `undo`, without blocking the event loop."""
        return await off_loop(self.undo)

    async def afork(self, id: str, *, at: str | None = None) -> "Chat[T]":
        """Like `fork`, without blocking the event loop."""
        return await off_loop(lambda: self.fork(id, at=at))

    async def arepair(self, error: APIError | None = None) -> bool:
        """Like `repair`, without blocking the event loop."""
        return await off_loop(lambda: self.repair(error))

    async def areset_instruction(self) -> None:
        """Like `reset_instruction`, without blocking the event loop."""
        await off_loop(self.reset_instruction)

    async def adelete(self) -> None:
        """Like `delete`, without blocking the event loop."""
        await off_loop(self.delete)

    def _task(
        self,
        kind: Any,
        options: Mapping[str, Any],
        input: Input | Resume | None = None,
        turn_id: str | None = None,
    ) -> Task:
        """Check all that can be checked without the store, so that bad input raises at the call."""
        task = Task(
            kind=kind,
            options=merge_options(self._setup.options, _checked(options)),
            turn_id=turn_id,
            chooses_tool_anew=options.get("tool_choice") is not None,
        )
        if kind == "edit" and not (isinstance(turn_id, str) and turn_id):
            raise RequestError("edit needs the id of one of chat.turns()")
        if isinstance(input, Resume):
            return replace(task, resume_point=input)
        if kind in ("send", "edit"):
            task = replace(task, messages=as_messages(input))
            check_alone(task.messages)
        return task

    def _flow(self, task: Task, emit_events: bool) -> tuple[Flow, Deadline]:
        deadline = self._setup.chain.service.deadline(task.options)
        if emit_events:  # A web view needs to see the error before it sends the status 200.
            self._setup.chain.pipeline.check_early(task.messages, task.options)
        return _take_turn(self._setup, task, deadline, emit_events), deadline

    async def _areply(self, task: Task) -> Reply[Any]:
        return await Stream[Any](*self._flow(task, emit_events=False)).areply()


def _take_turn(setup: ChatSetup, task: Task, deadline: Deadline, emit_events: bool) -> Flow:
    driver, journal = Opening(setup, task, deadline).driver()
    try:
        return (yield from driver.flow(emit_events or driver.turn.in_background))
    except ClosedError as error:
        if not journal.owner.is_displaced:
            raise
        conflict = ConflictError("Another request stopped, removed or took over this turn")
        conflict.reply, conflict.partial_text = error.reply, error.partial_text
        raise conflict from None


async def off_loop(work: Callable[[], R]) -> R:
    import asyncio  # It is slow to import.

    return await asyncio.to_thread(work)


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    checked = check_run_options(options)
    if "continuation" in checked:
        raise RequestError("A chat keeps its own history, and takes no continuation")
    return checked
