import asyncio
import itertools
import multiprocessing
import os
import re
import signal
import unittest
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connections, transaction
from django.db.backends.signals import connection_created
from django.db.models.signals import pre_migrate
from django.http import HttpResponse
from django.test import Client, TestCase, override_settings
from django.test.utils import CaptureQueriesContext

from golden_chats import GOLDEN, VERSIONS, check_chats, check_index
from google_interactions import ConflictError, StoreError
from google_interactions_testing import Call
from google_interactions_testing.indexed_store_contract import IndexedStoreContract
from services import free_port
from storages import in_processes, with_file, write

on_both = pytest.mark.parametrize("database", ["default", "postgres"], indirect=True)


@pytest.fixture
def store(client, database):
    return client.store(f"django:{database}")


def execute(database, sql):
    with connections[database].cursor() as cursor:
        cursor.execute(sql)


@on_both
class TestDjangoStore(IndexedStoreContract):
    pass


def test_the_migration_matches_the_models(database):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)
    tables = connections[database].introspection.table_names()
    assert {"google_interactions_conversation", "google_interactions_turn"} < set(tables)


@on_both
@pytest.mark.parametrize("lost", ["= 0", "= 2", ">= 0"])
def test_a_missing_row_is_noticed(store, database, lost):
    store.save("a", 0, 0, [b"1", b"2", b"3"])
    execute(database, f"DELETE FROM google_interactions_turn WHERE position {lost}")
    with pytest.raises(StoreError, match="damaged"):
        store.load("a")
    store.delete("a")
    assert not store.load("a").turns


@on_both
def test_a_save_that_fails_midway_changes_nothing(store, database):
    def full_disk(run, sql, *rest):
        if sql.startswith("INSERT"):
            raise OSError("No space left on device")
        return run(sql, *rest)

    store.save("a", 0, 0, [b"1", b"2"])
    with connections[database].execute_wrapper(full_disk), pytest.raises(StoreError, match="space"):
        store.save("a", 1, 1, [b"new"])
    assert store.load("a") == (1, [b"1", b"2"])


@on_both
def test_a_failure_leaves_the_outer_transaction_usable(store, database):
    with transaction.atomic(database):
        store.save("a", 0, 0, [b"1"])
        with pytest.raises(ConflictError):
            store.save("a", 0, 0, [b"late"])
        execute(database, "ALTER TABLE google_interactions_turn RENAME COLUMN data TO hidden")
        with pytest.raises(StoreError):
            store.load("a")
        execute(database, "ALTER TABLE google_interactions_turn RENAME COLUMN hidden TO data")
    assert store.load("a") == (1, [b"1"])


@on_both
def test_a_turn_shares_the_fate_of_an_atomic_request(gemini, model, database, route, monkeypatch):
    chat = model.chat(f"django:{database}", "a")

    def view(request):
        chat.send(request.GET["say"])
        if "crash" in request.GET:
            raise RuntimeError
        return HttpResponse()

    route(view)
    gemini.default = "Fine."
    monkeypatch.setitem(connections.settings[database], "ATOMIC_REQUESTS", True)
    browser = Client(raise_request_exception=False)
    statuses = [browser.get(url).status_code for url in ("/?say=1", "/?say=2&crash", "/?say=3")]
    assert statuses == [200, 500, 200]
    assert [message.text for message in chat.messages] == ["1", "Fine.", "3", "Fine."]


@pytest.mark.parametrize("database", ["postgres", "repeatable_read"], indirect=True)
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_race_lost_inside_a_transaction_is_a_conflict(store, database, earlier):
    if earlier:
        store.save("a", 0, 0, [b"1"])
    with transaction.atomic(database), ThreadPoolExecutor(1) as pool:
        revision = store.load("a").revision
        pool.submit(store.save, "a", revision, 0, [b"winner"]).result()
        with pytest.raises(ConflictError):
            store.save("a", revision, 0, [b"loser"])
    assert store.load("a").turns == [b"winner"]


def test_async_calls_leave_no_connection_open(gemini, model, database):
    opened = []

    def note(connection, **kwargs):
        opened.append(connection)

    async def talk():
        chat = model.chat("django:", "a")
        await chat.asend("Hi")
        return await chat.amessages()

    connection_created.connect(note)
    gemini.script("Hello")
    assert len(asyncio.run(talk())) == 2
    assert {each.connection for each in opened} == {None}


def test_an_open_connection_is_reused_and_a_load_is_one_query(store, database):
    store.save("a", 0, 0, [b"1"] * 50)
    with CaptureQueriesContext(connections[database]) as queries:
        before = connections[database].connection
        store.load("a")
        assert (len(queries), connections[database].connection) == (1, before)


def test_routers_choose_the_database_and_replicas_are_not_read(client, database):
    class Router:
        primary = "default"

        def db_for_read(self, model, **hints):
            return "unmigrated"

        def db_for_write(self, model, **hints):
            return self.primary

    store, router = client.store("django:"), Router()
    with override_settings(DATABASE_ROUTERS=[router]):
        store.save("a", 0, 0, [b"1"])
        assert (store.load("a"), store.ids()) == ((1, [b"1"]), ["a"])
        router.primary = "unmigrated"
        with pytest.raises(StoreError, match="no such table"):
            store.load("a")


