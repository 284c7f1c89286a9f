import hashlib
import json

import pytest

from batches import USAGE, answers, asked, echo, echoes, lines, numbered, write_rows
from google_interactions import ConflictError, StoreError
from google_interactions_batch import Batch, read_results
from google_interactions_testing import Fail, Say


def test_the_manifest_says_how_the_rows_were_asked(batch, client, out):
    model = client.model("gemini-3.6-flash", system_instruction="Be brief.")
    Batch(model, seed=7).run(numbered(1), out)
    assert json.loads((out / "manifest.json").read_text()) == {
        "version": 2,
        "model": "gemini-3.6-flash",
        "dialect": "google_interactions",
        "system_instruction_digest": hashlib.sha256(b"Be brief.").hexdigest(),
        "definition_hash": model.prepare("Anything", seed=7).definition_hash,
        "options": {"seed": 7},
    }


def test_a_limit_then_a_full_run_sends_each_row_once(batch, gemini, out):
    for _ in range(2):
        summary = batch.run(numbered(9), out, limit=3)
        assert (summary.ok, summary.remaining, answers(out)) == (True, 6, echoes(3))
    summary = batch.run(numbered(9), out)
    assert (summary.sent, summary.completed, summary.input_tokens) == (6, 9, 9000)
    assert (answers(out), len(gemini.requests)) == (echoes(9), 9)


def test_only_failed_rows_are_sent_again(batch, gemini, out):
    gemini.script(echo, Fail(400, "Bad row."), echo, Fail(500, "Still bad."))
    for reason in ("Bad row.", "Still bad."):
        summary = batch.run(numbered(3), out, concurrency=1)
        assert (summary.ok, summary.completed, summary.failed) == (False, 2, 1)
        (failure,) = lines(out / "failures.jsonl")
        assert failure["id"] == "r1" and reason in failure["reason"]
    assert batch.run(numbered(3), out).ok
    assert asked(gemini) == ["q0", "q1", "q2", "q1", "q1"]
    assert (answers(out), lines(out / "failures.jsonl")) == (echoes(3), [])


def test_a_failed_row_may_be_edited_or_removed(batch, gemini, out):
    gemini.script(echo, Fail(400), Fail(400))
    batch.run(numbered(3), out, concurrency=1)
    assert batch.run([*numbered(1), {"id": "r1", "prompt": "better"}], out).ok
    assert answers(out) == {"r0": "re: q0", "r1": "re: better"}


@pytest.mark.parametrize(("cut", "repeated"), [(1, 0), (2, 1), (90, 1)])
def test_a_torn_last_line_is_repaired(batch, gemini, out, cut, repeated):
    batch.run(numbered(4), out, limit=2)
    results = out / "results.jsonl"
    results.write_bytes(results.read_bytes()[:-cut])
    assert len(answers(out)) == 2 - repeated
    batch.run(numbered(4), out)
    assert (len(lines(results)), answers(out)) == (4, echoes(4))
    assert len(gemini.requests) == 4 + repeated


@pytest.mark.parametrize("damage", [b"{oops\n", b"[]\n", b'{"id": "r0"}\n'])
def test_other_damage_is_refused_and_left_alone(batch, out, damage):
    batch.run(numbered(2), out)
    results = out / "results.jsonl"
    results.write_bytes(damaged := damage + results.read_bytes())
    with pytest.raises(StoreError, match=" 1 of .*results.jsonl is damaged"):
        batch.run(numbered(2), out)
    assert results.read_bytes() == damaged


def test_rows_with_ids_may_be_reordered_and_added(batch, gemini, out):
    batch.run(numbered(3), out)
    batch.run(numbered(5)[::-1], out)
    assert (answers(out), len(gemini.requests)) == (echoes(5), 5)


@pytest.mark.parametrize("prompts", ["bac", "axc", "xabc", "bc", "ab"])
def test_an_edited_input_never_inherits_a_result(batch, gemini, out, prompts):
    batch.run([{"prompt": prompt} for prompt in "abc"], out)
    with pytest.raises(ConflictError, match="has a result for the id"):
        batch.run([{"prompt": prompt} for prompt in prompts], out, limit=1)
    assert len(gemini.requests) == 3


