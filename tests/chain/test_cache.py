import multiprocessing
import os
import time
from dataclasses import dataclass

import pytest
import requests

from google_interactions import (
    Client,
    Function,
    Media,
    Metered,
    OutputError,
    RequestError,
    ServerError,
    dumps,
    hookimpl,
)
from google_interactions_batch import Batch
from google_interactions_cache import Cache, CacheMissError
from google_interactions_cost import Budget, price
from google_interactions_fallback import Fallback
from google_interactions_files import Uploads
from google_interactions_sqlite import SQLiteStore
from google_interactions_testing import Call, Cite, Emulator, Fail, Say

pytest_plugins = ["pytester"]


@dataclass
class City:
    name: str


def entries(directory):
    return sorted(directory.glob("*/*"), key=os.path.getmtime)


def on_disk(directory):
    return "".join(path.read_text() for path in entries(directory))


def test_a_hit_is_the_same_reply_and_costs_nothing(gemini, model_with, call, charges, tmp_path):
    cite = Cite("Oslo", "https://example.com")
    gemini.script(Say("Oslo it is.", thoughts=["Hm."], searches=["capital"], citations=[cite]))
    budget = Budget(5)
    first = model_with(Cache(tmp_path), budget).generate("Hello")
    spent = budget.spent()
    hit = call(model_with(Cache(tmp_path), budget))
    for name in ("text", "thoughts", "citations", "hosted", "steps", "model", "continuation"):
        assert getattr(hit, name) == getattr(first, name)
    assert call.shown == (hit.text if call.is_live else "")
    assert (hit.usage.total_tokens, price(hit), budget.spent()) == (0, 0, spent)
    assert len(gemini.requests) == len(charges) == 1


def test_a_chat_with_tools_replays_offline_with_no_key_and_no_spend(
    gemini, model_with, dialect, tmp_path, monkeypatch
):
    def converse(model):
        chat = model.chat(tools=[Function("look", handler=lambda: "seen")])
        return [chat.send(prompt).text for prompt in ("Look", "And?")], chat.usage

    gemini.script(Call("look"), "A cat.", "Nothing else.")
    texts, paid = converse(model_with(Cache(tmp_path)))
    for name in gemini.environment:
        monkeypatch.delenv(name)
    with Emulator() as other:
        replayed, free = converse(model_with(Cache(tmp_path, offline=True), base_url=other.url))
    assert texts == replayed == ["A cat.", "Nothing else."]
    assert paid.total_tokens > 0
    assert not other.requests
    assert free.total_tokens == 0


def test_a_batch_of_hits_reports_no_spend(gemini, model_with, tmp_path):
    gemini.default = Say("Yes.", searches=["a query"])
    model, rows = model_with(Cache(tmp_path / "cache")), [{"prompt": "One"}, {"prompt": "Two"}]
    paid, free = (Batch(model).run(rows, tmp_path / name) for name in ("paid", "free"))
    assert paid.cost > 0
    assert (free.completed, free.cost, free.input_tokens, free.output_tokens) == (2, 0, 0, 0)


def test_offline_nothing_is_sent(gemini, tmp_path):
    client = Client(plugins=[Cache(tmp_path, offline=True), Fallback("gemini-3.5-flash-lite")])
    with pytest.raises(CacheMissError, match=r"no reply to this request to gemini-3\.6-flash"):
        client.model("gemini-3.6-flash").generate("Hello")
    with pytest.raises(CacheMissError, match="embedding"):
        client.request("POST", "vectors", json={}, metered=Metered("m", lambda response: None))
    assert not gemini.requests


def test_any_difference_in_the_request_is_a_miss(gemini, model_with, tmp_path):
    gemini.default = "Yes."
    model = model_with(Cache(tmp_path))
    first = model.generate("Hello")
    model.generate("Hello!")
    model.generate("Hello", seed=1)
    model.generate("Hello", system_instruction="Be brief.")
    model.generate("Hello", continuation=first.continuation)
    model_with(Cache(tmp_path), name="gemini-3.8-flash").generate("Hello")
    assert len(gemini.requests) == 6


