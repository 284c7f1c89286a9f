"""`Uploads` with stored chats: what is read from the store, and what a deletion removes."""

import gc
import hashlib
import random
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from google_interactions import (
    Client,
    ConflictError,
    InteractionsError,
    Media,
    MemoryStore,
    Message,
    StoreError,
    TextDelta,
    hookimpl,
)
from google_interactions_cache import Cache
from google_interactions_files import Uploads
from google_interactions_testing import Call, Fail

PDF, OTHER = (
    Media.from_bytes(random.Random(n).randbytes(60_000), "application/pdf") for n in (0, 1)
)


@pytest.fixture
def storage(tmp_path):
    return f"sqlite:///{tmp_path}/chats.db"


@pytest.fixture(params=["google_interactions", "google_genai"])
def open_chat(request, gemini, storage):
    """Each chat has a client and a plugin of its own, as it would in another process."""
    gemini.default = "Noted."

    def build(id="a", plugins=(), **options):
        model = new_client().model("gemini-3.6-flash", dialect=request.param).with_plugins(plugins)
        return model.chat(storage=storage, id=id, **options)

    return build


@pytest.fixture
def reads(monkeypatch, gemini, storage):
    """The digests of the attachments that were read from the store."""
    store_class, digests = type(Client().store(storage)), []
    read = store_class.attachment
    monkeypatch.setattr(store_class, "attachment", lambda s, d: digests.append(d) or read(s, d))
    return digests


def new_client():
    return Client(plugins=[Uploads(over=20_000)], max_retries=0, timeout=60)


def fetch():
    """Fetch the report."""
    return OTHER


def test_the_store_is_read_only_to_upload_again(gemini, open_chat, reads):
    gemini.script(Call("fetch"))
    open_chat(tools=[fetch]).send([PDF, "Compare these."])
    for _ in range(3):
        open_chat().send("More.")
    assert (reads, len(gemini.files)) == ([], 2)
    gemini.files.expire()
    open_chat().send("More.")
    assert (len(reads), len(gemini.files)) == (2, 2)
    assert len(gemini.requests[-1].body) < 5000


def test_a_cache_reads_no_file_from_the_store(gemini, storage, reads, tmp_path):
    gemini.default = "Noted."
    client = Client(plugins=[Cache(tmp_path / "cache"), Uploads(over=20_000)])
    for input in PDF, "More.", "And more.":
        client.model("gemini-3.6-flash").chat(storage, "a").send(input)
    assert (reads, len(gemini.files)) == ([], 1)


def test_background_turns_and_regenerated_ones(gemini, open_chat):
    list(open_chat().start([PDF, "Sum up."]))
    open_chat().regenerate()
    assert [len(each.body) > 5000 for each in gemini.requests].count(True) == 1
    assert open_chat().messages[0].parts[0] == PDF


def test_deleting_a_chat_deletes_its_uploads_and_no_others(gemini, open_chat):
    open_chat("b").send(OTHER)
    others = list(gemini.files)
    open_chat("a").send(PDF)
    open_chat("a").delete()
    assert list(gemini.files) == others


def test_a_chat_that_shared_a_deleted_upload_goes_on(gemini, open_chat):
    (kept := open_chat("b")).send(PDF)
    open_chat("a").send(PDF)
    open_chat("a").delete()
    assert not gemini.files
    assert kept.send("More.").text == "Noted."


@pytest.mark.parametrize(
    "before", [None, datetime.now(UTC) + timedelta(days=9)], ids=["all", "old"]
)
def test_purging_deletes_the_uploads(gemini, open_chat, storage, before):
    open_chat("user/a").send(PDF)
    open_chat("user/b").send(OTHER)
    assert new_client().purge(storage, prefix="user/", before=before) == 2
    assert not gemini.files


def test_a_purge_goes_on_and_names_the_uploads_that_remain(gemini, open_chat, storage):
    open_chat("user/a").send(PDF)
    open_chat("user/b").send(OTHER)
    gemini.route("DELETE", "/files/.*", lambda request: Fail(503))
    with pytest.raises(StoreError, match="remain at Google") as caught:
        new_client().purge(storage, prefix="user/")
    assert [file.name in str(caught.value) for file in gemini.files] == [True, True]
    assert new_client().conversations(storage) == []


