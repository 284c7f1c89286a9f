"""The periods after which a budget starts again."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from google_interactions import RequestError

_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400}
_FIRST_MONDAY = 4 * 86_400  # Unix time starts on a Thursday.
_LONGEST = 100 * 365 * 86_400


class Period(NamedTuple):
    name: str
    end: float | None
    """In Unix time. None if the budget never starts again."""


class Periods:
    def __init__(self, per: str | float | timedelta | None) -> None:
        if isinstance(per, timedelta):
            per = per.total_seconds()
        self._length = _SECONDS.get(per, per) if isinstance(per, str) else per
        length = self._length
        if length not in (None, "month") and not (
            isinstance(length, int | float) and length is not True and 0 < length <= _LONGEST
        ):
            raise RequestError(
                f"per must be {', '.join(_SECONDS)}, month, a timedelta or seconds, not {per!r}"
            )

    def current(self) -> Period:
        length, now = self._length, time.time()
        if length is None:
            return Period(name="total", end=None)
        if isinstance(length, str):
            today = datetime.fromtimestamp(now, UTC)
            first = datetime(today.year + today.month // 12, today.month % 12 + 1, 1, tzinfo=UTC)
            return Period(name=f"{today:%Y-%m}", end=first.timestamp())
        number = int((now - _FIRST_MONDAY) // length)
        return Period(name=f"{float(length)}s-{number}", end=_FIRST_MONDAY + (number + 1) * length)
