"""A stream, as the body of a server-sent-events response."""

import json
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable, Collection, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from types import MappingProxyType
from typing import Any, Literal, TypedDict, Unpack

from google_interactions import (
    Chat,
    ClosedError,
    Delta,
    Event,
    PartialOutput,
    Reply,
    RequestError,
    Stream,
    TurnStream,
)

from .ai_sdk import AISDKProtocol
from .errors import ErrorMap, check_error_map, report
from .native import NativeProtocol
from .presenter import Presenter, Private, find_turn
from .protocol import Protocol
from .reader import Chunks, Reader

HEADERS = MappingProxyType(
    {
        "Content-Type": "text/event-stream; charset=utf-8",
        "Cache-Control": "no-store, no-transform",
        "Content-Encoding": "identity",  # Compressing middleware would hold the events back.
        "X-Accel-Buffering": "no",  # So would nginx.
    }
)

_PROTOCOLS: dict[str, Callable[[Presenter], Protocol]] = {
    "events": NativeProtocol,
    "ai-sdk": AISDKProtocol,
}
# An SSE comment is sent as a heartbeat and for each hidden event, because a WSGI server notices
# that the browser has left only when it writes.
_COMMENT = b":\n\n"
# Each partial object repeats the last, so large ones are skipped to keep to this rate.
_PARTIAL_BYTES_A_SECOND = 100_000
_SMALL_PARTIAL_BYTES = 2000
_POLL_SECONDS = 0.5


class StreamOptions(TypedDict, total=False):
    """How a stream is sent."""

    reveal: Collection[Private]
    """What else the browser may see: `"thoughts"`, and tools' `"arguments"` and `"results"`."""
    protocol: Literal["events", "ai-sdk"]
    """The wire format. The default is `"events"`."""
    heartbeat: float | None
    """The seconds of silence after which a comment is sent. The default is 15."""
    errors: ErrorMap | None
    """Your own code and message for each class of exception."""
    partial: bool
    """Whether to send the structured output so far, in the place of the other events."""
    browser_tools: Collection[str]
    """The names of the functions that the page runs. It sees their arguments and results."""
    file_url: str | None
    """The address of the chat's `file` action. Without one, files go as data URLs."""


def make_protocol(options: StreamOptions, chat: Chat[Any] | None) -> Protocol:
    """Check the options, and return the wire format that they name."""
    if unknown := options.keys() - StreamOptions.__annotations__.keys():
        raise RequestError(f"Unknown option {min(unknown)!r}")
    if (name := options.get("protocol", "events")) not in _PROTOCOLS:
        raise RequestError(f"protocol must be 'events' or 'ai-sdk', not {name!r}")
    seconds = options.get("heartbeat")
    if seconds is not None and not (type(seconds) in (int, float) and 0 < seconds < math.inf):
        raise RequestError("heartbeat must be a positive number of seconds, or None")
    check_error_map(options.get("errors") or {})
    presenter = Presenter(
        reveal=options.get("reveal", ()),
        browser_tools=options.get("browser_tools", ()),
        file_url=options.get("file_url"),
        chat=chat,
    )
    return _PROTOCOLS[name](presenter)


