"""Gives up on a PostgreSQL server that stays connected but is silent, which libpq never does."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import sqlalchemy as sa

_SECONDS = 20
_TOO_LATE = f"the server did not answer within {_SECONDS} s"


class _Watchdog:
    def __init__(self) -> None:
        self.fired = False
        self._sockets: list[socket.socket] = []
        self._timer = threading.Timer(_SECONDS, self._fire)
        self._timer.daemon = True

    def watch(self, connection: Any) -> None:
        # A duplicate, since the driver may close its own, whose number is then another's.
        self._sockets.append(socket.socket(fileno=socket.dup(connection.fileno())))
        if self.fired:
            raise TimeoutError(_TOO_LATE)
        if len(self._sockets) == 1:
            self._timer.start()

    def stop(self) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        for each in self._sockets:
            each.close()

    def _fire(self) -> None:
        self.fired = True
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


_current: ContextVar[_Watchdog] = ContextVar("watchdog")


@contextmanager
def time_limit() -> Iterator[None]:
    """Limit the use, in this block, of an engine that was given to `guard`."""
    token = _current.set(watchdog := _Watchdog())
    try:
        yield
    except Exception:
        if watchdog.fired:  # The driver takes the shut socket for the server's doing.
            raise TimeoutError(_TOO_LATE) from None
        raise
    finally:
        watchdog.stop()
        _current.reset(token)


def guard(engine: sa.Engine) -> None:
    """Watch each connection before its first statement. `pool_pre_ping` would come too early."""

    def watch(connection: Any, *_: object) -> None:
        _current.get().watch(connection)

    def ping(connection: Any, *_: object) -> None:
        try:
            watch(connection)
            engine.dialect.do_ping(connection)
        except engine.dialect.loaded_dbapi.Error as error:
            raise sa.exc.InvalidatePoolError from error  # The pool then makes a new connection.

    sa.event.listen(engine, "connect", watch, insert=True)
    sa.event.listen(engine, "checkout", ping)
