"""Gives up on a PostgreSQL server that stays connected but is silent.

Nothing else does. The server's `statement_timeout` needs a server that is running, and TCP's
keepalives and `tcp_user_timeout` are answered by the kernel of a frozen server or a hung proxy.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import sqlalchemy as sa

_SECONDS = 20
_CHECK_SECONDS = 1
_TOO_LATE = f"the server did not answer within {_SECONDS} s"


class _Operation:
    """One use of the store, and the sockets to shut if it takes too long."""

    def __init__(self) -> None:
        self.deadline = time.monotonic() + _SECONDS
        self.timed_out = False
        self.sockets: list[socket.socket] = []


class _Watchdog:
    """One thread watches all the operations of a process, and ends when there are none."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._operations: set[_Operation] = set()
        self._running = False
        self._lock = threading.RLock()

    def watch(self, operation: _Operation, connection: Any) -> None:
        if operation.timed_out:
            raise TimeoutError(_TOO_LATE)
        with self._lock:
            # The socket is duplicated, since the driver may close its own and its number be reused.
            operation.sockets.append(socket.socket(fileno=socket.dup(connection.fileno())))
            self._operations.add(operation)
            if not self._running:
                self._start()

    def _start(self) -> None:
        name = "google-interactions-watchdog"
        try:
            threading.Thread(target=self._run, name=name, daemon=True).start()
            self._running = True
        except RuntimeError:
            # Python 3.12.0 to 3.12.2 start no thread once the main one has ended, as it may after
            # `Chat.start`. To save that turn with no time limit is better than to lose it.
            if threading.main_thread().is_alive():
                raise

    def release(self, operation: _Operation) -> None:
        with self._lock:
            self._operations.discard(operation)
        for each in operation.sockets:
            each.close()

    def _run(self) -> None:
        while True:
            time.sleep(_CHECK_SECONDS)
            with self._lock:
                if not self._operations:
                    self._running = False
                    return
                for operation in list(self._operations):
                    if time.monotonic() > operation.deadline:
                        operation.timed_out = True
                        for each in operation.sockets:
                            with suppress(OSError):
                                each.shutdown(socket.SHUT_RDWR)


_watchdog = _Watchdog()
_current: ContextVar[_Operation] = ContextVar("operation")

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watchdog.reset)


@contextmanager
def time_limit() -> Iterator[None]:
    """Limit the use, in this block, of an engine that was given to `guard`."""
    token = _current.set(operation := _Operation())
    try:
        yield
    except Exception:
        # The driver would report our shutdown of the socket as the server's.
        if operation.timed_out:
            raise TimeoutError(_TOO_LATE) from None
        raise
    finally:
        _watchdog.release(operation)
        _current.reset(token)


def guard(engine: sa.Engine) -> None:
    """Watch each connection before its first statement. `pool_pre_ping` would come too early."""

    def watch(connection: Any, *_: object) -> None:
        _watchdog.watch(_current.get(), connection)

    def ping(connection: Any, *_: object) -> None:
        try:
            watch(connection)
            engine.dialect.do_ping(connection)
        except engine.dialect.loaded_dbapi.Error as error:
            raise sa.exc.InvalidatePoolError from error  # The pool then makes a new connection.

    sa.event.listen(engine, "connect", watch, insert=True)
    sa.event.listen(engine, "checkout", ping)
