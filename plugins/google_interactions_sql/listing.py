"""Lists conversations by id, and in pages by recency.

No one index serves both a prefix and an order by time. A prefix that matches many conversations
fills a page from the newest few, and one that matches few has few to sort. `page` tries the two
in turn, on ever more rows. Each try is one statement, so a page shows one moment.
"""

from collections.abc import Collection
from typing import NamedTuple

from google_interactions.store_kit import Listing

from . import layout
from .session import Session

_ALL = 2**31 - 1
_GROWTH = 4
_AFTER_EVERY_KEY = b"\xff"


class _Query(NamedTuple):
    """A query for some rows of `heads`."""

    sql: str
    parameters: tuple[object, ...]


def ids(db: Session, prefix: str) -> list[str]:
    query = "SELECT {id} FROM {heads} WHERE id_start BETWEEN ? AND ?"
    found = [layout.decode_id(id) for (id,) in db.select(query, *layout.id_range(prefix))]
    return sorted(id for id in found if id.startswith(prefix))


def page(
    db: Session,
    prefix: str,
    statuses: Collection[str] | None,
    limit: int,
    after: tuple[int, bytes] | None,
) -> list[Listing]:
    if limit <= 0 or (statuses is not None and not statuses):
        return []
    limit = min(limit, _ALL)
    before = layout.sort_key(*after) if after else _AFTER_EVERY_KEY

    def page_among(candidates: _Query) -> list[Listing]:
        return _list(db, _matching(candidates, prefix, statuses, before, limit))

    if not prefix:
        return page_among(_newest(statuses, before, limit))
    count = min(2 * limit, _ALL)
    while True:
        if _count(db, _with_prefix(prefix, count)) < count:
            return page_among(_with_prefix(prefix, _ALL))
        newest = _newest(statuses, before, count)
        found = page_among(newest)
        if len(found) == limit or _count(db, newest) < count:
            return found
        count = min(count * _GROWTH, _ALL)


# Below, each ORDER BY with its LIMIT makes the database's planner use the intended index.
_COLUMNS = "digest, sort_key, status_key, entry_count, {id}"


def _newest(statuses: Collection[str] | None, before: bytes, count: int) -> _Query:
    def newest_by(column: str) -> str:
        select = f"SELECT {_COLUMNS} FROM {{heads}} WHERE {column} > ? AND {column} < ?"
        return f"{select} ORDER BY {column} DESC LIMIT ?"

    if statuses is None:
        return _Query(newest_by("sort_key"), (b"", before, count))
    selects, parameters = [], list[object]()
    for number, status in enumerate(set(statuses)):
        selects.append(f"SELECT * FROM ({newest_by('status_key')}) AS status_{number}")
        parameters += [*_status_range(status, before), count]
    sql = " UNION ALL ".join(selects)
    return _Query(f"{sql} ORDER BY sort_key DESC LIMIT ?", (*parameters, count))


def _status_range(status: str, before: bytes) -> tuple[bytes, bytes]:
    return layout.status_key(status, b""), layout.status_key(status, before)


def _with_prefix(prefix: str, count: int) -> _Query:
    select = f"SELECT {_COLUMNS} FROM {{heads}} WHERE id_start BETWEEN ? AND ?"
    return _Query(f"{select} ORDER BY id_start LIMIT ?", (*layout.id_range(prefix), count))


def _matching(
    candidates: _Query, prefix: str, statuses: Collection[str] | None, before: bytes, limit: int
) -> _Query:
    start = layout.encode_id(prefix)
    sql = f"SELECT * FROM ({candidates.sql}) AS candidates"
    sql += " WHERE sort_key < ? AND substr({id}, 1, ?) = ?"
    bounds = [bound for status in statuses or () for bound in _status_range(status, before)]
    if statuses:
        sql += f" AND ({' OR '.join(['status_key BETWEEN ? AND ?'] * len(statuses))})"
    parameters = (*candidates.parameters, before, len(start), start, *bounds, limit)
    return _Query(f"{sql} ORDER BY sort_key DESC LIMIT ?", parameters)


def _count(db: Session, query: _Query) -> int:
    return int(db.select(f"SELECT COUNT(*) FROM ({query.sql}) AS found", *query.parameters)[0][0])


def _list(db: Session, query: _Query) -> list[Listing]:
    last = "SELECT data FROM {entries} WHERE {owner} = found.digest AND position = entry_count - 1"
    sql = f"SELECT sort_key, {{id}}, entry_count, ({last}) FROM ({query.sql}) AS found"
    rows = sorted(db.select(sql, *query.parameters), key=lambda row: layout.as_bytes(row[0]))
    return [
        Listing(
            id=layout.decode_id(id),
            updated=layout.updated_in(sort_key),
            length=length,
            last_entry=layout.as_bytes(data or b""),
        )
        for sort_key, id, length, data in reversed(rows)
    ]
