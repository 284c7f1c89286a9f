"""Connections: from a pool that the process shares, with time limits, and never a parent's."""

import os
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import sqlalchemy as sa

import google_interactions_sqlite as sqlite
from google_interactions import StoreError

from . import watchdog

_SECONDS = 10
_last_process: WeakKeyDictionary[sa.Engine, int] = WeakKeyDictionary()
_sqlite_files: WeakKeyDictionary[sa.Engine, sqlite.SQLiteStore] = WeakKeyDictionary()


class Connector:
    """Opens connections from one engine, with the settings that the store relies on."""

    def __init__(self, given: sa.Engine | sa.URL | str) -> None:
        if not isinstance(given, sa.Engine | sa.URL | str):
            raise StoreError(f"Give a synchronous Engine or a URL, not {type(given).__name__}")
        self._engine = given if isinstance(given, sa.Engine) else _engine_for(given)
        self.name = self._engine.dialect.name
        self.sqlite_file = _sqlite_files.get(self._engine)
        """The `sqlite` plugin's store for the same file, if the engine was made from its URL."""
        self.paramstyle = self._engine.dialect.paramstyle
        _last_process.setdefault(self._engine, os.getpid())
        # This overrides the app's isolation level: autocommit could save half a turn, and stricter
        # levels report a lost race as a failure.
        self._isolated = self._engine.execution_options(
            isolation_level="SERIALIZABLE" if self.name == "sqlite" else "READ COMMITTED"
        )
        if self.name == "postgresql":
            sa.event.listen(self._isolated, "begin", _limit_lock_waits)

    def connect(self) -> sa.Connection:
        if _last_process[self._engine] != os.getpid():
            self._engine.dispose(close=False)  # The sockets are still the parent's.
            _last_process[self._engine] = os.getpid()
        return self._isolated.connect()


def _limit_lock_waits(db: sa.Connection) -> None:
    db.exec_driver_sql(f"SET LOCAL lock_timeout = '{_SECONDS}s'")


def _engine_for(given: sa.URL | str) -> sa.Engine:
    try:
        url = sa.make_url(given.removeprefix("sqlalchemy+") if isinstance(given, str) else given)
        if url.get_dialect().is_async:
            raise StoreError(
                f"{url.drivername} is asynchronous, and the store needs a plain driver"
            )
        if url.get_backend_name() == "sqlite":
            return _sqlite_engine(url)
        # The `@` is the rest of an unescaped password, which errors would quote.
        if "@" in f"{url.host}{url.database}":
            raise ValueError
        return _server_engine(url)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        problem = f"The database's driver is missing: {error}"
    except (sa.exc.ArgumentError, ValueError):
        problem = "The database's URL is malformed. Are the password's symbols percent-encoded?"
    raise StoreError(problem)


@lru_cache
def _server_engine(url: sa.URL) -> sa.Engine:
    libpq = url.get_driver_name().startswith("psycopg")
    engine = sa.create_engine(
        url,
        connect_args={"connect_timeout": 5} if libpq and "connect_timeout" not in url.query else {},
        pool_pre_ping=not libpq,
        pool_timeout=_SECONDS,
        hide_parameters=True,
    )
    if libpq:
        watchdog.guard(engine)
    return engine


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    if not url.database or url.database == ":memory:":  # It lasts as long as its one connection.
        shared = {"check_same_thread": False}
        return sa.create_engine(
            url, poolclass=sa.QueuePool, pool_size=1, max_overflow=0, connect_args=shared
        )
    if url.query:
        raise StoreError("A SQLite URL takes no options here: pass an Engine of your own")
    return _file_engine(sqlite.SQLiteStore(url.database).path)


@lru_cache
def _file_engine(path: str) -> sa.Engine:
    connect = partial(sqlite.connect, path, _SECONDS)
    engine = sa.create_engine(
        "sqlite://", creator=connect, poolclass=sa.NullPool, hide_parameters=True
    )
    _sqlite_files[engine] = sqlite.SQLiteStore(path)
    return engine
