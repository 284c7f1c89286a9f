"""The cache's files: a folder for each request, with a file for each account that sent it."""

import logging
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from google_interactions import StoreError

from .entries import CacheEntry

logger = logging.getLogger("google_interactions.cache")


class Scope(NamedTuple):
    """Two digests that say who may share an entry."""

    account: str
    setup: str
    """A digest of the plugins that a hit skips, and of the context that they could read."""


class Directory:
    def __init__(self, root: Path, max_age: float | None) -> None:
        self.root, self._max_age = root, max_age

    def read(self, digest: str, scope: Scope, *, or_any_account: bool) -> CacheEntry | None:
        """Return the entry, or None if it is absent, too old or unreadable."""
        path = self._path(digest, scope)
        try:
            if or_any_account and not path.exists():
                path = min(path.parent.glob(f"*-{scope.setup[:24]}.jsonl"), default=path)
            if self._max_age is not None and time.time() - path.stat().st_mtime > self._max_age:
                return None
            return CacheEntry.decode(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, StoreError) as error:
            logger.warning("The cache cannot read %s: %s", path, error)
            return None

    def write(self, digest: str, scope: Scope, entry: CacheEntry) -> None:
        """Save an entry. A failure is only logged, so that the caller still gets the paid reply."""
        path = self._path(digest, scope)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Only the owner can read the file, and a reader never sees half of it.
            handle, draft = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
            try:
                with os.fdopen(handle, "wb") as file:
                    file.write(entry.encode())
                os.replace(draft, path)
            finally:
                Path(draft).unlink(missing_ok=True)
        except (OSError, StoreError) as error:
            logger.error("The cache cannot write %s: %s", path, error)

    def _path(self, digest: str, scope: Scope) -> Path:
        return self.root / digest[:40] / f"{scope.account[:24]}-{scope.setup[:24]}.jsonl"
