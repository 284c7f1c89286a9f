"""`MCPServer`: which tools to offer, and when to connect again."""

from __future__ import annotations

import logging
import os
import re
import threading
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from google_interactions import (
    ClosedError,
    Deadline,
    DeadlineError,
    Function,
    RequestError,
    ToolError,
    ToolSet,
    TransportError,
    TypeSchema,
    current_deadline,
    import_extra,
)

from .endpoint import ServerAddress, ServerCommand

if TYPE_CHECKING:
    from mcp.types import Tool

    from .connection import ServerSession

_log = logging.getLogger("google_interactions.mcp")

_SECONDS_OUTSIDE_A_RUN = 600


class MCPServer(ToolSet):
    """The tools of one MCP server. Threads and forked processes can share an instance.

    Nothing starts until the first request that offers these tools.

    Args:
        server: The URL of a streamable HTTP server, or the command of a stdio server as a list.
        allowed: The only tools to offer, by the server's names. The default is all of them.
        prefix: Goes before each tool's name, to keep the tools of two servers apart.
        needs_approval: True if every tool needs approval, or the server's names of those that do.
        headers: For a URL: headers for each request, such as `Authorization`.
        env: For a command: its environment variables. It inherits only a few, such as `PATH`.
        cwd: For a command: its working directory.
        connect_timeout: Seconds in which the server must start and list its tools.

    Raises:
        RequestError: An argument is of the wrong form.
    """

    def __init__(
        self,
        server: str | Sequence[str | os.PathLike[str]],
        *,
        allowed: Collection[str] | None = None,
        prefix: str = "",
        needs_approval: bool | Collection[str] = False,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        connect_timeout: float = 60,
    ) -> None:
        if isinstance(allowed, str) or isinstance(needs_approval, str):
            raise RequestError("allowed= and needs_approval= take a list of names, not one string")
        self._endpoint = _endpoint(server, headers, env, cwd)
        self._allowed = None if allowed is None else frozenset(allowed)
        self._prefix = prefix
        self._all_need_approval = needs_approval is True
        self._need_approval = frozenset(() if isinstance(needs_approval, bool) else needs_approval)
        self._connect_timeout = connect_timeout
        self._declared: tuple[list[Tool], dict[str, Function]] | None = None
        self._connection: ServerSession | None = None
        self._disconnect: Callable[[], object] = lambda: None
        self._locks: dict[int, threading.Lock] = {}

    def __repr__(self) -> str:
        return f"<MCPServer {self._endpoint.label}>"

    def tools(self, deadline: Deadline | None = None) -> list[Function]:
        """Return the server's tools, connecting first if there is no connection.

        Args:
            deadline: Ends the wait, if it comes before `connect_timeout`.

        Raises:
            TransportError: The server cannot be started or reached, and never listed its tools.
            DeadlineError: It did not answer in time.
            RequestError: `allowed` or `needs_approval` names a tool that the server lacks.
            PluginError: The `mcp` package is not installed.
        """
        deadline = deadline or Deadline(_SECONDS_OUTSIDE_A_RUN)
        declared = self._declared
        try:
            listed = self._connect(deadline).tools(deadline)
        except TransportError as error:
            if declared is None:
                raise
            deadline.remaining()
            # The last list is used. If the model calls one of its tools, it is told of the failure.
            _log.warning("%s", error)
        else:
            if declared is None or declared[0] != listed:
                declared = self._declared = listed, self._declare(listed)
        # The handlers are not kept, so that dropping this object ends the process at once.
        return [
            replace(function, handler=self._handler(name)) for name, function in declared[1].items()
        ]

    def close(self) -> None:
        """End the connection and the server's process. A later call starts them again."""
        with self._lock():
            disconnect, self._connection = self._disconnect, None
        disconnect()

    def _lock(self) -> threading.Lock:
        """Return this process's lock. A fork may copy the parent's while it is held."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _connect(self, of_call: Deadline) -> ServerSession:
        import_extra("mcp", "mcp")
        from .connection import ServerSession

        with self._lock():
            if self._connection is None or not self._connection.is_usable:
                self._connection = ServerSession(self._endpoint)
                # This also runs when the object is dropped, and when Python exits.
                self._disconnect = weakref.finalize(self, self._connection.close)
            connection = self._connection
        own = Deadline(self._connect_timeout)
        deadline = min(own, of_call, key=Deadline.remaining)
        try:
            connection.wait_until_ready(deadline)
            return connection
        except ClosedError:
            raise
        except DeadlineError:
            # Only this call's time is up, so the connection stays for other calls.
            if deadline is not own:
                raise
            connection.stop()
            raise DeadlineError(
                f"The MCP server {self._endpoint.label} did not list its tools within its "
                f"connect_timeout of {self._connect_timeout:g} s"
            ) from None
        except Exception as error:
            raise TransportError(
                f"Cannot connect to the MCP server {self._endpoint.label}: {error}"
            ) from error

    def _declare(self, listed: list[Tool]) -> dict[str, Function]:
        names = {tool.name for tool in listed}
        if unknown := ((self._allowed or frozenset()) | self._need_approval) - names:
            raise RequestError(
                f"The MCP server {self._endpoint.label} has no tool {min(unknown)!r}. "
                f"Its tools are: {', '.join(sorted(names))}"
            )
        return {
            tool.name: Function(
                name=_function_name(self._prefix + tool.name),
                description=tool.description or "",
                parameters=TypeSchema(tool.input_schema),
                needs_approval=self._all_need_approval or tool.name in self._need_approval,
            )
            for tool in listed
            if self._allowed is None or tool.name in self._allowed
        }

    def _handler(self, name: str) -> Callable[..., object]:
        return lambda **arguments: self._call(name, arguments)

    def _call(self, name: str, arguments: dict[str, Any]) -> object:
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        from .connection import NotSent, SessionLost
        from .results import return_value

        deadline = current_deadline() or Deadline(_SECONDS_OUTSIDE_A_RUN)
        for _ in range(2):  # Only a call that the server cannot have run is sent again.
            try:
                connection = self._connect(deadline)
            except TransportError as error:
                deadline.remaining()
                _log.warning("%s", error)
                break
            try:
                return return_value(connection.call(name, arguments, deadline))
            except (NotSent, SessionNotFoundError):
                connection.stop()
            except (SessionLost, ConnectionClosedError):
                _log.warning("The MCP server %s did not answer a call", self._endpoint.label)
                raise ToolError(
                    "The connection to the tool's server was lost. The call may or may not have "
                    "taken effect."
                ) from None
            except MCPError as error:
                raise ToolError(error.message) from None
        raise ToolError("The tool's server is unavailable, so the call was not made.")


def _endpoint(
    server: object,
    headers: Mapping[str, str] | None,
    env: Mapping[str, str] | None,
    cwd: str | os.PathLike[str] | None,
) -> ServerAddress | ServerCommand:
    if isinstance(server, str):
        if env or cwd:
            raise RequestError("env= and cwd= are for a command, and this server is a URL")
        return ServerAddress(server, dict(headers or {}))
    words = server if isinstance(server, list | tuple) else ()
    if not words or not all(isinstance(word, str | os.PathLike) for word in words):
        raise RequestError("MCPServer takes a URL, or a command as a list of strings")
    if headers:
        raise RequestError("headers= is for a URL, and this server is a command")
    directory = None if cwd is None else os.fspath(cwd)
    return ServerCommand(
        words=[os.fspath(word) for word in words], env=dict(env or {}), cwd=directory
    )


def _function_name(name: str) -> str:
    """Return a name that the service accepts. MCP also allows `files/read` and `2fa`."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
    return (name if re.match("[A-Za-z_]", name) else f"_{name}")[:128]
