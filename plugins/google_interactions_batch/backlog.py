"""The rows still to send. The whole input is checked first, and waits on disk meanwhile."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator

from google_interactions import ConflictError, RequestError

from .directory import Directory
from .prompts import Draft, Prompt


class Backlog:
    """Iterating gives each draft with the digest that its prompt had when it was checked."""

    def __init__(self) -> None:
        self.total = self.size = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def fill(
        self,
        drafts: Iterable[tuple[str, Draft]],
        directory: Directory,
        limit: int | None,
        check: Callable[[Prompt], object],
    ) -> None:
        ids: set[str] = set()
        for place, draft in drafts:
            if draft.id in ids:
                raise RequestError(f"{place}: The id {draft.id!r} is an earlier row's too")
            ids.add(draft.id)
            finished = directory.finished.get(draft.id)
            try:
                prompt = draft.load()
                if finished is None:
                    check(prompt)
            except RequestError as error:
                raise type(error)(f"{place}: {error}") from None
            if finished is None and (limit is None or len(ids) <= limit):
                pickle.dump((draft, prompt.digest), self._file)
                self.size += 1
            elif finished is not None and finished.hex() != prompt.digest:
                raise ConflictError(
                    f"{place}: {directory.path} has a result for the id {draft.id!r} that answers "
                    "another prompt. Restore the row, or use a new directory. Without an 'id' "
                    "column, a row's id is its position"
                )
        if not ids:
            raise RequestError("The input has no rows")
        if (stray := next((id for id in directory.finished if id not in ids), None)) is not None:
            raise ConflictError(
                f"{directory.path} has a result for the id {stray!r}, which is not in this input. "
                "Restore the row, or use a new directory"
            )
        directory.failed &= ids  # Taking a failed row out of the input settles it.
        self.total = len(ids)

    def __iter__(self) -> Iterator[tuple[Draft, str]]:
        self._file.seek(0)
        for _ in range(self.size):
            yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