def test_an_edit_is_saved_even_if_an_upload_cannot_be_deleted(gemini, open_chat):
    (chat := open_chat()).send(PDF)
    gemini.route("DELETE", "/files/.*", lambda request: Fail(503))
    with pytest.raises(StoreError, match="remain at Google") as caught:
        chat.edit(chat.turns()[0].id, "No file.")
    assert caught.value.reply.text == "Noted."
    assert [message.text for message in chat.messages] == ["No file.", "Noted."]


@pytest.mark.parametrize("size", [101, 13_000, 60_000])
@pytest.mark.parametrize("removal", ["delete", "undo", "edit"])
def test_the_upload_of_a_file_of_any_size_goes_with_its_turn(gemini, storage, size, removal):
    gemini.default = "Noted."
    chat = Client(plugins=[Uploads(over=100)]).model("gemini-3.6-flash").chat(storage, "a")
    chat.send("Hello.")
    chat.send(Media.from_bytes(bytes(size), "application/pdf"))
    assert len(gemini.files) == 1
    chat.edit(chat.turns()[0].id, "Hi.") if removal == "edit" else getattr(chat, removal)()
    assert not gemini.files


def test_an_edit_keeps_the_upload_that_it_still_uses(gemini, open_chat):
    (chat := open_chat()).send([PDF, OTHER])
    chat.edit(chat.turns()[0].id, [PDF, "Only this one."])
    assert [file.sha256 for file in gemini.files] == [sha256(PDF)]


def test_a_first_turn_that_is_purged_midway_leaves_no_upload(gemini, open_chat, storage):
    stream = open_chat("user/a").stream(PDF)
    next(iter(stream))
    new_client().purge(storage, prefix="user/")
    with pytest.raises(ConflictError):
        stream.reply()
    assert not gemini.files


@pytest.mark.parametrize("next_reply", ["Noted.", Fail(400)])
@pytest.mark.parametrize("removal", ["delete", "purge"])
def test_an_upload_that_ends_after_its_turn_was_removed_goes_too(
    gemini, open_chat, storage, removal, next_reply
):
    class Late:
        """The turn is saved by now, and its upload has not begun."""

        @hookimpl
        def wrap_request(self):
            if removal == "purge":
                new_client().purge(storage, prefix="")
            else:
                open_chat().delete()

    gemini.script(next_reply)
    open_chat().start([PDF, "Sum up."], launch=lambda id: None)
    with pytest.raises(InteractionsError):
        open_chat(plugins=[Late()]).resume()
    assert any(b"/files/" in request.body for request in gemini.requests)
    assert not gemini.files


@pytest.mark.parametrize("fault", ["hook", "store"])
def test_a_failed_clean_up_hides_no_error_and_deletes_no_upload(
    gemini, open_chat, monkeypatch, fault
):
    class Broken:
        @hookimpl(tryfirst=True)
        def conversation_deleted(self):
            raise OSError("The bucket is down")

    def read_unless_whole(store, id, start=0, stop=None):
        if start == 0:
            raise StoreError("The store is down")
        return read(store, id, start, stop)

    def rival(request):
        open_chat().send("Me first.")
        if fault == "store":
            monkeypatch.setattr(type(chat.store), "read", read_unless_whole)
        return "Paid for."

    (chat := open_chat(plugins=[Broken()] * (fault == "hook"))).send(PDF)
    read = type(chat.store).read
    gemini.script(rival)
    with pytest.raises(ConflictError, match="is down") as caught:
        chat.send(OTHER)
    assert caught.value.reply.text == "Paid for."
    assert sha256(PDF) in [file.sha256 for file in gemini.files]


def test_a_stream_that_is_collected_with_its_client_still_cleans_up(gemini, open_chat):
    gemini.script(Call("fetch"))
    cycle = [open_chat(tools=[fetch]).stream(PDF)]
    cycle.append(cycle)
    next(event for event in cycle[0] if isinstance(event, TextDelta))
    Client().model("m").chat(open_chat().store, "a").delete()  # This client knows of no uploads.
    assert gemini.files
    del cycle
    gc.collect()
    assert open_chat().turns() == []  # This waits for the dropped stream.
    assert not gemini.files


