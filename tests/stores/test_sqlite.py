"""SQLite files, through both plugins that open them."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from google_interactions import Client, StoreError
from google_interactions.store_kit import Entry, IndexKey
from google_interactions_sqlite import SQLiteStore
from storages import eventually, in_processes, run_sql, with_file, write


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["sqlite", "sqlalchemy+sqlite"])
def scheme(request):
    return request.param


@pytest.fixture
def store(client, scheme):
    return client.store(f"{scheme}:///chats.db")


def turns(store, id="a"):
    return list(store.load(id).turns)


def on_disk():
    """Another process reads the files, since closing one here would drop SQLite's locks."""
    return subprocess.check_output(["cat", *os.listdir()])


def open_files():
    return len(os.listdir("/dev/fd"))


@pytest.mark.parametrize("touched", [False, True])
def test_only_the_owner_can_read_any_file(store, tmp_path, touched):
    umask = os.umask(0)
    try:
        if touched:
            (tmp_path / "chats.db").touch()
        store.save("a", 0, 0, [b"1"])
        with closing(sqlite3.connect("chats.db")) as db:
            db.execute("DELETE FROM google_interactions_store_turns")  # Now there is a journal.
            modes = [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()]
    finally:
        os.umask(umask)
    assert len(modes) > 1
    assert set(modes) == {0o600}


def test_the_apps_own_database_keeps_its_tables_and_settings(store):
    run_sql("sqlite:///chats.db", "CREATE TABLE mine AS SELECT 7")
    os.chmod("chats.db", 0o660)
    store.save("a", 0, 0, [b"1"])
    assert run_sql("sqlite:///chats.db", "SELECT * FROM mine, pragma_journal_mode") == [
        (7, "delete")
    ]
    assert os.stat("chats.db").st_mode & 0o777 == 0o660


@pytest.mark.parametrize("remove", ["delete", "undo"])
def test_removed_text_is_in_no_file(store, remove):
    store.save("kept", 0, 0, [b"public"])
    store.save("secret id", 0, 0, [b"secret words " * 2000, b"secret"])
    assert b"secret" in on_disk()
    store.delete("secret id") if remove == "delete" else store.save("secret id", 1, 0, [])
    assert b"secret" not in on_disk()
    assert turns(store, "kept") == [b"public"]


@pytest.mark.parametrize("change", ["edit", "regenerate", "update"])
def test_replaced_text_is_in_no_file(gemini, model, change):
    def text(kind):
        return "secret" if kind == change else "public"

    gemini.script(text("regenerate"), "public")
    chat = model.chat("sqlite:///chats.db", "a")
    chat.update(title=text("update"))
    chat.send(text("edit"))
    assert b"secret" in on_disk()
    if change == "edit":
        chat.edit(chat.turns()[0].id, "public")
    else:
        chat.regenerate() if change == "regenerate" else chat.update(title="public")
    assert b"secret" not in on_disk()


def test_a_relative_path_is_fixed_when_the_store_is_opened(store, tmp_path, monkeypatch):
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    store.save("a", 0, 0, [b"1"])
    assert os.listdir() == []
    assert turns(SQLiteStore(tmp_path / "chats.db")) == [b"1"]


def test_both_plugins_share_a_file(client, store):
    store.save("a", 0, 0, [b"1"])
    client.store("sqlalchemy+sqlite:///chats.db").save("a", 1, 1, [b"2"])
    client.store("sqlite:///chats.db").save("a", 2, 2, [b"3"])
    assert turns(store) == [b"1", b"2", b"3"]


