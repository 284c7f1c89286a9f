"""Conversations in the project's own database."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TypeVar

from django.db import connections, router, transaction

from google_interactions import ConflictError, History, StoreError

from . import queries
from .connections import closing_new_connections
from .models import Conversation

R = TypeVar("R")

_SERIALIZATION_FAILURE = "40001"  # How a lost race looks above READ COMMITTED.


class DjangoStore:
    """An empty `alias` leaves the choice of database to the project's routers."""

    def __init__(self, alias: str) -> None:
        self._alias = alias

    def __repr__(self) -> str:
        return f"<DjangoStore django:{self._alias}>"

    def load(self, id: str) -> History:
        return self._run(lambda db: queries.load(db, id))

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        self._run(lambda db: queries.save(db, id, revision, keep, turns))

    def delete(self, id: str) -> None:
        self._run(lambda db: queries.delete(db, id))

    def ids(self, prefix: str = "") -> list[str]:
        return self._run(lambda db: queries.ids(db, prefix))

    def _run(self, work: Callable[[str], R]) -> R:
        try:
            # For reads too, since a replica's revision may be stale.
            db = self._alias or router.db_for_write(Conversation)
            # Even a failed read would break the transaction around it, but for a savepoint.
            savepoint = transaction.atomic(db) if connections[db].in_atomic_block else nullcontext()
            with closing_new_connections(), savepoint:
                return work(db)
        except StoreError:
            raise
        except Exception as error:  # Django wraps only some of what drivers raise.
            cause = str(error).partition("\n")[0]  # The later lines may quote the conversation.
            lost = getattr(error.__cause__, "sqlstate", None) == _SERIALIZATION_FAILURE
            if "google_interactions_" in cause and re.search("no such table|does not exist", cause):
                cause += ". Run manage.py migrate"
        # Out here, it is not chained to an exception that holds the password.
        raise (ConflictError if lost else StoreError)(f"The Django store failed: {cause}")
