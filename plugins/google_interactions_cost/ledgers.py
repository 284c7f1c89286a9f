"""Where a budget keeps its accounts. Amounts are whole billionths of a dollar.

A hold is the money reserved for an attempt in flight. A hold that outlives its call's time limit
belongs to a process that died, and counts as spent.
"""

import os
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from google_interactions import RequestError, StoreError, import_extra

from .periods import Period

_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
_REDIS_TIMEOUT = 5
_KEPT_SECONDS = 86_400  # Redis keeps an account this long after its period, for late settlements.


class Account(NamedTuple):
    name: str
    period: Period


class Hold(NamedTuple):
    id: str
    amount: int
    expires: float


class Balance(NamedTuple):
    spent: int
    held: int


class Ledger(Protocol):
    def reserve(self, account: Account, hold: Hold | None, ceiling: int) -> Balance:
        """Return the balance. In the same step, add the hold if the balance is within `ceiling`."""

    def settle(self, account: Account, hold_id: str, amount: int) -> None:
        """Replace a hold, if there is one with this id, by an amount spent."""


@dataclass
class _Entries:
    spent: int = 0
    holds: dict[str, Hold] = field(default_factory=dict)


class MemoryLedger:
    def __init__(self) -> None:
        self._period: Period | None = None
        self._accounts: defaultdict[str, _Entries] = defaultdict(_Entries)
        self._locks: dict[int, threading.RLock] = {}

    def reserve(self, account: Account, hold: Hold | None, ceiling: int) -> Balance:
        with self._lock():
            entries, now = self._entries(account), time.time()
            holds = list(entries.holds.values())
            balance = Balance(
                spent=entries.spent + sum(each.amount for each in holds if each.expires <= now),
                held=sum(each.amount for each in holds if each.expires > now),
            )
            if hold and sum(balance) <= ceiling:
                entries.holds[hold.id] = hold
            return balance

    def settle(self, account: Account, hold_id: str, amount: int) -> None:
        with self._lock():
            entries = self._entries(account)
            entries.holds.pop(hold_id, None)
            entries.spent += amount

    def _entries(self, account: Account) -> _Entries:
        if self._period is None or (account.period.end or 0) > (self._period.end or 0):
            self._period = account.period
            self._accounts.clear()
        return self._accounts[account.name] if account.period == self._period else _Entries()

    def _lock(self) -> threading.RLock:
        # Each process has its own lock, since a fork may copy a held one. It is reentrant, since
        # the garbage collector may close a stream while this thread holds it.
        return self._locks.setdefault(os.getpid(), threading.RLock())


_RESERVE = """
local now, ceiling, id, hold, keep_until = tonumber(ARGV[1]), tonumber(ARGV[2]), unpack(ARGV, 3)
local spent, held, fields = 0, 0, redis.call('HGETALL', KEYS[1])
for i = 2, #fields, 2 do
  local amount, expires = string.match(fields[i], '(%S+) ?(.*)')
  if (tonumber(expires) or 0) > now then held = held + amount else spent = spent + amount end
end
if id ~= '' and spent + held <= ceiling then
  redis.call('HSET', KEYS[1], id, hold)
  if keep_until ~= '' then redis.call('EXPIREAT', KEYS[1], keep_until) end
end
return {spent, held}
"""
_SETTLE = """
local id, amount, keep_until = unpack(ARGV)
redis.call('HDEL', KEYS[1], id)
redis.call('HINCRBY', KEYS[1], 'spent', amount)
if keep_until ~= '' then redis.call('EXPIREAT', KEYS[1], keep_until) end
"""


class RedisLedger:
    """An account is a hash with the field `spent`, and a field for each hold."""

    def __init__(self, url: str) -> None:
        redis = import_extra("redis", "redis")
        try:
            self._client = redis.Redis.from_url(
                url, socket_timeout=_REDIS_TIMEOUT, socket_connect_timeout=_REDIS_TIMEOUT
            )
        except ValueError:
            raise RequestError("The budget's Redis URL is malformed") from None

    def reserve(self, account: Account, hold: Hold | None, ceiling: int) -> Balance:
        entry = (hold.id, f"{hold.amount} {hold.expires}") if hold else ("", "")
        spent, held = self._run(_RESERVE, account, time.time(), ceiling, *entry)
        return Balance(spent=spent, held=held)

    def settle(self, account: Account, hold_id: str, amount: int) -> None:
        self._run(_SETTLE, account, hold_id, amount)

    def _run(self, script: str, account: Account, *arguments: object) -> Any:
        period = account.period
        key = f"google-interactions/budget/1/{period.name}/{account.name}"
        keep_until = int(period.end) + _KEPT_SECONDS if period.end else ""
        try:
            return self._client.eval(script, 1, key, *arguments, keep_until)
        except Exception as error:  # Not only RedisError: a URL's unknown option is a TypeError.
            cause = str(error)
        # Raising outside `except` avoids chaining to an exception whose frames hold the password.
        raise StoreError(f"The budget's storage failed: {cause}")


def open_ledger(storage: str | None) -> Ledger:
    if storage is None or storage == "memory://":
        return MemoryLedger()
    url = storage.replace("redis+unix://", "unix://", 1) if isinstance(storage, str) else ""
    if not url.startswith(_REDIS_SCHEMES):  # It is not quoted, since it may hold a password.
        raise RequestError(
            "storage must be memory:// or start with redis://, rediss:// or redis+unix://"
        )
    return RedisLedger(url)
