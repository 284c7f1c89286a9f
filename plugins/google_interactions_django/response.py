"""One response for both WSGI and ASGI."""

import asyncio
from collections.abc import AsyncIterator, Collection
from typing import Any

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse

from google_interactions import Stream
from google_interactions_web import HEADERS, EventStream, Private


class EventStreamResponse(StreamingHttpResponse):
    def __init__(self, stream: Stream[Any], reveal: Collection[Private]) -> None:
        self._events = EventStream(stream, reveal=reveal)
        super().__init__(self._events, headers=dict(HEADERS))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Under ASGI, read chunk by chunk, where Django would read to the end first.

        Each request has a thread of its own for `sync_to_async`. On it, tools and the store see
        the request's language, time zone and database connections, which Django then closes.
        """
        if self.is_async:  # Middleware has replaced the content.
            async for part in super().__aiter__():
                yield part
            return
        loop, chunks = asyncio.get_running_loop(), asyncio.Queue[bytes | None]()

        def read() -> None:  # In one go: a trip to the thread for each chunk costs far more.
            for chunk in self:
                loop.call_soon_threadsafe(chunks.put_nowait, chunk)

        reading = asyncio.ensure_future(sync_to_async(read)())
        reading.add_done_callback(lambda _: chunks.put_nowait(None))
        try:
            while (chunk := await chunks.get()) is not None:
                yield chunk
        finally:  # Django does not close the response of a browser that has left.
            if not reading.done():
                await asyncio.to_thread(self._events.close)
            await reading
