"""Django's responses, with one for events that is live under both WSGI and ASGI."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from asgiref.sync import sync_to_async
from django.core.exceptions import SynchronousOnlyOperation
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from google_interactions_web import EventStream, WebResponse

from .connections import release_connections
from .request import last_event_id
from .threads import helper_context


def to_django(answer: WebResponse) -> HttpResponseBase:
    if isinstance(answer.body, bytes):
        return HttpResponse(answer.body, status=answer.status, headers=dict(answer.headers))
    # Under ASGI, other requests run before this one is read, and would pile up connections.
    with suppress(SynchronousOnlyOperation):
        release_connections()
    return EventStreamResponse(answer.body)


class EventStreamResponse(StreamingHttpResponse):
    def __init__(self, events: EventStream) -> None:
        self._events = events
        events.thread_context = helper_context
        super().__init__(_read(events), headers=events.headers)

    def close(self) -> None:
        try:
            self._events.close()  # A generator that never started cleans nothing up.
        finally:
            super().close()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Under ASGI, read chunk by chunk, where Django would read to the end first.

        Each request has a thread of its own for `sync_to_async`, which has the request's database
        connections. The stream is read there, so that its tools run there.
        """
        if self.is_async:  # Middleware has replaced the content.
            async for part in super().__aiter__():
                yield part
            return
        loop, ready, has_news = asyncio.get_running_loop(), deque[bytes](), asyncio.Event()

        # One call reads every chunk, since a switch of threads for each would cost far more.
        def read() -> None:
            for chunk in self:
                ready.append(chunk)
                if len(ready) == 1:  # The loop sleeps only while nothing is ready.
                    loop.call_soon_threadsafe(has_news.set)

        reading = asyncio.ensure_future(sync_to_async(read)())
        reading.add_done_callback(lambda _: has_news.set())
        try:
            while ready or not reading.done():
                if ready:  # Chunks that arrived together go to the server in one write.
                    yield b"".join([ready.popleft() for _ in range(len(ready))])
                elif not await self._wait_until_heartbeat(has_news):
                    yield b":\n\n"  # The request's thread cannot send one while it runs a tool.
        finally:  # Django does not close the response of a browser that has left.
            if not reading.done():
                await asyncio.to_thread(self._events.close)
            await reading

    async def _wait_until_heartbeat(self, has_news: asyncio.Event) -> bool:
        """Wait for news. Returns False if a heartbeat falls due first."""
        has_news.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._events.heartbeat):
                await has_news.wait()
        return has_news.is_set()


def _read(events: EventStream) -> Iterator[bytes]:
    """Run on the request's thread, after the middleware, which may have used the database."""
    events.skip_to(last_event_id())
    release_connections()
    yield from events
