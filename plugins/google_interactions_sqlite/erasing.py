"""Clears removed data from the write-ahead log (WAL), without making anyone wait.

A commit overwrites removed data, but the earlier copies stay until a checkpoint has emptied the
WAL. No checkpoint can do so while a read is open, and another program may keep one open for long.
"""

import os
import threading
import time

from google_interactions import StoreError

from .pool import Pool

_RETRY_SECONDS = 0.25
_WAIT_MILLISECONDS = 20  # Long enough for the store's own reads to end.

_waiting: dict[Pool, object] = {}  # Each value stands for the latest request to erase that file.
_lock = threading.RLock()


def erase(pool: Pool) -> None:
    """Empty the WAL now if that is possible, and otherwise from a thread as soon as it is."""
    if _try_to_erase(pool):
        return
    with _lock:
        has_thread = pool in _waiting
        _waiting[pool] = object()
    if not has_thread:
        name = "google-interactions-erase"
        try:
            threading.Thread(target=_retry, args=(pool,), name=name, daemon=True).start()
        except RuntimeError:  # Python is exiting. The last connection to close empties the WAL.
            del _waiting[pool]


def _retry(pool: Pool) -> None:
    while True:
        time.sleep(_RETRY_SECONDS)
        request = _waiting[pool]
        if not os.path.exists(pool.path) or _try_to_erase(pool):
            with _lock:
                if _waiting[pool] is request:
                    del _waiting[pool]
                    return


def _try_to_erase(pool: Pool) -> bool:
    try:
        with pool.reading() as db:
            # This copies the WAL into the file as far as the readers allow, and blocks no writer.
            busy, frames, copied = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()[0]
            if busy or copied < frames:
                return False
            db.execute(f"PRAGMA busy_timeout = {_WAIT_MILLISECONDS}")
            try:
                return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
            finally:
                db.execute(f"PRAGMA busy_timeout = {int(pool.timeout * 1000)}")
    except StoreError:  # The change itself has been committed, so its caller must not fail.
        return False


def _forget_threads() -> None:
    global _lock
    _lock = threading.RLock()
    _waiting.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
