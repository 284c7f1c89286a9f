"""The tests that every `Store` must pass."""

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from google_interactions import ConflictError, Store

_NOISE = "".join(sha256(b"%d" % n).hexdigest() for n in range(150))  # An index cannot compress it.
AWKWARD_IDS = (
    *("a", "A", "a ", " a", "ab", "a\0", "a\0b", "a\nb", "a:b", "a/../b", "1", "01", "1.0"),
    *("a%", "a%b", "a_", "a_b", "a*", "a?", "a[b]", "a\\", "a\\b", "{a}", "'; DROP TABLE a; --"),
    *("\xe9", "e\u0301", "\xc9", "ss", "\xdf", "\xff", "\uffff", "会話", "😀", "😁", "\U0010ffff"),
    *(_NOISE, _NOISE + "a", _NOISE + "b"),
)
_WRITERS, _TURNS_EACH = 4, 8


class StoreContract:
    """Subclass this as `TestMyStore`, and define a `store` fixture that gives an empty store.

    For a store that lives in one process, set `test_forks_lose_no_acknowledged_turn = None`.
    """

    def test_an_unsaved_id_is_empty(self, store: Store) -> None:
        assert _state(store) == (0, [])
        assert store.ids() == []

    def test_turns_come_back_as_the_same_bytes(self, store: Store) -> None:
        turns = [bytes(range(256)), b" \r\n", b"12", b"12", bytes(range(256)) * 8192]
        store.save("a", 0, 0, turns)
        assert _state(store)[1] == turns
        assert {type(turn) for turn in store.load("a").turns} == {bytes}

    def test_turns_keep_their_order(self, store: Store) -> None:
        turns = [b"%d" % number for number in range(10_000)]
        store.save("a", 0, 0, turns[:-1])
        _append(store, turns[-1])
        assert _state(store)[1] == turns

    @pytest.mark.parametrize("keep", [0, 1, 2, 3])
    @pytest.mark.parametrize("added", [[], [b"x"], [b"x", b"y"]])
    def test_save_keeps_then_adds(self, store: Store, keep: int, added: list[bytes]) -> None:
        first = [b"1", b"2", b"3"]
        store.save("a", 0, 0, first)
        before = store.load("a")
        store.save("a", before.revision, keep, added)
        assert _state(store)[1] == first[:keep] + added
        assert (before.revision, store.load("a").revision) == (1, 2)
        assert list(before.turns) == first

    def test_any_other_revision_conflicts_and_changes_nothing(self, store: Store) -> None:
        with pytest.raises(ConflictError):
            store.save("a", 1, 0, [b"early"])
        assert _state(store) == (0, [])
        _append(store, b"1")
        stale = store.load("a").revision
        _append(store, b"2")
        before = _state(store)
        for revision in (0, stale, before[0] + 1):
            with pytest.raises(ConflictError):
                store.save("a", revision, 0, [b"late"])
            assert _state(store) == before

    def test_the_revision_never_returns_to_an_earlier_one(self, store: Store) -> None:
        changes: list[Callable[[], object]] = [
            lambda: store.delete("a"),  # A first turn may be under way, and must not survive it.
            lambda: _append(store, b"1"),
            lambda: store.save("a", store.load("a").revision, 0, []),
            lambda: _append(store, b"1"),
            lambda: store.delete("a"),
        ]
        for change in changes * 2:
            before = store.load("a").revision
            change()
            assert store.load("a").revision > before
            with pytest.raises(ConflictError):
                store.save("a", before, 0, [b"late"])

    def test_delete_empties_one_conversation(self, store: Store) -> None:
        store.save("a", 0, 0, [b"1", b"2"])
        store.save("ab", 0, 0, [b"other"])
        store.delete("a")
        assert _state(store)[1] == []
        _append(store, b"new")
        assert (_state(store)[1], _state(store, "ab")[1]) == ([b"new"], [b"other"])

    def test_only_conversations_with_a_turn_are_listed(self, store: Store) -> None:
        for id in ("kept", "deleted", "undone"):
            store.save(id, 0, 0, [b"1"])
        store.delete("deleted")
        store.delete("never saved")
        store.save("undone", store.load("undone").revision, 0, [])
        assert store.ids() == ["kept"]

    def test_ids_are_compared_exactly(self, store: Store) -> None:
        for id in AWKWARD_IDS:
            assert _state(store, id) == (0, [])
            store.save(id, 0, 0, [id.encode()])
        for id in AWKWARD_IDS:
            assert _state(store, id)[1] == [id.encode()]

    def test_a_prefix_is_plain_text(self, store: Store) -> None:
        for id in AWKWARD_IDS:
            store.save(id, 0, 0, [b"1"])
        for prefix in ("", "%", "_", "*", "\0", "nothing", _NOISE[:3000], *AWKWARD_IDS):
            assert store.ids(prefix) == sorted(id for id in AWKWARD_IDS if id.startswith(prefix))

    def test_one_of_several_racing_writers_wins(self, store: Store) -> None:
        start = threading.Barrier(_WRITERS)

        def wins(id: str, revision: int, keep: int, turn: bytes) -> bool:
            start.wait()
            try:
                store.save(id, revision, keep, [turn])
            except ConflictError:
                return False
            return True

        with ThreadPoolExecutor(_WRITERS) as pool:
            for id in "abcde" * 2:  # First as a new conversation, then as an old one.
                revision, old = _state(store, id)
                turns = [b"%d" % writer for writer in range(_WRITERS)]
                races = [pool.submit(wins, id, revision, len(old), turn) for turn in turns]
                winners = [turn for turn, race in zip(turns, races, strict=True) if race.result()]
                assert len(winners) == 1
                assert _state(store, id)[1] == old + winners

    def test_a_reader_never_sees_half_a_save(self, store: Store) -> None:
        saved: dict[int, list[bytes]] = {0: []}

        def write() -> None:
            for number in range(40):
                turns = [b"%d" % number] * (2 + number % 3)
                store.save("a", max(saved), 0, turns)
                saved[store.load("a").revision] = turns

        seen = []
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(write)
            while not writing.done():
                seen.append(_state(store))
            writing.result()
        assert [state for state in seen if saved.get(state[0]) != state[1]] == []

    def test_threads_lose_no_acknowledged_turn(self, store: Store) -> None:
        with ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(_write, [store] * _WRITERS, range(_WRITERS)))
        _check_written(store)

    def test_forks_lose_no_acknowledged_turn(self, store: Store) -> None:
        store.load("a")  # The children inherit whatever this opens.
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=_write, args=(store, n)) for n in range(1, _WRITERS)]
        for child in children:
            child.start()
        try:
            _write(store, 0)
        finally:
            for child in children:
                child.join(60)
                child.kill()
        assert [child.exitcode for child in children] == [0] * len(children)
        _check_written(store)


def _state(store: Store, id: str = "a") -> tuple[int, list[bytes]]:
    revision, turns = store.load(id)
    return revision, list(turns)


def _append(store: Store, turn: bytes) -> None:
    for _ in range(_WRITERS * _TURNS_EACH):  # Each conflict is another writer's success.
        revision, turns = store.load("a")
        try:
            return store.save("a", revision, len(turns), [turn])
        except ConflictError:
            continue
    pytest.fail("A save conflicts more often than other writers have saved")


def _turns_of(writer: int) -> list[bytes]:
    return [b"%d %d" % (writer, number) for number in range(_TURNS_EACH)]


def _write(store: Store, writer: int) -> None:
    for turn in _turns_of(writer):
        _append(store, turn)


def _check_written(store: Store) -> None:
    by_writer = sorted(store.load("a").turns, key=lambda turn: turn.split()[0])
    assert by_writer == [turn for writer in range(_WRITERS) for turn in _turns_of(writer)]