class EventStream:
    """A response's body. Iterate it once, with `for` or `async for`, and send it with `headers`.

    Args:
        stream: From `stream`, `run_stream`, `start` or `follow`.
        chat: The chat of a started or followed turn. With it, `done` holds the whole saved turn.
        options: See `StreamOptions`.

    Raises:
        RequestError: An argument is bad.
    """

    def __init__(
        self,
        stream: Stream[Any],
        *,
        chat: Chat[Any] | None = None,
        **options: Unpack[StreamOptions],
    ) -> None:
        if not isinstance(stream, Stream):
            raise RequestError(
                f"Expected a Stream, such as chat.stream(...), not {type(stream).__name__}. "
                "For partial objects, pass the stream itself with partial=True"
            )
        self._stream, self._chat = stream, chat
        self._protocol = make_protocol(options, chat)
        self._errors = options.get("errors") or {}
        self._is_partial = options.get("partial", False)
        self._next_partial_time = 0.0
        self._closed, self._closing = False, threading.RLock()
        self.headers = {**HEADERS, **self._protocol.headers}
        """The headers to send."""
        self.heartbeat = options.get("heartbeat", 15)
        """The seconds of silence after which a comment is sent, or None."""
        self.thread_context: Callable[[], AbstractContextManager[object]] = nullcontext
        """As for `Stream.wait`: sets up the helper thread that makes each request to the model."""

    def skip_to(self, last_event_id: str | None) -> None:
        """Skip the events of a followed turn up to `last_event_id`. Call this before iterating."""
        if last_event_id and isinstance(self._stream, TurnStream) and self._event_id():
            with suppress(RequestError):
                self._stream.skip_to(last_event_id)

    def __iter__(self) -> Generator[bytes, None, None]:
        try:
            yield self._opening()
            yield from (chunk for chunk, _ in self._chunks())
        finally:
            self.close()

    async def __aiter__(self) -> AsyncGenerator[bytes, None]:
        import asyncio  # It is slow to import.

        reader = None
        try:
            yield self._opening()
            reader = Reader(self._chunks())
            while not reader.is_exhausted:
                arrival = asyncio.wrap_future(reader.arrival())
                while not (await asyncio.wait([arrival], timeout=self.heartbeat))[0]:
                    yield _COMMENT  # A tool is running.
                for chunk in reader.take():
                    yield chunk
        finally:
            # Closing may write to the store. It goes on even if this task is cancelled again.
            closing = asyncio.get_running_loop().run_in_executor(None, self.close)
            ended = [asyncio.wrap_future(reader.stop())] if reader else []
            await asyncio.shield(asyncio.gather(closing, *ended))

    def close(self) -> None:
        """End the call, or leave a started turn. Safe to repeat, and from any thread."""
        self._closed = True
        with self._closing:  # The reader must not release a connection that closing still uses.
            self._stream.close()

    def _opening(self) -> bytes:
        turn_id = self._stream.turn_id if isinstance(self._stream, TurnStream) else None
        return self._protocol.start(turn_id, self._event_id()).encode()

    def _event_id(self) -> str | None:
        can_skip = self._protocol.can_skip and not self._is_partial
        stream = self._stream
        return stream.last_event_id if can_skip and isinstance(stream, TurnStream) else None

    def _chunks(self) -> Chunks:
        try:
            try:
                for frames, reads_ahead in self._frames():
                    yield frames.encode() or _COMMENT, reads_ahead
                    if self._closed:  # Another thread may be inside the stream, closing it.
                        return
                ending = self._ending(self._stream.reply())
            except ClosedError:
                if self._closed:  # The browser left, which is not an error.
                    return
                if not (isinstance(self._stream, TurnStream) and self._stream.was_removed):
                    raise
                ending = self._ending(Reply.from_text("")) | {"status": "stopped"}
            yield self._protocol.done(ending).encode(), True
        except Exception as error:
            yield self._protocol.error(report(error, self._errors)).encode(), True
        finally:
            self.close()

    def _frames(self) -> Iterator[tuple[str, bool]]:
        output = PartialOutput()
        for event in self._events():
            if isinstance(event, str):
                yield event, True
            elif self._is_partial:
                yield self._partials(output.after_event(event)), isinstance(event, Delta)
            else:
                yield self._protocol.event(event, self._event_id()), isinstance(event, Delta)
        if self._is_partial:
            yield self._partials(output.at_end(self._stream.reply())), True

    def _events(self) -> Iterator[Event | str]:
        """Yield the stream's events, and between them the frames that fill a silence."""
        stream, announced = self._stream, None
        if self.heartbeat is None and not isinstance(stream, TurnStream):
            yield from stream
            return
        heartbeat, last_sent = self.heartbeat or math.inf, time.monotonic()
        while True:
            seconds = min(last_sent + heartbeat - time.monotonic(), _POLL_SECONDS)
            is_ready = stream.wait(seconds, thread_context=self.thread_context)
            reason = stream.waiting_for if isinstance(stream, TurnStream) and not is_ready else None
            if reason != announced:
                announced = reason
                yield self._protocol.waiting(reason)
            elif is_ready:
                if (event := next(stream, None)) is None:
                    return
                yield event
            elif time.monotonic() >= last_sent + heartbeat:
                yield ""
            else:
                continue
            last_sent = time.monotonic()

    def _partials(self, values: Iterable[object]) -> str:
        if not (snapshots := list(values)) or time.monotonic() < self._next_partial_time:
            return ""
        frames = self._protocol.partial(snapshots[-1])
        if len(frames) > _SMALL_PARTIAL_BYTES:
            self._next_partial_time = time.monotonic() + len(frames) / _PARTIAL_BYTES_A_SECOND
        return frames

    def _ending(self, reply: Reply[Any]) -> dict[str, Any]:
        if self._chat and isinstance(self._stream, TurnStream):
            turn = find_turn(self._chat, self._stream.turn_id)
            ending = {"turn": None} | self._protocol.presenter.ending(reply, turn)
        else:
            ending = self._protocol.presenter.ending(reply, None)
        if self._is_partial:
            ending["output"] = json.loads(reply.output_json or "null")
        return ending
