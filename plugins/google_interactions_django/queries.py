"""The statements behind the store. `db` is a database's alias."""

from collections.abc import Sequence

from django.db import IntegrityError, transaction
from django.db.models import F

from google_interactions import ConflictError, History
from google_interactions_sqlite import layout

from .models import Conversation, Turn


def load(db: str, id: str) -> History:
    # One statement, so that it sees one moment.
    found = Conversation.objects.using(db).filter(digest=_digest(id)).order_by("turns__position")
    rows = list(found.values_list("revision", "turn_count", "turns__data"))
    revision, turn_count = rows[0][:2] if rows else (0, 0)
    turns = [bytes(data) for _, _, data in rows if data is not None]
    return layout.read_history(revision, turn_count, turns)


def save(db: str, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
    count, digest = keep + len(turns), _digest(id)
    with transaction.atomic(db):
        won = _advance(db, id, count, revision=revision) if revision else _begin(db, id, count)
        if not won:
            raise ConflictError("Another writer saved this conversation first")
        _cut(db, id, keep)
        Turn.objects.using(db).bulk_create(
            Turn(conversation_id=digest, position=position, data=turn)
            for position, turn in enumerate(turns, keep)
        )


def delete(db: str, id: str) -> None:
    with transaction.atomic(db):
        if not (_advance(db, id, 0) or _begin(db, id, 0)):  # Its first turn has just been saved.
            _advance(db, id, 0)
        _cut(db, id, 0)


def ids(db: str, prefix: str) -> list[str]:
    found = Conversation.objects.using(db).filter(
        id_start__startswith=_start(layout.encode(prefix)), turn_count__gt=0
    )
    return layout.read_ids(map(bytes, found.values_list("id_bytes", flat=True)), prefix)


def _begin(db: str, id: str, turn_count: int) -> bool:
    try:
        with transaction.atomic(db):
            Conversation.objects.using(db).create(
                digest=_digest(id), revision=1, **_columns(id, turn_count)
            )
    except IntegrityError:
        return False
    return True


def _advance(db: str, id: str, turn_count: int, **only_if: int) -> bool:
    """Raise the revision. The row stays locked until the commit, so other writers wait here."""
    found = Conversation.objects.using(db).filter(digest=_digest(id), **only_if)
    return bool(found.update(revision=F("revision") + 1, **_columns(id, turn_count)))


def _cut(db: str, id: str, keep: int) -> None:
    Turn.objects.using(db).filter(conversation_id=_digest(id), position__gte=keep).delete()


def _columns(id: str, turn_count: int) -> dict[str, object]:
    kept = layout.head(id, turn_count)["id"]
    return {"id_bytes": kept, "id_start": _start(kept), "turn_count": turn_count}


def _digest(id: str) -> str:
    return layout.digest(id).hex()


def _start(id: bytes) -> str:
    return id[:127].hex()
