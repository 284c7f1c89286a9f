"""The store: the shared SQL, run through SQLAlchemy. Each failure becomes a `StoreError`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, CursorResult, Engine

from google_interactions import StoreError
from google_interactions_sql import Schema, Session, SQLStore

from . import tables
from .engines import Connector
from .watchdog import time_limit

R = TypeVar("R")


class SQLAlchemyStore(SQLStore):
    """Conversations in a SQL database.

    Args:
        engine: The app's own engine, or a URL. Stores with the same URL share one pool.

    Raises:
        StoreError: The URL is malformed, or its driver is missing or asynchronous.
    """

    def __init__(self, engine: Engine | URL | str) -> None:
        self._connector = connector = Connector(engine)
        self._schema = Schema(
            vendor="mysql" if connector.name in tables.MYSQL else connector.name,
            placeholder="?" if connector.paramstyle == "qmark" else "%s",
        )
        self._migrated = False

    def __repr__(self) -> str:
        return f"<SQLAlchemyStore on {self._connector.name}>"

    def erase_replaced(self) -> None:
        if file := self._connector.sqlite_file:
            file.erase_replaced()

    def _run(self, work: Callable[[Session], R], *, writes: bool) -> R:
        try:
            with time_limit(), self._connector.connect() as db:
                if not self._migrated:
                    tables.migrate(db)
                    self._migrated = True
                with db.begin():
                    return work(_SQLAlchemySession(self._schema, db))
        except StoreError:
            raise
        except Exception as error:  # SQLAlchemy wraps only some of what drivers raise.
            # SQLAlchemy's message, and the later lines of the driver's, quote the conversation.
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
        self._migrated = False  # The tables may have been dropped or upgraded.
        # Raising outside `except` avoids chaining to an exception that holds the password.
        raise StoreError(f"The {self._connector.name} store failed: {cause}")


class _SQLAlchemySession(Session):
    def __init__(self, schema: Schema, db: Connection) -> None:
        super().__init__(schema)
        self._db = db

    def execute(self, sql: str, parameters: Sequence[object]) -> CursorResult[Any]:
        return self._db.exec_driver_sql(sql, tuple(parameters))

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._db.exec_driver_sql(sql, [tuple(row) for row in rows])