def test_accounts_share_nothing_unless_told_to(gemini, model_with, tmp_path):
    def session(token):
        session = requests.Session()
        session.headers["Authorization"] = token
        return session

    gemini.default = "Yes."
    accounts = [
        *({"api_key": key} for key in ("secret-key-a", "secret-key-b")),
        *({"session": session(token)} for token in ("secret-token-a", "secret-token-b")),
    ]
    with Emulator(default="Yes.") as other:
        accounts.append({"api_key": "secret-key-a", "base_url": other.url})
        for account in accounts * 2:
            model_with(Cache(tmp_path), **account).generate("Own")
            model_with(Cache(tmp_path, shared=True), **account).generate("Shared")
    assert (len(gemini.requests), len(other.requests)) == (5, 1)
    assert "secret" not in on_disk(tmp_path) + str(entries(tmp_path))


def test_tenants_whose_keys_come_from_a_hook_must_be_named(gemini, model_with, tmp_path):
    class TenantKeys:
        @hookimpl
        def credential(self, request):
            return f"key-of-{request.context['tenant']}"

    gemini.script("For a.", "For b.")
    with pytest.raises(RequestError, match="key="):
        model_with(Cache(tmp_path), TenantKeys()).generate("Hello", context={"tenant": "a"})
    model = model_with(Cache(tmp_path, key="tenant"), TenantKeys())
    texts = [model.generate("Hello", context={"tenant": each}).text for each in "abab"]
    assert texts == ["For a.", "For b."] * 2


def test_only_whole_accepted_replies_are_kept(gemini, model_with, tmp_path):
    gemini.script(Say("Cut", status="incomplete"), "", Say("Half", then=Fail(503)), "No JSON")
    gemini.script(Say("One two three", pace=5))
    model = model_with(Cache(tmp_path))
    model.generate("Hello")
    model.generate("Hello")
    with pytest.raises(ServerError):
        model.stream("Hello").reply()
    with pytest.raises(OutputError):
        model.generate("Hello", output=City)
    with model.stream("Hello") as stream:
        next(stream)
    assert not entries(tmp_path)


def test_a_hit_has_its_type_and_one_that_a_new_check_rejects_is_replaced(
    gemini, model_with, tmp_path
):
    gemini.script('{"name": "Oslo"}', '{"name": "Bergen"}')
    model = model_with(Cache(tmp_path))
    checks = [None, None, lambda city: city.name != "Oslo", None]
    found = [model.generate("A city", output=City, validate=check).parsed for check in checks]
    assert found == [City("Oslo"), City("Oslo"), City("Bergen"), City("Bergen")]


def test_reasks_are_kept_only_if_they_end_well(gemini, model_with, tmp_path):
    gemini.script("No", "Never", "No", "Not yet", '{"name": "Oslo"}')
    model = model_with(Cache(tmp_path))
    with pytest.raises(OutputError):
        model.generate("A city", output=City, reasks=1)
    assert not entries(tmp_path)
    offline = model_with(Cache(tmp_path, offline=True), Fallback("gemini-3.5-flash-lite"))
    for each in (model, model, offline):
        assert each.generate("A city", output=City, reasks=2).parsed == City("Oslo")
    assert len(gemini.requests) == 5


def test_an_entry_holds_neither_the_history_nor_the_input(gemini, model_with, tmp_path):
    gemini.default = "Yes."
    chat = model_with(Cache(tmp_path)).chat(system_instruction="Confidential.")
    for number in range(30):
        chat.send(f"Confidential {number} " * 100)
    sizes = [path.stat().st_size for path in entries(tmp_path)]
    assert len(sizes) == 30
    assert max(sizes) < min(sizes) + 100
    assert "Confidential" not in on_disk(tmp_path)


def test_a_hit_keeps_the_input_as_an_inner_plugin_rewrote_it(gemini, model_with, tmp_path):
    class Redact:
        @hookimpl
        def wrap_request(self, request, send):
            return send(request.map_text(lambda text: text.replace("4111", "####")))

    gemini.script("Noted.")
    model = model_with(Redact(), Cache(tmp_path))
    first, hit = (model.generate("Card 4111") for _ in range(2))
    assert hit.continuation == first.continuation
    assert "4111" not in dumps(hit)


