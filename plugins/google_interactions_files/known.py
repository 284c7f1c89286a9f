"""A process's memory of a client's uploads, which saves a look-up in each turn."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from google_interactions import Deadline

from .file import File

_MOST_REMEMBERED = 4096
_DEADLINE_CHECK_SECONDS = 0.1


class KnownCopies:
    """The copies that were last seen to be active, by digest. Threads can share it."""

    def __init__(self) -> None:
        self._files: dict[str, File] = {}
        self._file_locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, digest: str) -> File | None:
        return self._files.get(digest)

    def remember(self, digest: str, file: File) -> None:
        with self._lock:
            self._files[digest] = file
            if len(self._files) > _MOST_REMEMBERED:
                del self._files[next(iter(self._files))]

    def forget(self, digest: str) -> File | None:
        with self._lock:
            return self._files.pop(digest, None)

    @contextmanager
    def locked(self, digest: str, deadline: Deadline) -> Iterator[None]:
        """Lock one file, so that threads that share it, as in a batch, upload it once."""
        with self._lock:
            lock = self._file_locks.setdefault(digest, threading.Semaphore())
        while not lock.acquire(timeout=min(_DEADLINE_CHECK_SECONDS, deadline.remaining())):
            pass
        try:
            yield
        finally:
            lock.release()
