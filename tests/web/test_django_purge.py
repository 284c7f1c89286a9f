"""`manage.py purge_conversations`."""

import io
import time

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import override_settings

from google_interactions import Media

IDS = ["ann/new", "ann/old", "bob/new", "bob/old"]


@pytest.fixture
def store(gemini, model, database, monkeypatch):
    gemini.default = "Fine."
    for id in IDS:
        then = time.time() - (40 if id.endswith("old") else 20) * 86_400
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda then=then: then)
            file = Media("document", "application/pdf", b"%PDF-" + id.encode() * 5000)
            model.chat("django:", id).send(["Read this.", file])
    return model.chat("django:", "any").store


def purge(*arguments):
    call_command("purge_conversations", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue().strip()


@pytest.mark.parametrize(
    ("arguments", "left", "report"),
    [
        ("--prefix ann/", ["bob/new", "bob/old"], "Deleted 2 conversations."),
        ("--older-than 30", ["ann/new", "bob/new"], "Deleted 2 conversations."),
        ("--older-than 30 --prefix bob/", IDS[:3], "Deleted 1 conversation."),
        ("--older-than 50", IDS, "Deleted 0 conversations."),
        ("--all", [], "Deleted 4 conversations."),
    ],
)
def test_conversations_go_with_their_attachments(store, arguments, left, report):
    assert (purge("--noinput", *arguments.split()), store.ids()) == (report, left)
    with connection.cursor() as cursor:
        cursor.execute("SELECT COUNT(*) FROM google_interactions_attachment")
        assert cursor.fetchone() == (len(left),)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give --prefix"),
        (["--prefix", ""], "prefix is empty"),
        (["--all", "--prefix", "ann/"], "by itself"),
        (["--older-than", "0"], "from 1"),
        (["--older-than", "9" * 12], "from 1"),
        (["--all", "--model", "other"], "other"),
        (["--all", "--storage", "django:unmigrated"], "manage.py migrate"),
    ],
)
def test_a_doubtful_command_deletes_nothing(store, arguments, message):
    with pytest.raises(CommandError, match=message):
        purge("--noinput", *arguments)
    assert store.ids() == IDS


def test_it_asks_first(store, monkeypatch, capsys):
    for answer, message in (("no\n", "Nothing was deleted"), ("", "--noinput")):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        with pytest.raises(CommandError, match=message):
            purge("--prefix", "ann/")
    assert store.ids() == IDS and "starts with 'ann/'" in capsys.readouterr().out
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    assert purge("--prefix", "ann/") == "Deleted 2 conversations."


def test_a_project_that_has_only_the_store_needs_no_key(store, monkeypatch):
    for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with override_settings(GOOGLE_INTERACTIONS={}):
        assert purge("--noinput", "--all") == "Deleted 4 conversations."
