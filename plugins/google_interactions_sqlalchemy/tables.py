"""The tables, and their migration from layout version 1."""

import math
import time
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.schema import CreateColumn

from google_interactions_sql import INDEXED_BYTES, VERSION, check_version

MYSQL = ("mysql", "mariadb")  # Their plain BLOB stops at 64 kB, and cannot be a key.
_SHORT = sa.LargeBinary().with_variant(sa.VARBINARY(INDEXED_BYTES), *MYSQL)
_LONG = sa.LargeBinary().with_variant(mysql.LONGBLOB(), *MYSQL)
_RACE_SECONDS = 2

_metadata = sa.MetaData()
_layout = sa.Table(
    "google_interactions_store_layout",
    _metadata,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
)
_heads = sa.Table(
    "google_interactions_store_heads",
    _metadata,
    sa.Column("digest", _SHORT, primary_key=True),
    sa.Column("id_start", _SHORT, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("entry_count", sa.Integer, nullable=False),
    sa.Column("id", _LONG, nullable=False),
    sa.Column("sort_key", _SHORT),
    sa.Column("status_key", _SHORT),
    sa.Index("google_interactions_store_ids", "id_start"),
    sa.Index("google_interactions_store_recent", "sort_key"),
    sa.Index("google_interactions_store_statuses", "status_key"),
)
sa.Table(
    "google_interactions_store_turns",
    _metadata,
    sa.Column("digest", _SHORT, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("data", _LONG, nullable=False),
)
sa.Table(
    "google_interactions_store_attachments",
    _metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("data", _LONG, nullable=False),
)
sa.Table(
    "google_interactions_store_uses",
    _metadata,
    sa.Column("digest", _SHORT, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("attachment", sa.String(64), primary_key=True),
    sa.Index("google_interactions_store_users", "attachment"),
)


def migrate(db: sa.Connection) -> None:
    """Leave the tables at the current version, or raise `StoreError`.

    Another process may be doing the same, which fails in many ways, so a failure is retried.
    """
    give_up = math.inf
    while True:
        try:
            with db.begin():
                if list(_versions(db)) in ([], [1]):
                    _upgrade(db)
                check_version(_versions(db))
            return
        except sa.exc.DBAPIError:
            give_up = min(give_up, time.monotonic() + _RACE_SECONDS)
            if time.monotonic() > give_up:
                raise
            time.sleep(0.05)


def _versions(db: sa.Connection) -> Sequence[int]:
    return db.scalars(_layout.select()).all() if sa.inspect(db).has_table(_layout.name) else ()


def _upgrade(db: sa.Connection) -> None:
    """Do whatever is still undone. MySQL commits each step, so some may be done already."""
    _layout.create(db, checkfirst=True)
    # Other processes wait here. On SQLite, this also begins the transaction.
    db.execute(_layout.update().values(version=_layout.c.version))
    if list(_versions(db)) not in ([], [1]):
        return
    _metadata.create_all(db)
    columns = {column["name"] for column in sa.inspect(db).get_columns(_heads.name)}
    if "turn_count" in columns:  # Renaming the column makes every write by an older release fail.
        db.exec_driver_sql(f"ALTER TABLE {_heads.name} RENAME COLUMN turn_count TO entry_count")
    for column in (_heads.c.sort_key, _heads.c.status_key):
        if column.name not in columns:
            definition = CreateColumn(column).compile(db)
            db.exec_driver_sql(f"ALTER TABLE {_heads.name} ADD COLUMN {definition}")
    for table in _metadata.sorted_tables:
        for index in table.indexes:
            index.create(db, checkfirst=True)
    if not db.execute(_layout.update().values(version=VERSION)).rowcount:
        db.execute(_layout.insert().values(version=VERSION))
