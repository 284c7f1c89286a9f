"""One JSON file for each conversation. It is simple, not fast: each save rewrites the file."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from google_interactions import ConflictError, History, StoreError


class FolderStore:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).resolve()

    def load(self, id: str) -> History:
        with self._locked():
            return self._read(id)

    def save(self, id: str, revision: int, keep: int, turns: Sequence[bytes]) -> None:
        with self._locked():
            history = self._read(id)
            if history.revision != revision:
                raise ConflictError("Another writer saved this conversation first")
            self._write(id, revision + 1, [*history.turns[:keep], *turns])

    def delete(self, id: str) -> None:
        with self._locked():  # The file stays, so that the revision goes on rising.
            self._write(id, self._read(id).revision + 1, [])

    def ids(self, prefix: str = "") -> list[str]:
        with self._locked():
            saved = [json.loads(path.read_bytes()) for path in self.folder.glob("*.json")]
        return sorted(
            each["id"] for each in saved if each["turns"] and each["id"].startswith(prefix)
        )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.folder / "lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except (OSError, ValueError, KeyError) as error:
            raise StoreError(f"Cannot use {self.folder}: {error!r}") from error

    def _path(self, id: str) -> Path:
        return self.folder / f"{hashlib.sha256(id.encode()).hexdigest()}.json"  # An id is any text.

    def _read(self, id: str) -> History:
        if not self._path(id).exists():
            return History(0, [])
        saved = json.loads(self._path(id).read_bytes())
        return History(saved["revision"], [bytes.fromhex(turn) for turn in saved["turns"]])

    def _write(self, id: str, revision: int, turns: Sequence[bytes]) -> None:
        with open(self.folder / "draft", "w") as draft:
            json.dump({"id": id, "revision": revision, "turns": [t.hex() for t in turns]}, draft)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, self._path(id))
