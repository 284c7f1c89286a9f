"""Result directories that earlier releases wrote must keep opening. Never regenerate them."""

import hashlib
import json
import mimetypes
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from batches import answers, asked, echo, lines, write_rows
from google_interactions import Client, ConflictError, Function
from google_interactions_batch import MANIFEST_VERSION, Batch, read_results

GOLDEN = Path(__file__).with_name("golden")
STARS = {"type": "object", "properties": {"stars": {"type": "integer"}}, "required": ["stars"]}
REWRITTEN = {
    "type": "object",
    "properties": {"kind": {"const": "a"}, "n": {"allOf": [{"exclusiveMinimum": 0}]}},
}
VERTEX = "https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global"


@pytest.fixture(params=range(1, MANIFEST_VERSION + 1), ids="version-{}".format)
def folder(request, tmp_path, gemini):
    gemini.default = echo
    shutil.copytree(GOLDEN / f"version-{request.param}", tmp_path / "copy")
    return tmp_path / "copy"


def rating(client, **changes):
    options = {"system_instruction": "Be brief.", "seed": 7, "max_output_tokens": 1000}
    model = client.model("gemini-3.6-flash", **options | changes)
    return Batch(model, template="Rate: {review}", attach=["photo"])


def test_a_directory_opens_whole_and_reading_it_changes_nothing(client, folder):
    before = {path: path.read_bytes() for path in (folder / "text").iterdir()}
    assert list(read_results(folder / "text")) == lines(folder / "text" / "results.jsonl")
    assert rating(client).plan(folder / "rows.csv", folder / "text").to_send == 5
    rating(client).export(folder / "rows.csv", folder / "text", folder / "all.jsonl")
    good, cut, _, drawn, refused, *_ = lines(folder / "all.jsonl")
    assert (good["id"], good["answer"], good["sources"]) == ("007", "Good", "https://example.com/")
    assert (cut["answer"], cut["status"]) == ("Half", "incomplete")
    assert (folder / drawn["files"]).read_bytes() == b"png" and "Bad row" in refused["error"]
    assert {path: path.read_bytes() for path in (folder / "text").iterdir()} == before


def test_a_run_goes_on_with_the_costs_so_far(client, gemini, folder):
    rows, out = folder / "rows.csv", folder / "text"
    for _ in range(2):
        summary = rating(client).run(rows, out, limit=1)
        assert (summary.completed, summary.incomplete, summary.failed) == (2, 1, 3)
        assert (summary.cost, summary.lost_requests) == (Decimal("0.036"), 2)
        assert (summary.input_tokens, summary.output_tokens) == (4000, 4000)
    assert json.loads((out / "manifest.json").read_text())["version"] == MANIFEST_VERSION
    assert {row["id"] for row in lines(out / "failures.jsonl")} == {"empty", "refused", "lost"}
    assert rating(client).run(rows, out, concurrency=1).completed == 7
    assert [text[6:] for text in asked(gemini)] == [
        "Say nothing",
        "Bad",
        "Gone",
        "Later",
        "In flight",
    ]
    assert rating(client, max_output_tokens=2000).run(rows, out).ok
    assert answers(out)["cut"] == "re: Rate: Too long" and answers(out)["007"] == "Good"


def test_another_tier_is_allowed_and_other_settings_are_not(client, folder):
    rows, out = folder / "rows.csv", folder / "text"
    for change in ({"seed": 8}, {"system_instruction": "Rhyme."}, {"max_output_tokens": 9}):
        with pytest.raises(ConflictError, match="other settings"):
            rating(client, **change).run(rows, out)
    assert rating(client, service_tier="flex").run(rows, out).completed == 7


def test_typed_output_and_tools_on_the_other_dialect(client, gemini, folder):
    gemini.default = '{"stars": 1}'
    model = client.model("gemini-3.6-flash", dialect="google_genai")
    batch = Batch(model, template="Rate: {review}", output=STARS, tools=["google_search"])
    assert batch.run(folder / "rows.csv", folder / "typed", limit=2).sent == 1
    assert [row["parsed"]["stars"] for row in read_results(folder / "typed")] == [5, 1]


@pytest.mark.parametrize("folder", [1], indirect=True)
def test_an_upgrade_that_was_killed_before_the_manifest_changed_is_repeated(client, folder):
    rows, out, half = folder / "rows.csv", folder / "text", folder / "half"
    shutil.copytree(out, half)
    whole = rating(client).run(rows, out, limit=1)
    shutil.copy(out / "requests.jsonl", half)
    again = rating(client).run(rows, half, limit=1)
    assert (again.cost, again.lost_requests) == (whole.cost, whole.lost_requests)


def test_a_text_attachment_whose_type_is_now_spelled_otherwise_still_matches(model, gemini, out):
    gemini.default = echo
    (file := out.with_name("a.xml")).write_bytes(b"<a/>")
    batch, rows = Batch(model, attach=["file"]), [{"prompt": "q", "file": file}]
    batch.run(rows, out)
    content = ["q", [[mimetypes.guess_type(file)[0], hashlib.sha256(b"<a/>").hexdigest()]]]
    digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    write_rows(out / "results.jsonl", [next(read_results(out)) | {"prompt_digest": digest}])
    assert batch.run(rows, out).sent == 0


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
@pytest.mark.parametrize(
    ("name", "base_url", "options"),
    [
        ("output", None, {"output": REWRITTEN}),
        ("tool", None, {"tools": [Function("look", "Look.", REWRITTEN)]}),
        ("vertex-flex", VERTEX, {"service_tier": "flex"}),
    ],
)
def test_settings_that_are_now_sent_in_another_form_still_match(dialect, name, base_url, options):
    model = Client("key", base_url=base_url).model("gemini-3.6-flash", dialect=dialect)
    rows, out = [{"prompt": "a"}, {"prompt": "b"}], GOLDEN / "version-1-forms" / f"{dialect}-{name}"
    plan = Batch(model, **options).plan(rows, out)  # This only reads.
    assert (plan.finished, plan.to_send) == (1, 1)
    with pytest.raises(ConflictError, match="other settings"):
        Batch(model, **options | {"output": STARS}).plan(rows, out)
