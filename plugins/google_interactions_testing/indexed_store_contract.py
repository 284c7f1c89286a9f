"""The tests that every `IndexedStore` must pass."""

import threading
import zlib
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from itertools import product

import pytest

from google_interactions import ConflictError, StoreError
from google_interactions.store_kit import Attachment, Entry, IndexedStore, IndexKey, Listing

from .store_contract import AWKWARD_IDS, StoreContract

_KEY = IndexKey(updated=1_800_000_000_000_000, status="completed")
_PLAIN = Entry(b"plain", {})
_FILE, _OTHER_FILE = (Attachment.of(b'"%b"' % (word * 30_000)) for word in (b"one", b"two"))


class IndexedStoreContract(StoreContract):
    """Subclass this in place of `StoreContract` for an `IndexedStore`. It includes those tests."""

    def test_read_slices_as_a_list_does(self, store: IndexedStore) -> None:
        assert _read(store, "a", -1) == (0, 0, [])
        data = [b"0", b"1", b"2", b"3"]
        _write(store, "a", 0, *(Entry(each, {}) for each in data))
        starts, stops = (-(2**70), -5, -4, -1, 0, 1, 3, 4, 2**70), (None, 0, 1, 3, 4, 5, 2**70)
        for start, stop in product(starts, stops):
            assert _read(store, "a", start, stop) == (1, 4, data[start:stop]), (start, stop)

    def test_writing_nothing_raises_the_revision(self, store: IndexedStore) -> None:
        for revision in range(3):
            store.write("a", revision, 0, [], _KEY)
            assert _read(store, "a") == (revision + 1, 0, [])
            with pytest.raises(ConflictError):
                store.write("a", revision, 0, [], _KEY)
        assert (store.ids(), store.page("", None, 10, None)) == ([], [])

    def test_a_reader_of_the_end_never_sees_half_a_write(self, store: IndexedStore) -> None:
        def entries(revision: int) -> list[bytes]:
            return [b"%d" % revision] * (1 + revision % 3)

        def write() -> None:
            for revision in range(2, 40):
                _write(store, "a", 0, *(Entry(data, {}) for data in entries(revision)))

        _write(store, "a", 0, *(Entry(data, {}) for data in entries(1)))
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(write)
            while not writing.done():
                revision, length, last = _read(store, "a", -1)
                assert (length, last) == (len(entries(revision)), entries(revision)[-1:])
            writing.result()

    def test_an_attachment_is_kept_apart_from_its_entry(self, store: IndexedStore) -> None:
        assert not _holds(store, _FILE)
        entry = _using(_FILE, _OTHER_FILE)
        _write(store, "a", 0, entry)
        assert _read(store, "a") == (1, 1, [entry.data])
        assert _holds(store, _FILE) and _holds(store, _OTHER_FILE)
        assert type(store.attachment(_FILE.digest)) is bytes

    def test_an_attachment_goes_with_its_last_user(self, store: IndexedStore) -> None:
        _write(store, "a", 0, _using(_FILE), _using(_FILE, _OTHER_FILE))
        _write(store, "b", 0, _PLAIN, _using(_unread(_FILE)))
        _write(store, "a", 1)
        assert _holds(store, _FILE) and not _holds(store, _OTHER_FILE)
        _write(store, "b", 1, _PLAIN)
        assert _holds(store, _FILE)
        _write(store, "b", 2, _using(_FILE))
        store.delete("a")
        assert _holds(store, _FILE)
        store.delete("b")
        assert not _holds(store, _FILE)

    def test_an_entry_that_is_rewritten_keeps_its_attachment(self, store: IndexedStore) -> None:
        _write(store, "a", 0, _using(_FILE))
        _write(store, "a", 0, _PLAIN, _using(_unread(_FILE)))
        _write(store, "a", 2, _PLAIN)
        assert _holds(store, _FILE)
        _write(store, "a", 1)
        assert not _holds(store, _FILE)

    def test_one_copy_of_an_attachment_serves_a_whole_write(self, store: IndexedStore) -> None:
        _write(store, "a", 0, _using(_unread(_FILE)), _using(_FILE), _using(_unread(_FILE)))
        assert _holds(store, _FILE)

    def test_a_write_that_conflicts_changes_no_attachment(self, store: IndexedStore) -> None:
        _write(store, "a", 0, _using(_FILE))
        lacking = _unread(Attachment.of(b'"never stored"'))
        for revision, entry in ((0, _using(_OTHER_FILE)), (1, _using(_OTHER_FILE, lacking))):
            with pytest.raises(ConflictError):
                store.write("a", revision, 0, [entry], _KEY)
            assert _read(store, "a") == (1, 1, [_using(_FILE).data])
            assert _holds(store, _FILE) and not _holds(store, _OTHER_FILE)

    def test_racing_users_neither_lose_nor_leave_an_attachment(self, store: IndexedStore) -> None:
        together = threading.Barrier(3, timeout=60)

        def add(id: str, *attachments: Attachment) -> None:
            together.wait()
            _write(store, id, 0, _using(*attachments))

        def delete(id: str) -> None:
            together.wait()
            store.delete(id)

        with ThreadPoolExecutor(3) as pool:
            for _ in range(10):
                _write(store, "a", 0, _using(_FILE, _OTHER_FILE))
                races = [
                    pool.submit(delete, "a"),
                    pool.submit(add, "b", _FILE, _OTHER_FILE),
                    pool.submit(add, "c", _OTHER_FILE, _FILE),
                ]
                for race in races:
                    race.result()
                assert _holds(store, _FILE) and _holds(store, _OTHER_FILE)
                list(pool.map(delete, "abc"))
                assert not _holds(store, _FILE) and not _holds(store, _OTHER_FILE)

    def test_a_page_follows_each_change(self, store: IndexedStore) -> None:
        _write(store, "a", 0, _PLAIN, Entry(b"last", {}), key=IndexKey(1, "running"))
        _write(store, "b", 0, _PLAIN, key=IndexKey(2, "paused"))
        b = Listing(id="b", updated=2, length=1, last_entry=b"plain")
        assert store.page("", None, 10, None) == [
            b,
            Listing(id="a", updated=1, length=2, last_entry=b"last"),
        ]
        _write(store, "a", 1, key=IndexKey(3, "paused"))
        for statuses in (None, ["paused"]):
            assert store.page("", statuses, 10, None) == [
                Listing(id="a", updated=3, length=1, last_entry=b"plain"),
                b,
            ]
        assert store.page("", ["running"], 10, None) == []
        store.delete("a")
        _write(store, "b", 0)
        assert store.page("", None, 10, None) == store.page("", ["paused"], 10, None) == []

    def test_pages_list_each_match_once_and_in_order(self, store: IndexedStore) -> None:
        keys = {}
        for number in range(90):  # There are ties, and the ids under old/ are the oldest.
            folder = "old" if number < 25 else "rare" if number % 30 == 0 else "new"
            status = "paused" if number % 11 == 0 else "" if number % 7 == 0 else "completed"
            keys[f"{folder}/{number}"] = IndexKey(number // 4 * 10**14, status)
        for id, key in keys.items():
            _write(store, id, 0, _PLAIN, key=key)
        in_order = sorted(keys, key=lambda id: (keys[id].updated, _digest(id)), reverse=True)
        prefixes = ("", "old/", "rare/", "new/", "none/")
        filters = (None, (), ("paused",), ("", "paused", "stopped", "paused"))
        for prefix, statuses, limit in product(prefixes, filters, (3, 100)):
            expected = [
                id
                for id in in_order
                if id.startswith(prefix) and (statuses is None or keys[id].status in statuses)
            ]
            pages = [expected[start : start + limit] for start in range(0, len(expected), limit)]
            assert _all_pages(store, prefix, statuses, limit) == pages, (prefix, statuses)

    def test_the_prefix_of_a_page_is_plain_text(self, store: IndexedStore) -> None:
        for id in AWKWARD_IDS:
            _write(store, id, 0, _PLAIN)
        in_order = sorted(AWKWARD_IDS, key=_digest, reverse=True)
        for prefix, limit in product(("%", "_", "*", "\0", "\ud800", *AWKWARD_IDS), (1, 100)):
            listed = [each.id for each in store.page(prefix, None, limit, None)]
            assert listed == [id for id in in_order if id.startswith(prefix)][:limit]


def _digest(id: str) -> bytes:
    return sha256(id.encode()).digest()


def _using(*attachments: Attachment) -> Entry:
    data = b"[%b]" % b",".join(each.reference for each in attachments)
    return Entry(data, {each.digest: each for each in attachments})


def _unread(attachment: Attachment) -> Attachment:
    return Attachment(attachment.digest, attachment.size, zlib.crc32(attachment.read()))


def _holds(store: IndexedStore, attachment: Attachment) -> bool:
    try:
        data = store.attachment(attachment.digest)
    except StoreError:
        return False
    assert data == attachment.data
    return True


def _read(
    store: IndexedStore, id: str, start: int = 0, stop: int | None = None
) -> tuple[int, int, list[bytes]]:
    revision, length, entries = store.read(id, start, stop)
    return revision, length, list(entries)


def _write(store: IndexedStore, id: str, keep: int, *entries: Entry, key: IndexKey = _KEY) -> None:
    store.write(id, store.read(id, 0, 0).revision, keep, entries, key)


def _all_pages(
    store: IndexedStore, prefix: str, statuses: Collection[str] | None, limit: int
) -> list[list[str]]:
    pages: list[list[str]] = []
    after = None
    while len(pages) < 100 and (page := store.page(prefix, statuses, limit, after)):
        pages.append([each.id for each in page])
        after = page[-1].updated, _digest(page[-1].id)
    return pages