def test_a_stopped_turn_keeps_its_upload(gemini, open_chat):
    gemini.script(lambda request: open_chat().stop() and "Too late.")
    open_chat().start([PDF, "Sum up."], launch=lambda id: None)
    pytest.raises(ConflictError, open_chat().resume)
    assert [file.sha256 for file in gemini.files] == [sha256(PDF)]


def test_an_edit_that_is_saved_at_the_second_try_removes_the_old_upload(
    gemini, open_chat, monkeypatch
):
    def fail_the_replacement_once(store, id, revision, keep, *rest):
        if keep:
            return write(store, id, revision, keep, *rest)
        monkeypatch.setattr(store_class, "write", write)
        raise StoreError("The disk is busy")

    (chat := open_chat()).send(PDF)
    store_class = type(chat.store)
    write = store_class.write
    chat.start("No file.", replace=chat.turns()[0].id, launch=lambda id: None)
    monkeypatch.setattr(store_class, "write", fail_the_replacement_once)
    pytest.raises(StoreError, chat.resume)
    assert [message.text for message in chat.messages] == ["No file.", "Noted."]
    assert not gemini.files


def test_a_file_too_large_to_go_inline_is_not_read_into_memory(gemini, tmp_path):
    with open(path := tmp_path / "long.mp4", "wb") as file:
        file.truncate(80_000_000)
    gemini.script("Noted.").route("POST", "/files", lambda request: gemini.requests.clear())
    tracemalloc.start()
    try:
        reply = new_client().model("gemini-3.6-flash").generate(Media.from_path(path))
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()
    assert len(reply.continuation.steps[0]) > 80_000_000


@pytest.fixture
def huge(tmp_path):
    with open(path := tmp_path / "long.mp4", "wb") as file:
        for number in range(80):
            file.write(random.Random(number).randbytes(1000) * 1000)
    return path


def sha256(media):
    with media.open() as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def test_a_chat_keeps_a_huge_file_without_holding_it_in_memory(gemini, open_chat, huge):
    gemini.script(Call("fetch")).route("POST", "/files", lambda request: gemini.requests.clear())
    expected = sha256(Media.from_path(huge))
    tracemalloc.start()
    try:
        open_chat(tools=[fetch]).send([Media.from_path(huge), "Sum up."])
        huge.unlink()
        copy = open_chat().fork("copy")
        open_chat().delete()
        copy.regenerate()
        assert expected in [file.sha256 for file in gemini.files]
        stored = copy.messages[0].parts[0]
        assert (stored.size, sha256(stored)) == (80_000_000, expected)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


def test_an_imported_huge_file_is_not_held_in_memory(gemini, open_chat, huge):
    chat, file = open_chat(), Media.from_path(huge)
    tracemalloc.start()
    try:
        chat.extend([Message("user", [file, "Sum up."]), Message("assistant", "A talk.")])
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()
    expected = sha256(file)
    huge.unlink()
    chat.regenerate()
    assert [each.sha256 for each in gemini.files] == [expected]
    assert sha256(chat.messages[0].parts[0]) == expected


def test_a_huge_file_moves_between_stores(gemini, storage, huge):
    gemini.script("Noted.")
    client, memory = new_client(), MemoryStore()
    model = client.model("gemini-3.6-flash")
    model.chat(memory, "a").send(Media.from_path(huge))
    client.store(storage).save("a", 0, 0, memory.load("a").turns)
    assert client.store(storage).load("a").turns == list(memory.load("a").turns)
    assert model.chat(storage, "a").messages[0].parts[0].data == huge.read_bytes()


@pytest.mark.parametrize("size", [30_000, 30_001, 30_002])
def test_the_size_of_a_stored_file_is_known_without_reading_it(open_chat, reads, size):
    open_chat().send(Media.from_bytes(bytes(size), "application/pdf"))
    assert (open_chat().messages[0].parts[0].size, reads) == (size, [])
