"""Where a server is, and the transport that reaches it."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from google_interactions import RequestError

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class ServerAddress:
    """A server that is reached over streamable HTTP."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise RequestError(
                "MCPServer takes an http or https URL, or a command as a list, such as "
                "['python', 'server.py']"
            )

    @property
    def label(self) -> str:
        """A name for messages. The rest of a URL may hold a secret."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)  # Each call has its own limit.
        async with (
            httpx2.AsyncClient(headers=dict(self.headers), timeout=timeout) as http,
            streamable_http_client(
                self.url,
                http_client=http,
                max_sse_event_size=100_000_000,  # A result can hold images.
                keep_open_on_network_error=True,  # Other threads' calls may still succeed.
            ) as streams,
        ):
            yield streams


@dataclass(frozen=True)
class ServerCommand:
    """A server that runs as a child process, and is reached over its standard streams."""

    words: Sequence[str] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    cwd: str | None

    @property
    def label(self) -> str:
        """A name for messages. The arguments may hold a secret."""
        return os.path.basename(self.words[0])

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        from mcp.client.stdio import StdioServerParameters, stdio_client

        parameters = StdioServerParameters(
            command=self.words[0], args=list(self.words[1:]), env=dict(self.env), cwd=self.cwd
        )
        # With None, the child inherits standard error, even where `sys.stderr` is not a file.
        async with stdio_client(parameters, errlog=None) as streams:  # type: ignore[arg-type]
            yield streams
