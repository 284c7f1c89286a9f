"""The read-only admin."""

import html
import re
from types import ModuleType

import pytest
from django.conf import settings
from django.core.checks.registry import registry
from django.core.management import call_command
from django.db import connection
from django.test import Client, override_settings
from django.urls import path

from google_interactions import Media, Message, ToolError
from google_interactions_testing import Call

LIST = "/admin/google_interactions/conversation/"
TRANSCRIPT = f"{LIST}transcript/"
MARKUP = "<script>alert(1)</script>\"'><img src=x>"


@pytest.fixture
def site(database, monkeypatch):
    """The project, with Django's admin added."""
    monkeypatch.setattr(registry, "registered_checks", set(registry.registered_checks))
    monkeypatch.setattr(settings._wrapped, "SECRET_KEY", "only for tests", raising=False)
    apps = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes")]
    urls = ModuleType("urls")
    templates = {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}
    templates["OPTIONS"] = {"context_processors": ["django.contrib.auth.context_processors.auth"]}
    with override_settings(
        INSTALLED_APPS=[*apps, "google_interactions_django"],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        TEMPLATES=[templates],
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        STATIC_URL="/static/",
        ROOT_URLCONF=urls,
    ):
        from django.contrib import admin
        from django.contrib.auth.models import User

        urls.urlpatterns = [path("admin/", admin.site.urls)]
        call_command("migrate", verbosity=0)
        yield
        User.objects.all().delete()


def signed_in(*permissions, **flags):
    from django.contrib.auth.models import Permission, User

    user = User.objects.create(username=f"user {User.objects.count()}", **flags)
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    browser = Client()
    browser.force_login(user)
    return browser


@pytest.fixture
def staff(site):
    return signed_in("view_conversation", is_staff=True)


def add_chat(model, id, *questions):
    messages = [Message(role, text) for text in questions for role in ("user", "assistant")]
    model.chat("django:", id).extend(messages)


def listed(page):
    return [html.unescape(id) for id in re.findall(r'\?id=[^"]*">(.*?)</a>', page.text, re.S)]


def link(page, rel):
    found = re.search(f'rel="{rel}" href="(.*?)"', page.text)
    return found and html.unescape(found[1])


def rows(page):
    found = re.findall(r'<th scope="row">(.*?)</th><td>(.*?)</td>', page.text, re.S)
    return [(label, " ".join(html.unescape(text).split())) for label, text in found]


def test_only_staff_with_the_permission_see_anything(model, staff):
    add_chat(model, "a", "Private words")
    visitors = [Client(), signed_in("view_conversation"), signed_in(is_staff=True), staff]
    for url in (LIST, f"{TRANSCRIPT}?id=a"):
        pages = [visitor.get(url) for visitor in visitors]
        assert [page.status_code for page in pages] == [302, 302, 403, 200]
        assert ["Private words" in page.text for page in pages] == [False, False, False, True]
    assert LIST in staff.get("/admin/").text


def test_even_a_superuser_can_change_nothing(model, site):
    add_chat(model, "a", "Hi")
    root, digest = signed_in(is_staff=True, is_superuser=True), "ca978112"
    for page in ("add/", f"{digest}/change/", f"{digest}/delete/"):
        assert root.post(LIST + page).status_code == 404
    root.post(LIST, {"action": "delete_selected", "select_across": 1, "post": "yes"})
    assert listed(root.get(LIST)) == ["a"]
    assert f"{LIST}add/" not in root.get("/admin/").text


def test_the_list_is_searched_and_filtered_without_a_key(gemini, model, staff, monkeypatch):
    add_chat(model, "ann/1", "A trip to Tromsø")
    add_chat(model, "bob/1", "Taxes")
    model.chat("django:", "bob/1").update(metadata={"team": "Billing"})
    gemini.script(Call("pay", {}))
    model.chat("django:", "bob/2", tools=[pay]).send("Pay", approve=lambda call: "pause")
    for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    for query, ids in (
        ({}, ["bob/2", "bob/1", "ann/1"]),
        ({"id_start": "bob/"}, ["bob/2", "bob/1"]),
        ({"status": "paused"}, ["bob/2"]),
        ({"q": "TROMSØ trip"}, ["ann/1"]),
        ({"q": "billing"}, ["bob/1"]),
        ({"q": "bob", "status": "completed"}, ["bob/1"]),
        ({"q": "nothing"}, []),
    ):
        assert listed(staff.get(LIST, query)) == ids