@pytest.mark.parametrize(
    ("name", "defaults", "arguments", "message"),
    [
        (
            "gemini-2.5-flash",
            {},
            {},
            "model setting was 'gemini-3.6-flash', and is now 'gemini-2.5-flash'",
        ),
        (
            "gemini-3.6-flash",
            {"system_instruction": "Rhyme."},
            {},
            "system_instruction setting was added",
        ),
        (
            "gemini-3.6-flash",
            {},
            {"system_instruction": "Rhyme."},
            "system_instruction setting was added",
        ),
        ("gemini-3.6-flash", {}, {"seed": 1}, "its seed setting was not set, and is now 1"),
        ("gemini-3.6-flash", {"top_p": 0.5}, {"seed": 1}, "its seed .*; its top_p"),
        ("gemini-3.6-flash", {}, {"tools": ["google_search"]}, "its tools setting was added"),
        ("gemini-3.6-flash", {}, {"output": {"type": "object"}}, "its output setting was added"),
        ("gemini-3.6-flash", {}, {"max_output_tokens": 9}, "its max_output_tokens"),
        ("gemini-3.6-flash", {"dialect": "google_genai"}, {}, "its dialect"),
        ("gemini-3.6-flash", {}, {"template": "Say {prompt}"}, "another prompt"),
    ],
)
def test_other_settings_are_refused(batch, client, gemini, out, name, defaults, arguments, message):
    batch.run(numbered(2), out, limit=1)
    with pytest.raises(ConflictError, match=message):
        Batch(client.model(name, **defaults), **arguments).run(numbered(2), out)
    assert batch.run(numbered(2), out).ok and len(gemini.requests) == 2


def test_the_rest_of_a_run_may_go_on_another_tier(model, gemini, out):
    gemini.default = echo
    for limit, tier in enumerate(["flex", None, "priority"], 1):
        assert Batch(model, service_tier=tier).run(numbered(3), out, limit=limit).sent == 1
    assert [x.json.get("service_tier") for x in gemini.requests] == ["flex", None, "priority"]


@pytest.mark.parametrize(("low", "high"), [(1000, 2000), (1000, None), (None, 2000)])
def test_cut_rows_are_redone_under_a_higher_token_limit(model, gemini, out, row_price, low, high):
    cut = Say("Half", status="incomplete", usage=USAGE)
    gemini.script(cut, echo, cut, Fail(400), echo).default = echo
    for _ in range(2):
        assert (
            Batch(model, max_output_tokens=low).run(numbered(3), out, concurrency=1).incomplete == 2
        )
    with pytest.raises(ConflictError, match="max_output_tokens setting was .*, and is now 500"):
        Batch(model, max_output_tokens=500).run(numbered(3), out)
    roomy = Batch(model, max_output_tokens=high)
    summary = roomy.run(numbered(3), out, concurrency=1)
    assert (summary.completed, summary.incomplete, summary.failed, summary.remaining) == (
        2,
        1,
        0,
        0,
    )
    assert answers(out) == echoes(3) | {"r0": "Half"}, "a failed redo keeps the cut answer"
    summary = roomy.run(numbered(3), out)
    assert summary.ok and summary.cost == 5 * row_price
    assert asked(gemini) == ["q0", "q1", "q2", "q0", "q2", "q0"]
    assert {row["id"]: row["text"] for row in lines(out / "results.jsonl")} == echoes(3)
    assert len(lines(out / "results.jsonl")) == 3


def test_a_row_that_was_redone_just_before_a_kill_counts_once(batch, out):
    batch.run(numbered(1), out)
    (row,) = lines(out / "results.jsonl")
    write_rows(out / "results.jsonl", [row | {"status": "incomplete", "text": "Half"}, row])
    assert answers(out) == echoes(1)
    assert batch.run(numbered(1), out).ok and lines(out / "results.jsonl") == [row]


def test_a_misspelt_model_may_be_corrected(batch, client, gemini, out):
    gemini.script(Fail(404, "No such model."))
    assert "No such model" in Batch(client.model("gemni")).run(numbered(1), out).stopped
    assert batch.run(numbered(1), out).ok


def test_a_directory_in_use_is_refused(batch, out):
    def intrude(summary):
        with pytest.raises(ConflictError, match="Another run"):
            batch.run(numbered(2), out)
        refused.append(summary)

    refused = []
    batch.run(numbered(2), out, on_progress=intrude)
    assert refused and answers(out) == echoes(2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("results.jsonl", "mine"),
        ("failures.jsonl", "mine"),
        ("manifest.json", '{"version": 1, "name": "an app"}'),
        ("manifest.json", '{"version": 99, "definition_hash": ""}'),
    ],
)
def test_files_of_another_kind_are_not_overwritten(batch, out, name, text):
    out.mkdir()
    (out / name).write_text(text)
    with pytest.raises(StoreError, match="manifest"):
        batch.run(numbered(1), out)
    with pytest.raises(StoreError, match="manifest"):
        read_results(out)
    assert (out / name).read_text() == text
