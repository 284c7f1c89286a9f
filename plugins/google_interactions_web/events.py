"""A stream, as the body of a server-sent-events response."""

import json
import logging
from collections.abc import AsyncGenerator, Collection, Generator
from types import MappingProxyType
from typing import Any, Literal, TypeAlias, get_args

from google_interactions import (
    AudioDelta,
    BlockedError,
    ClosedError,
    ConflictError,
    DeadlineError,
    Event,
    RateLimitError,
    Reply,
    RequestError,
    Stream,
    Text,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
)

from .messages import message_data

logger = logging.getLogger("google_interactions.web")

Private: TypeAlias = Literal["thoughts", "arguments", "results"]

HEADERS = MappingProxyType(
    {
        "Content-Type": "text/event-stream; charset=utf-8",
        "Cache-Control": "no-store, no-transform",
        "Content-Encoding": "identity",  # Compressing middleware would hold the events back.
        "X-Accel-Buffering": "no",  # So would nginx.
    }
)

# Sends the headers at once. By default, an EventSource would pay for a new call every few seconds.
_OPENING = b"retry: 86400000\n\n"
# In place of a hidden event: a WSGI server learns that the browser has left only by writing.
_COMMENT = b":\n\n"
_FAILURES = (
    (ConflictError, "conflict", "The conversation changed meanwhile, so this turn was not saved."),
    (RateLimitError, "rate_limited", "There are too many requests. Try again later."),
    (BlockedError, "blocked", "A content filter stopped the answer."),
    (DeadlineError, "timeout", "The answer took too long."),
    (Exception, "failed", "The answer could not be completed."),
)


class EventStream:
    """A response's body. Iterate it once, with `for` or `async for`, and send it with `HEADERS`.

    `reveal` names what else the browser may see: `"thoughts"`, and tools' `"arguments"` and
    `"results"`.
    """

    def __init__(self, stream: Stream[Any], *, reveal: Collection[Private] = ()) -> None:
        if not isinstance(stream, Stream):
            raise RequestError(
                f"Expected a Stream, such as chat.stream(...), not {type(stream).__name__}"
            )
        if not set(reveal) <= set(get_args(Private)):
            raise RequestError(f"reveal takes a list of any of {get_args(Private)}, not {reveal!r}")
        self._stream, self._reveal = stream, frozenset(reveal)
        self._closed = False

    def __iter__(self) -> Generator[bytes, None, None]:
        try:
            yield _OPENING
            for event in self._stream:
                yield self._progress(event)
                if self._closed:  # Another thread may be inside the stream, closing it.
                    raise ClosedError("The response was closed")
            yield self._done(self._stream.reply())
        except Exception as error:
            yield self._failure(error)
        finally:
            self.close()

    async def __aiter__(self) -> AsyncGenerator[bytes, None]:
        try:
            yield _OPENING
            async for event in self._stream:
                yield self._progress(event)
            yield self._done(await self._stream.areply())
        except Exception as error:
            yield self._failure(error)
        finally:
            await self._stream.aclose()

    def close(self) -> None:
        """End the call, whether or not it was read. Safe to repeat, and from any thread."""
        self._closed = True
        self._stream.close()

    def _progress(self, event: Event) -> bytes:
        if isinstance(event, TextDelta):
            return _frame("text", {"text": event.text})
        if isinstance(event, ThoughtDelta):
            shown = "thoughts" in self._reveal
            return _frame("thought", {"text": event.text}) if shown else _COMMENT
        if isinstance(event, AudioDelta):  # The browser's events carry no sound.
            return _COMMENT
        if isinstance(event, ToolCall):
            return _frame("tool_call", self._call(event))
        return _frame("tool_result", self._result(event))

    def _call(self, call: ToolCall) -> dict[str, Any]:
        private = {"arguments": call.arguments} if "arguments" in self._reveal else {}
        return {"id": call.id, "name": call.name, **private}

    def _result(self, result: ToolResult) -> dict[str, Any]:
        private = {"result": _text_or_object(result)} if "results" in self._reveal else {}
        return {"id": result.call_id, "name": result.name, "is_error": result.is_error, **private}

    def _done(self, reply: Reply[Any]) -> bytes:
        pending = [self._call(call) for call in reply.tool_calls]
        return _frame("done", {"status": reply.status, **message_data(reply), "pending": pending})

    def _failure(self, error: Exception) -> bytes:
        if not (self._closed and isinstance(error, ClosedError)):  # Leaving is no fault.
            logger.error("A streamed answer failed", exc_info=error)
        _, code, message = next(each for each in _FAILURES if isinstance(error, each[0]))
        return _frame("error", {"code": code, "message": message})


def _text_or_object(result: ToolResult) -> object:
    if isinstance(result.value, dict):
        return result.value
    return "".join(part.text for part in result.value if isinstance(part, Text))


def _frame(name: str, data: object) -> bytes:
    # JSON in ASCII holds no line break of any kind, so no text can end the event or begin another.
    return f"event: {name}\ndata: {json.dumps(data, separators=(',', ':'))}\n\n".encode()
