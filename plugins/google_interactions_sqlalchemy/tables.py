"""The tables, and the statements that run on them."""

import math
import time
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from google_interactions import ConflictError, History
from google_interactions_sqlite import layout

_MYSQL = ("mysql", "mariadb")  # Their plain BLOB stops at 64 kB, and cannot be a key.
_SHORT = sa.LargeBinary().with_variant(sa.VARBINARY(layout.INDEXED_BYTES), *_MYSQL)
_LONG = sa.LargeBinary().with_variant(mysql.LONGBLOB(), *_MYSQL)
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
    sa.Column("turn_count", sa.Integer, nullable=False),
    sa.Column("id", _LONG, nullable=False),
    sa.Index("google_interactions_store_ids", "id_start"),
)
_turns = sa.Table(
    "google_interactions_store_turns",
    _metadata,
    sa.Column("digest", _SHORT, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("data", _LONG, nullable=False),
)
_DIGEST = sa.bindparam("digest", type_=_SHORT)
# One statement, so that it sees one moment: the head as position -1, and then the turns.
_LOAD = sa.union_all(
    sa.select(_turns.c.position, _turns.c.data, sa.null(), sa.null()).where(
        _turns.c.digest == _DIGEST
    ),
    sa.select(sa.literal_column("-1"), sa.null(), _heads.c.revision, _heads.c.turn_count).where(
        _heads.c.digest == _DIGEST
    ),
).order_by("position")


def prepare(db: sa.Connection) -> None:
    """Make the tables if need be. Another process may be doing so too, which fails in many ways."""
    give_up = math.inf
    while True:
        try:
            with db.begin():
                layout.check_version(_versions(db) or _create(db))
            return
        except sa.exc.DBAPIError:
            give_up = min(give_up, time.monotonic() + _RACE_SECONDS)
            if time.monotonic() > give_up:
                raise
            time.sleep(0.05)


def _versions(db: sa.Connection) -> Sequence[int]:
    return db.scalars(_layout.select()).all() if sa.inspect(db).has_table(_layout.name) else ()


def _create(db: sa.Connection) -> Sequence[int]:
    _metadata.create_all(db)
    db.execute(_layout.insert(), {"version": layout.VERSION})
    return [layout.VERSION]


def load(db: sa.Connection, id: str) -> History:
    rows = list(db.execute(_LOAD, {"digest": layout.digest(id)}).all())
    revision, turn_count = rows.pop(0)[2:] if rows and rows[0][0] < 0 else (0, 0)
    return layout.read_history(revision, turn_count, [row[1] for row in rows])


def save(db: sa.Connection, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
    head = layout.head(id, keep + len(turns))
    won = _advance(db, head, _heads.c.revision == revision) if revision else _begin(db, head)
    if not won:
        raise ConflictError("Another writer saved this conversation first")
    _cut(db, id, keep)
    if turns:
        rows = [
            {"digest": head["digest"], "position": position, "data": turn}
            for position, turn in enumerate(turns, keep)
        ]
        db.execute(_turns.insert(), rows)


def delete(db: sa.Connection, id: str) -> None:
    head = layout.head(id, 0)
    if not _advance(db, head):
        with db.begin_nested() as savepoint:
            if not _begin(db, head):  # Its first turn has just been saved.
                savepoint.rollback()
        _advance(db, head)
    _cut(db, id, 0)


def ids(db: sa.Connection, prefix: str) -> list[str]:
    query = sa.select(_heads.c.id).where(_heads.c.id_start.between(*layout.id_range(prefix)))
    return layout.read_ids(db.scalars(query), prefix)


def _begin(db: sa.Connection, head: dict[str, object]) -> bool:
    try:
        db.execute(_heads.insert(), {**head, "revision": 1})
    except sa.exc.IntegrityError:
        return False
    return True


def _advance(db: sa.Connection, head: dict[str, object], *only_if: sa.ColumnElement[bool]) -> bool:
    """Raise the revision. The row stays locked until the commit, so other writers wait here."""
    update = _heads.update().where(_heads.c.digest == head["digest"], *only_if)
    return bool(db.execute(update.values({**head, "revision": _heads.c.revision + 1})).rowcount)


def _cut(db: sa.Connection, id: str, keep: int) -> None:
    later = (_turns.c.digest == layout.digest(id)) & (_turns.c.position >= keep)
    db.execute(_turns.delete().where(later))
