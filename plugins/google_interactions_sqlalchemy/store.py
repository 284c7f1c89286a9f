"""The store: each operation is one transaction, and each failure a `StoreError`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from sqlalchemy import URL, Connection, Engine

from google_interactions import History, StoreError

from . import tables
from .engines import Database
from .watchdog import time_limit

R = TypeVar("R")


class SQLAlchemyStore:
    """Takes the app's own engine, or a URL. Stores with the same URL share one pool."""

    def __init__(self, engine: Engine | URL | str) -> None:
        self._database = Database(engine)
        self._prepared = False

    def __repr__(self) -> str:
        return f"<SQLAlchemyStore on {self._database.name}>"

    def load(self, id: str) -> History:
        return self._run(lambda db: tables.load(db, id))

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        self._run(lambda db: tables.save(db, id, revision, keep, turns))

    def delete(self, id: str) -> None:
        self._run(lambda db: tables.delete(db, id))

    def ids(self, prefix: str = "") -> list[str]:
        return self._run(lambda db: tables.ids(db, prefix))

    def _run(self, work: Callable[[Connection], R]) -> R:
        try:
            with time_limit(), self._database.connect() as db:
                if not self._prepared:
                    tables.prepare(db)
                    self._prepared = True
                with db.begin():
                    return work(db)
        except StoreError:
            raise
        except Exception as error:  # SQLAlchemy wraps only some of what drivers raise.
            # Its own message, and the later lines of the driver's, quote the conversation.
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
        self._prepared = False  # The tables may have been dropped or upgraded.
        # Out here, it is not chained to an exception that holds the password.
        raise StoreError(f"The {self._database.name} store failed: {cause}")
