"""Conversations in the project's own database: the shared SQL, run on Django's connections."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from django.db import connections, router, transaction
from django.db.backends.utils import CursorWrapper

from google_interactions import ConflictError, StoreError
from google_interactions_sql import Schema, Session, SQLStore

from .models import AttachmentUse, Conversation, StoredAttachment, StoredEntry
from .pool import connected

R = TypeVar("R")

# The SQLSTATE of a lost race at isolation levels above READ COMMITTED.
_SERIALIZATION_FAILURE = "40001"
_UNMIGRATED = re.compile("no such (table|column)|has no column|does not exist|doesn't exist")


class DjangoStore(SQLStore):
    """Conversations in one of the project's databases.

    Args:
        alias: A key of `DATABASES`. An empty one leaves the choice to the project's routers.
    """

    def __init__(self, alias: str) -> None:
        self._alias = alias

    def __repr__(self) -> str:
        return f"<DjangoStore django:{self._alias}>"

    def require_commits(self) -> None:
        """Check that this thread's next write will be committed at once.

        A chat calls this before it runs a tool, because a rollback would erase the record that
        the tool ran. As with `atomic(durable=True)`, the blocks of a `TestCase` do not count.

        Raises:
            StoreError: The thread is inside a transaction on the store's database.
        """
        alias = self._database()
        if alias not in connections:
            raise StoreError(f"The Django store failed: DATABASES has no {alias!r}")
        db = connections[alias]
        if db.atomic_blocks:
            can_roll_back = not db.atomic_blocks[-1]._from_testcase  # type: ignore[attr-defined]
        elif db.connection is None:  # Asking Django would open a connection.
            can_roll_back = not db.settings_dict["AUTOCOMMIT"]
        else:
            can_roll_back = not db.autocommit
        if can_roll_back:
            raise StoreError(
                f"The chat is inside a transaction on the database {alias!r}, whose rollback would "
                "erase the record of what the turn did. Decorate the view with "
                "django.db.transaction.non_atomic_requests, and use the chat outside atomic(), "
                "with autocommit on"
            )

    def _database(self) -> str:
        # Reads use the primary database too, since a replica's revision may be stale.
        return self._alias or router.db_for_write(Conversation)

    def _run(self, work: Callable[[Session], R], *, writes: bool) -> R:
        try:
            db = connections[self._database()]
            # Without a savepoint, even a failed read would break the enclosing transaction.
            atomic = transaction.atomic(db.alias) if writes or db.in_atomic_block else nullcontext()
            with connected(db), atomic, db.cursor() as cursor:
                return work(_DjangoSession(db.vendor, cursor))
        except StoreError:
            raise
        except Exception as error:  # Django wraps only some of what drivers raise.
            cause = str(error).partition("\n")[0]  # The later lines may quote the conversation.
            lost = getattr(error.__cause__, "sqlstate", None) == _SERIALIZATION_FAILURE
            if re.search("google_interactions_|column", cause) and _UNMIGRATED.search(cause):
                cause += ". Run manage.py migrate"
        # Raising outside `except` avoids chaining to an exception that holds the password.
        raise (ConflictError if lost else StoreError)(f"The Django store failed: {cause}")


class _DjangoSession(Session):
    def __init__(self, vendor: str, cursor: CursorWrapper) -> None:
        schema = Schema(
            vendor=vendor,
            placeholder="%s",
            heads=Conversation._meta.db_table,
            entries=StoredEntry._meta.db_table,
            attachments=StoredAttachment._meta.db_table,
            uses=AttachmentUse._meta.db_table,
            id="id_bytes",
            owner="conversation_id",
            hex_digests=True,
        )
        super().__init__(schema)
        self._cursor = cursor

    def execute(self, sql: str, parameters: Sequence[Any]) -> CursorWrapper:
        self._cursor.execute(sql, parameters)
        return self._cursor

    def execute_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._cursor.executemany(sql, rows)
