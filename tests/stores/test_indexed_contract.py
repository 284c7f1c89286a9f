"""The contract for indexed stores passes a right one, and fails each kind of wrong one."""

import threading
import time
from hashlib import sha256

import pytest

from google_interactions import ConflictError, StoreError
from google_interactions.store_kit import Excerpt, IndexedStore, Listing
from google_interactions_testing.indexed_store_contract import IndexedStoreContract


class Right(IndexedStore):
    def __init__(self):
        self.rows, self.files, self.lock = {}, {}, threading.RLock()

    def row(self, id):
        return self.rows.get(id, (0, [], None))

    def read(self, id, start=0, stop=None):
        revision, entries, _ = self.row(id)
        return Excerpt(revision, len(entries), [entry.data for entry in entries[start:stop]])

    def write(self, id, revision, keep, entries, key):
        with self.lock:
            used = [file for entry in entries for file in entry.attachments.values()]
            files = self.files | {file.digest: file.data for file in used if file.data}
            if self.row(id)[0] != revision or any(file.digest not in files for file in used):
                raise ConflictError("Stale")
            self.rows[id] = (revision + 1, [*self.row(id)[1][:keep], *entries], key)
            self.files = files
            self.collect(id)

    def collect(self, id):
        entries = [entry for _, entries, _ in self.rows.values() for entry in entries]
        self.files = {name: self.files[name] for entry in entries for name in entry.attachments}

    def attachment(self, digest):
        if digest not in self.files:
            raise StoreError("Missing")
        return self.files[digest]

    def page(self, prefix, statuses, limit, after):
        found = [
            (self.position(id, key), Listing(id, key.updated, len(entries), entries[-1].data))
            for id, (_, entries, key) in self.rows.items()
            if entries and id.startswith(prefix) and (statuses is None or key.status in statuses)
        ]
        found.sort(reverse=True)
        return [listing for position, listing in found if not after or position < after][:limit]

    def position(self, id, key):
        return key.updated, sha256(id.encode()).digest()

    def delete(self, id):
        with self.lock:
            Right.write(self, id, self.row(id)[0], 0, [], None)

    def ids(self, prefix=""):
        return sorted(id for id, row in self.rows.items() if row[1] and id.startswith(prefix))


class TestRight(IndexedStoreContract):
    test_forks_lose_no_acknowledged_turn = None

    @pytest.fixture
    def store(self):
        return Right()


class IncludesTheStop(Right):
    def read(self, id, start=0, stop=None):
        return super().read(id, start, stop and stop + 1)


class SkipsEmptyWrites(Right):
    def write(self, id, revision, keep, entries, key):
        if entries or revision:
            super().write(id, revision, keep, entries, key)


class CountsThenReads(Right):
    def read(self, id, start=0, stop=None):
        length = super().read(id).length
        time.sleep(0.002)
        return super().read(id, start, stop)._replace(length=length)


class NeverCollects(Right):
    def collect(self, id):
        pass


class CollectsWhatOthersUse(Right):
    def collect(self, id):
        self.files = {
            name: self.files[name] for each in self.row(id)[1] for name in each.attachments
        }


class CutsBeforeItAdds(Right):
    def write(self, id, revision, keep, entries, key):
        self.rows[id] = (revision, self.row(id)[1][:keep], key)
        self.collect(id)
        super().write(id, revision, keep, entries, key)


class UploadsBeforeItChecks(Right):
    def write(self, id, revision, keep, entries, key):
        for entry in entries:
            self.files |= {name: file.data for name, file in entry.attachments.items()}
        super().write(id, revision, keep, entries, key)


class CollectsWithoutTheLock(Right):
    def delete(self, id):
        unused = [name for entry in self.row(id)[1] for name in entry.attachments]
        super().delete(id)
        time.sleep(0.02)
        for name in unused:
            self.files.pop(name, None)


class KeepsTheFirstKey(Right):
    def write(self, id, revision, keep, entries, key):
        super().write(id, revision, keep, entries, self.row(id)[2] or key)


class BreaksTiesById(Right):
    def position(self, id, key):
        return key.updated, id.encode()


class FiltersAfterTheLimit(Right):
    def page(self, prefix, statuses, limit, after):
        page = super().page("", statuses, limit, after)
        return [each for each in page if each.id.startswith(prefix)]


class TrimsThePrefix(Right):
    def page(self, prefix, statuses, limit, after):
        return super().page(prefix.strip(), statuses, limit, after)


@pytest.mark.parametrize(
    ("broken", "test"),
    [
        (IncludesTheStop, "read_slices_as_a_list_does"),
        (SkipsEmptyWrites, "writing_nothing_raises_the_revision"),
        (CountsThenReads, "a_reader_of_the_end_never_sees_half_a_write"),
        (NeverCollects, "an_attachment_goes_with_its_last_user"),
        (CollectsWhatOthersUse, "an_attachment_goes_with_its_last_user"),
        (CutsBeforeItAdds, "an_entry_that_is_rewritten_keeps_its_attachment"),
        (UploadsBeforeItChecks, "a_write_that_conflicts_changes_no_attachment"),
        (CollectsWithoutTheLock, "racing_users_neither_lose_nor_leave_an_attachment"),
        (KeepsTheFirstKey, "a_page_follows_each_change"),
        (BreaksTiesById, "pages_list_each_match_once_and_in_order"),
        (FiltersAfterTheLimit, "pages_list_each_match_once_and_in_order"),
        (TrimsThePrefix, "the_prefix_of_a_page_is_plain_text"),
    ],
)
def test_the_contract_fails_a_broken_store(broken, test):
    with pytest.raises((AssertionError, ConflictError, pytest.fail.Exception)):
        getattr(IndexedStoreContract(), f"test_{test}")(broken())
