"""The contract passes a right store, and fails each kind of wrong one."""

import time

import pytest

from google_interactions import ConflictError, History, MemoryStore
from google_interactions_testing.store_contract import StoreContract


class TestMemoryStore(StoreContract):
    test_forks_lose_no_acknowledged_turn = None

    @pytest.fixture
    def store(self):
        return MemoryStore()


class LastWriterWins(MemoryStore):
    def save(self, id, revision, keep, turns):
        super().save(id, self.load(id).revision, keep, turns)


class ChecksThenWrites(MemoryStore):
    def save(self, id, revision, keep, turns):
        history = self.load(id)
        if history.revision != revision:
            raise ConflictError("Stale")
        time.sleep(0.005)
        self._histories[id] = History(revision + 1, (*history.turns[:keep], *turns))


class ForgetsOnDelete(MemoryStore):
    def delete(self, id):
        self._histories.pop(id, None)


class ReadsInTwoSteps(MemoryStore):
    def load(self, id):
        revision = super().load(id).revision
        time.sleep(0.001)
        return History(revision, super().load(id).turns)


class TrimsIds(MemoryStore):
    def load(self, id):
        return super().load(id.rstrip())


class ListsWithoutCase(MemoryStore):
    def ids(self, prefix=""):
        return [id for id in super().ids() if id.lower().startswith(prefix.lower())]


class ListsEmptyOnes(MemoryStore):
    def ids(self, prefix=""):
        return sorted(self._histories)


class SortsAsText(MemoryStore):
    def load(self, id):
        revision, turns = super().load(id)
        return History(revision, sorted(turns))


class ReturnsViews(MemoryStore):
    def load(self, id):
        revision, turns = super().load(id)
        return History(revision, [memoryview(turn) for turn in turns])


@pytest.mark.parametrize(
    ("broken", "test"),
    [
        (LastWriterWins, "any_other_revision_conflicts_and_changes_nothing"),
        (ChecksThenWrites, "one_of_several_racing_writers_wins"),
        (ChecksThenWrites, "threads_lose_no_acknowledged_turn"),
        (ForgetsOnDelete, "the_revision_never_returns_to_an_earlier_one"),
        (ReadsInTwoSteps, "a_reader_never_sees_half_a_save"),
        (TrimsIds, "ids_are_compared_exactly"),
        (ListsWithoutCase, "a_prefix_is_plain_text"),
        (ListsEmptyOnes, "only_conversations_with_a_turn_are_listed"),
        (SortsAsText, "turns_keep_their_order"),
        (ReturnsViews, "turns_come_back_as_the_same_bytes"),
        (MemoryStore, "forks_lose_no_acknowledged_turn"),
    ],
)
def test_the_contract_fails_a_broken_store(broken, test):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        getattr(StoreContract(), f"test_{test}")(broken())