@pytest.mark.parametrize(
    ("alias", "cause"),
    [("unmigrated", "manage.py migrate"), ("unknown", "'unknown'"), ("postgres", "connection")],
)
def test_every_failure_is_a_store_error(client, django_project, monkeypatch, alias, cause):
    monkeypatch.setitem(connections.settings["postgres"], "PORT", free_port())
    store = client.store(f"django:{alias}")
    for use in (store.load, store.delete, store.ids, lambda id: store.save(id, 0, 0, [b"1"])):
        with pytest.raises(StoreError, match=cause):
            use("a")


def test_the_app_must_be_installed(client, django_project):
    with override_settings(INSTALLED_APPS=[]), pytest.raises(StoreError, match="INSTALLED_APPS"):
        client.store("django:")


def restore_chats(database, version):
    """Replace the app's tables with those of a golden file."""
    db = connections[database]
    dump = (GOLDEN / f"chats-django-{db.vendor}-{version}.sql").read_text(encoding="utf-8")
    call_command("migrate", "google_interactions", "zero", database=database, verbosity=0)
    with transaction.atomic(database):
        for statement in re.split(";\n", dump):
            if "google_interactions_" in statement:
                execute(database, statement)
    applied = ["google_interactions", f"{version:04}"]
    call_command("migrate", *applied, fake=True, database=database, verbosity=0)


@on_both
@pytest.mark.parametrize("version", VERSIONS)
def test_stored_chats_are_listed_and_go_on(gemini, client, store, database, version):
    restore_chats(database, version)
    call_command("migrate", database=database, verbosity=0)
    check_index(store)
    check_chats(gemini, client, f"django:{database}")


@on_both
def test_each_release_refuses_the_tables_of_the_other(store, database):
    restore_chats(database, 1)
    for use in (store.read, store.delete, lambda id: store.save(id, 0, 0, [b"1"])):
        with pytest.raises(StoreError, match="manage.py migrate"):
            use("started")
    call_command("migrate", database=database, verbosity=0)
    with pytest.raises(DatabaseError, match="turn_count"):
        execute(database, "UPDATE google_interactions_conversation SET turn_count = 0")


@pytest.mark.parametrize("database", ["repeatable_read"], indirect=True)
def test_a_transaction_cannot_remove_an_attachment_whose_new_user_it_cannot_see(store, database):
    entry, file = with_file(b"file")
    write(store, "a", 0, entry)
    with transaction.atomic(database), ThreadPoolExecutor(1) as pool:
        store.read("a")
        pool.submit(write, store, "b", 0, entry).result()
        with pytest.raises(ConflictError):
            store.delete("a")
    assert store.attachment(file.digest) == file.data


@on_both
def test_commits_are_required_outside_any_transaction(store, database, monkeypatch):
    def refuses():
        return pytest.raises(StoreError, match="non_atomic_requests")

    store.require_commits()
    assert connections[database].connection is None
    with transaction.atomic("unmigrated"):
        store.require_commits()
    with transaction.atomic(database), refuses():
        store.require_commits()
    transaction.set_autocommit(False, database)
    with refuses():
        store.require_commits()
    transaction.set_autocommit(True, database)
    store.require_commits()
    connections[database].close()
    with monkeypatch.context() as patch, refuses():
        patch.setitem(connections[database].settings_dict, "AUTOCOMMIT", False)
        store.require_commits()


def test_the_blocks_of_a_test_case_are_not_transactions(store, database, route, monkeypatch):
    def view(request):
        store.require_commits()
        return HttpResponse()

    class Case(TestCase):
        def test(self):
            store.require_commits()
            self.client.get("/")
            monkeypatch.setitem(connections.settings[database], "ATOMIC_REQUESTS", True)
            with self.assertRaisesMessage(StoreError, "non_atomic_requests"):
                self.client.get("/")
            transaction.non_atomic_requests(view)
            self.client.get("/")

    route(view)
    result = unittest.TestSuite([Case("test")]).run(unittest.TestResult())
    assert (result.testsRun, result.errors, result.failures) == (1, [], [])


def test_no_tool_runs_inside_a_transaction(gemini, model, database):
    runs = []

    def refund() -> None:
        """Pay the order back."""
        runs.append("refund")

    chat = model.chat("django:", "a", tools=[refund])
    gemini.script(Call("refund", {}))
    for begin in (chat.send, chat.start):
        with transaction.atomic(), pytest.raises(StoreError, match="non_atomic_requests"):
            begin("Refund it.")
    assert (runs, chat.turns()) == ([], [])


@on_both
def test_a_migration_may_be_killed_at_any_statement(store, database):
    def migrate_until(number):
        counter = itertools.count()

        def count(run, sql, *rest):
            if not sql.lstrip().startswith(("SELECT", "PRAGMA")) and next(counter) == number:
                os.kill(os.getpid(), signal.SIGKILL)
            return run(sql, *rest)

        with connections[database].execute_wrapper(count):
            call_command("migrate", database=database, verbosity=0)

    restore_chats(database, 1)
    connections.close_all()
    for number in itertools.count():
        child = multiprocessing.get_context("fork").Process(target=migrate_until, args=[number])
        child.start()
        child.join()
        if child.exitcode != -signal.SIGKILL:
            break
    assert (child.exitcode, number > 10) == (0, True)
    check_index(store)


@on_both
def test_migrations_that_start_together_all_succeed(store, database):
    have_planned = multiprocessing.get_context("fork").Barrier(3)

    def migrate(_):
        pre_migrate.connect(lambda **_: have_planned.wait(), weak=False)
        call_command("migrate", database=database, verbosity=0)

    restore_chats(database, 1)
    connections.close_all()
    in_processes(3, migrate)
    connections.close_all()
    in_processes(3, lambda _: check_index(store))