def test_a_file_that_is_too_large_to_send_inline_is_cached_by_its_content(
    gemini, model_with, tmp_path
):
    gemini.script("A long report.")
    report = Media.from_bytes(b"%PDF" + bytes(53_000_000), "application/pdf")
    model_with(Uploads(), Cache(tmp_path)).generate(report)
    assert model_with(Cache(tmp_path, offline=True)).generate(report).text == "A long report."
    assert len(on_disk(tmp_path)) < 5000


def test_a_hit_reads_none_of_a_stored_chats_attachments(gemini, model_with, tmp_path):
    class Store(SQLiteStore):
        reads = 0

        def attachment(self, digest):
            self.reads += 1
            return super().attachment(digest)

    def converse(id):
        store, model = Store(tmp_path / "chats.db"), model_with(Cache(tmp_path / "cache"))
        model.chat(store, id).send(Media.from_bytes(b"%PDF" + bytes(2_000_000), "application/pdf"))
        return model.chat(store, id).send("And?").text, store.reads

    gemini.script("A report.", "It is blank.")
    assert [converse(id) for id in "ab"] == [("It is blank.", 1), ("It is blank.", 0)]
    assert len(on_disk(tmp_path / "cache")) < 5000


@pytest.mark.parametrize("damage", [b"", b"[]\n{}", b"\xff\xfe", b'{"version": 1}\n{"type'])
def test_a_damaged_entry_is_replaced(gemini, model_with, tmp_path, damage):
    gemini.script("First.", "Second.")
    model = model_with(Cache(tmp_path))
    model.generate("Hello")
    entries(tmp_path)[0].write_bytes(damage)
    assert [model.generate("Hello").text for _ in range(2)] == ["Second.", "Second."]


def test_an_old_entry_is_replaced(gemini, model_with, tmp_path):
    gemini.script("First.", "Second.")
    model = model_with(Cache(tmp_path, max_age=3600))
    model.generate("Hello")
    os.utime(entries(tmp_path)[0], (0, time.time() - 3601))
    assert [model.generate("Hello").text for _ in range(2)] == ["Second.", "Second."]


def test_a_reply_that_cannot_be_kept_is_still_returned(gemini, model_with, tmp_path, caplog):
    gemini.script("Yes.")
    (tmp_path / "file").touch()
    assert model_with(Cache(tmp_path / "file" / "cache")).generate("Hello").text == "Yes."
    assert "cannot write" in caplog.text


def test_processes_that_rewrite_one_entry_never_show_half_of_it(gemini, tmp_path, caplog):
    gemini.default = text = "word " * 20_000

    def ask(cache):
        model = Client(plugins=[cache]).model("gemini-3.6-flash")
        assert all(model.generate("Hello").text == text for _ in range(15))

    ask(Cache(tmp_path))
    fork = multiprocessing.get_context("fork").Process
    writers = [fork(target=ask, args=[Cache(tmp_path, max_age=1e-9)]) for _ in range(3)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        ask(Cache(tmp_path, offline=True))
    assert [writer.exitcode for writer in writers] == [0, 0, 0]
    assert len(entries(tmp_path)) == 1


def test_the_pytest_switch_records_what_later_runs_replay(gemini, pytester):
    pytester.makepyfile(
        test_app="""
        from google_interactions import Client

        def test_capital(gemini_cache):
            model = Client(plugins=[gemini_cache]).model("gemini-3.6-flash")
            assert model.generate("The capital?").text == "Oslo."
        """
    )
    gemini.script("Oslo.")
    pytester.runpytest().stdout.fnmatch_lines(["*CacheMissError*--gemini-record*"])
    pytester.runpytest("--gemini-record").assert_outcomes(passed=1)
    pytester.runpytest().assert_outcomes(passed=1)
    assert len(gemini.requests) == len(entries(pytester.path / "recordings" / "test_app")) == 1