def test_the_next_page_keeps_the_search(model, staff):
    for number in range(60):
        add_chat(model, f"{number}", "Rain" if number else "Sun")
    first = staff.get(LIST, {"q": "rain"})
    second = staff.get(LIST + link(first, "next"))
    assert listed(first) + listed(second) == [f"{number}" for number in range(59, 0, -1)]
    assert link(second, "next") is None


def pay(amount: int = 1) -> str:
    """Pay an amount."""
    if amount > 100:
        raise ToolError("Too much.")
    return "Paid."


def test_a_transcript_shows_calls_and_names_files(gemini, model, staff):
    chat = model.chat("django:", "a", tools=[pay])
    gemini.script(Call("pay", {"amount": 500}), Call("pay", {"amount": 5}), "Done.")
    chat.send(["Pay this.", Media("document", "application/pdf", b"%PDF-" + bytes(29_995))])
    gemini.script(Call("pay", {}))
    chat.send("Again.", approve=lambda call: "pause")
    with connection.cursor() as cursor:  # The page must not need the file's bytes.
        cursor.execute("DELETE FROM google_interactions_attachment")
        assert cursor.rowcount == 1
    page = staff.get(TRANSCRIPT, {"id": "a"})
    assert rows(page) == [
        ("User", "Pay this. [File: application/pdf]"),
        ("Call (done)", 'pay { "amount": 500 }'),
        ("Error", "Too much."),
        ("Call (done)", 'pay { "amount": 5 }'),
        ("Result", "Paid."),
        ("Assistant", "Done."),
        ("User", "Again."),
        ("Call (waiting)", "pay {}"),
    ]
    assert re.findall(r"<caption>\s*(\w+)", page.text)[-2:] == ["completed", "paused"]


def test_a_long_transcript_starts_with_its_end(model, staff):
    add_chat(model, "a", *(f"{number}" for number in range(70)))
    page = staff.get(TRANSCRIPT, {"id": "a"})
    whole = staff.get(TRANSCRIPT + link(page, "prev"))
    assert (rows(page)[0], rows(whole)[0]) == (("User", "20"), ("User", "0"))
    assert link(whole, "prev") is None


def test_all_text_stays_text(gemini, model, staff):
    def echo(text: str) -> str:
        """Repeat the text."""
        return text

    id = f"{MARKUP} ?&#%41/../é"
    gemini.script(Call("echo", {"text": MARKUP}), MARKUP)
    model.chat("django:", id, tools=[echo]).send(MARKUP)
    listing = staff.get(LIST, {"q": MARKUP, "id_start": MARKUP})
    transcript = staff.get(html.unescape(re.search(r'href="([^"]*\?id=[^"]*)"', listing.text)[1]))
    assert listed(listing) == [id]
    assert [label for label, text in rows(transcript) if text == MARKUP] == [
        "User",
        "Result",
        "Assistant",
    ]
    for page in (listing, transcript, staff.get(LIST, {"status": MARKUP})):
        assert "&lt;script&gt;" in page.text
        assert "<script>alert" not in page.text and "<img src=x" not in page.text


def test_bad_requests_and_damage_are_explained(model, staff):
    add_chat(model, "a", "Hi")
    for query in ("status=odd", "after=odd", "q=%00"):
        assert staff.get(f"{LIST}?{query}").status_code == 400
    for query in ("", "id=", "id=other", "id=a&turns=0", "id=a&turns=x"):
        assert staff.get(f"{TRANSCRIPT}?{query}").status_code == 404
    with connection.cursor() as cursor:
        cursor.execute("UPDATE google_interactions_turn SET data = x'00' WHERE position = 0")
    staff.raise_request_exception = False
    assert listed(staff.get(LIST)) == ["a"]
    assert "damaged" in staff.get(TRANSCRIPT, {"id": "a"}).text