def test_a_full_disk_loses_nothing(store):
    store.save("a", 0, 0, [b"1"])

    def fill(_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        with pytest.raises(StoreError, match="disk"):
            store.save("a", 1, 0, [b"small", bytes(500_000)])
        assert turns(store) == [b"1"]
        store.save("a", 1, 1, [b"2"])

    in_processes(1, fill)
    assert turns(store) == [b"1", b"2"]


def test_another_kind_of_file_is_left_alone(store, tmp_path):
    (tmp_path / "chats.db").write_text("My notes. " * 100)
    with pytest.raises(StoreError, match="not a database"):
        store.save("a", 0, 0, [b"1"])
    assert (tmp_path / "chats.db").read_text() == "My notes. " * 100


@pytest.mark.parametrize("path", ["missing/chats.db", ".", "nul\0.db", "chats.db?mode=ro"])
def test_an_unusable_path_is_a_store_error(client, scheme, path):
    with pytest.raises(StoreError):
        client.store(f"{scheme}:///{path}").load("a")
    assert os.listdir() == []


@pytest.mark.parametrize("url", ["sqlite:chats.db", "sqlite://chats.db", "sqlite:///"])
def test_a_malformed_url_is_explained(client, url):
    with pytest.raises(StoreError, match="sqlite:///relative/path"):
        client.store(url)


def test_memory_makes_no_file(client, scheme):
    client.store(f"{scheme}:///:memory:").save("a", 0, 0, [b"1"])
    assert client.store(f"{scheme}:///:memory:").ids() == ["a"]
    assert os.listdir() == []


def test_threads_and_clients_leave_no_connections_behind(store, scheme):
    def request(id):
        Client().store(f"{scheme}:///chats.db").save(id, 0, 0, [b"1"])

    store.ids()
    before = open_files()
    for number in range(20):
        thread = threading.Thread(target=request, args=(str(number),))
        thread.start()
        thread.join()
    assert len(store.ids()) == 20
    assert open_files() <= before


def test_few_of_many_files_stay_open():
    before = open_files()
    stores = [SQLiteStore(f"{number}.db") for number in range(60)]
    assert [store.ids() for store in stores] == [[]] * 60
    assert open_files() - before <= 32 * 3


def test_a_locked_file_is_given_up_on_and_can_still_be_read():
    store = SQLiteStore("chats.db", timeout=0.05)
    store.save("a", 0, 0, [b"1"])
    with closing(sqlite3.connect("chats.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            store.save("a", 1, 1, [b"2"])
        assert turns(store) == [b"1"]


def test_a_save_never_goes_to_a_removed_file():
    store = SQLiteStore("chats.db")
    store.save("old", 0, 0, [b"1"])
    os.remove("chats.db")
    store.save("new", 0, 0, [b"1"])
    assert in_processes(1, lambda _: store.ids()) == [["new"]]


def test_copying_the_file_loses_no_later_turn():
    """Closing a file drops the process's locks, and another process then removes the WAL."""
    code = "from google_interactions_sqlite import *; print(*SQLiteStore('chats.db').ids())"
    store = SQLiteStore("chats.db")
    store.save("a", 0, 0, [b"1"])
    shutil.copy("chats.db", "copy.db")
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"a"]
    store.save("b", 0, 0, [b"1"])
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"a", b"b"]


def test_a_program_that_ends_leaves_one_file():
    code = "from google_interactions_sqlite import *; SQLiteStore('chats.db').delete('a')"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert os.listdir() == ["chats.db"]


def test_forking_while_another_thread_writes():
    store, stop = SQLiteStore("chats.db"), threading.Event()
    saved = []

    def write():
        while not stop.wait(0.001):
            store.save("busy", len(saved), len(saved), [b"1"])
            saved.append(b"1")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for id in "abcdefgh":
            in_processes(1, lambda _, id=id: store.save(id, 0, 0, [b"1"]))
    finally:
        stop.set()
        writer.join()
    assert store.ids() == sorted(["busy", *"abcdefgh"])
    assert turns(store, "busy") == saved


@pytest.mark.parametrize("removed", ["entries", "attachment"])
def test_what_a_write_cuts_off_is_in_no_file(store, removed):
    secrets = [b"secret", b"secret"] if removed == "entries" else [with_file(b"secret")[0]]
    write(store, "a", 0, b"public", *secrets)
    assert b"secret" in on_disk()
    write(store, "a", 1, b"head")
    assert b"secret" not in on_disk()


def test_a_deletion_clears_the_wal_that_another_connection_keeps(store):
    write(store, "other", 0, b"1")
    with closing(sqlite3.connect("chats.db")) as db:
        db.execute("PRAGMA journal_mode = WAL").fetchall()
        db.execute("SELECT * FROM sqlite_master").fetchall()
        write(store, "a", 0, b"secret")
        assert b"secret" in on_disk()
        store.delete("a")
        assert b"secret" not in on_disk()


def test_replacing_the_last_entries_pays_for_no_checkpoint():
    store, entry = SQLiteStore("chats.db"), with_file(b"file", 1_000_000)[0]
    write(store, "a", 0, entry, b"head")
    before = os.path.getsize("chats.db"), os.path.getsize("chats.db-wal")
    write(store, "a", 0, entry, b"another head")
    write(store, "b", 0, entry)
    assert os.path.getsize("chats.db") == before[0]
    assert 0 < os.path.getsize("chats.db-wal") - before[1] < 200_000  # No copy of the file either.


def test_an_open_read_stalls_no_chat_and_only_delays_the_erasure():
    store = SQLiteStore("chats.db", timeout=86_400)  # To wait for the reader would be to hang.
    write(store, "secret id", 0, b"secret words")
    code = "import sqlite3; db = sqlite3.connect('chats.db'); db.execute('BEGIN')"
    code += "; db.execute('SELECT * FROM sqlite_master').fetchall(); print(flush=True)"
    code += "; input(); db.rollback(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as reader:
        reader.stdout.readline()
        store.delete("secret id")
        write(store, "other", 0, b"1")
        assert (store.ids(), b"secret" in on_disk()) == (["other"], True)
        reader.stdin.write(b"\n")
        eventually(lambda: b"secret" not in on_disk())
        reader.stdin.write(b"\n")


class During(list):
    """Entries that call a function while the store is in the middle of writing them."""

    def __init__(self, function):
        super().__init__([Entry(b"2", {})])
        self.function = function

    def __iter__(self):
        self.function()
        return super().__iter__()


def test_a_reader_does_not_wait_for_a_writer():
    store, seen = SQLiteStore("chats.db", timeout=86_400), set()
    write(store, "a", 0, b"1")
    with ThreadPoolExecutor(1) as other:
        entries = During(lambda: seen.update(other.submit(turns, store).result(60)))
        store.write("a", 1, 0, entries, IndexKey(0, ""))
    assert (seen, turns(store)) == ({b"1"}, [b"2"])


def test_a_finalizer_does_not_wait_for_its_own_thread():
    store = SQLiteStore("chats.db", timeout=86_400)

    def finalizer():
        assert turns(store) == []
        with pytest.raises(StoreError, match="in the middle"):
            store.delete("b")

    store.write("a", 0, 0, During(finalizer), IndexKey(0, ""))
    assert turns(store) == [b"2"]
