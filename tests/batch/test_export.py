import csv
import json
import threading
from datetime import datetime

import openpyxl
import pandas
import pytest

from batches import asked, echo, lines, numbered, prompt_of
from google_interactions import RequestError, StoreError
from google_interactions_batch import Batch
from google_interactions_fallback import Fallback
from google_interactions_testing import Cite, Fail, Say

TEXTS = [
    "007",
    "=1+1",
    "+47 555",
    "@all",
    "1e3",
    "TRUE",
    "<r>x</r>",
    "https://a.example",
    " é\n😀 ",
]


def table(path):
    if path.suffix == ".jsonl":
        return lines(path)
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [{k: v or None for k, v in row.items()} for row in csv.DictReader(file)]
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.fixture(params=[".xlsx", ".csv", ".jsonl"])
def target(request, tmp_path):
    return tmp_path / f"all{request.param}"


def test_every_row_is_there_in_input_order_with_its_own_columns(batch, gemini, out, target):
    last_began = threading.Event()

    def answer(request):  # The first row ends after the second and the third.
        if prompt_of(request) == "q3":
            last_began.set()
        if prompt_of(request) == "q0":
            last_began.wait(60)
        special = {"q1": Fail(400, "Bad row."), "q2": Say("Half", status="incomplete")}
        return special.get(prompt_of(request)) or echo(request)

    gemini.default = answer
    rows = numbered(5)
    rows[3]["note"] = "only here"
    batch.run(rows, out, concurrency=2, limit=4, export=target)
    found = table(target)
    assert list(found[0]) == ["id", "prompt", "note", "answer", "status", "error"]
    assert "APIError: Bad row." in found[1].pop("error")
    assert [list(row.values()) for row in found] == [
        ["r0", "q0", None, "re: q0", "completed", None],
        ["r1", "q1", None, None, "failed"],
        ["r2", "q2", None, "Half", "incomplete", "The answer was cut short"],
        ["r3", "q3", "only here", "re: q3", "completed", None],
        ["r4", "q4", None, None, "pending", None],
    ]


def test_an_export_sends_nothing_and_follows_the_present_input(batch, gemini, out, target):
    with pytest.raises(StoreError, match="not a result directory"):
        batch.export(numbered(2), out, target)
    batch.run(numbered(2), out)
    batch.run(iter(numbered(2)), out, export=target)
    assert [row["answer"] for row in table(target)] == ["re: q0", "re: q1"]
    batch.export(numbered(3)[::-1], out, target)
    assert [row["answer"] for row in table(target)] == [None, "re: q1", "re: q0"]
    assert len(gemini.requests) == 2


def test_typed_fields_are_columns_and_no_input_column_is_overwritten(model, gemini, out, target):
    gemini.script(
        '{"mood": "glad", "tags": ["é"], "error": "none"}', '{"mood": "sad", "why": "rain"}'
    )
    rows = [{"prompt": "q", "Mood": "old", "answer": "mine"}] * 2
    Batch(model, output={"type": "object"}).run(rows, out, concurrency=1, export=target)
    first, second = table(target)
    assert list(first) == [
        *("prompt", "Mood", "answer", "output_answer"),
        *("output_mood", "tags", "output_error", "why", "status", "error"),
    ]
    assert (first["Mood"], first["output_mood"], first["answer"]) == ("old", "glad", "mine")
    assert first["tags"] == (["é"] if target.suffix == ".jsonl" else '["é"]')
    assert (first["why"], second["why"], first["error"]) == (None, "rain", None)


def test_the_model_is_a_column_if_a_fallback_answered_some_rows(model, gemini, out, target):
    gemini.script("One.", Fail(503), "Two.")
    batch = Batch(model.with_plugins([Fallback("gemini-3.5-flash-lite")]))
    batch.run(numbered(2), out, concurrency=1, max_cost=1, export=target)
    assert [row["model"] for row in table(target)] == ["gemini-3.6-flash", "gemini-3.5-flash-lite"]


def test_text_stays_text_in_a_workbook(batch, gemini, out, tmp_path):
    gemini.default = lambda request: prompt_of(request)
    batch.run([{"prompt": text, "=A1": text} for text in TEXTS], out, export=tmp_path / "a.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert (header[1].value, header[1].data_type) == ("=A1", "s")
    for text, row in zip(TEXTS, rows, strict=True):
        assert {(x.value, x.data_type, x.hyperlink) for x in row[:3]} == {(text, "s", None)}


def test_an_export_reads_back_as_it_was_written(batch, gemini, out, tmp_path):
    texts = [*TEXTS, "a\x1b\r\nb", "_x0041_ _x000D_"]
    batch.run([{"prompt": text} for text in texts], out, export=tmp_path / "a.xlsx")
    gemini.requests.clear()
    batch.run(tmp_path / "a.xlsx", tmp_path / "again", concurrency=1)
    assert asked(gemini) == texts


def test_a_csv_holds_no_formula(batch, out, tmp_path):
    texts = ["=1+1", "-2+3", "@SUM(A1)", " =1", "\tx", "-5.5", "007", "a=b"]
    batch.run([{"prompt": text} for text in texts], out, export=tmp_path / "a.csv")
    expected = [f"'{text}" for text in texts[:5]] + texts[5:]
    assert [row["prompt"] for row in table(tmp_path / "a.csv")] == expected


def test_numbers_and_dates_keep_their_type_and_their_digits(batch, out, tmp_path):
    day = datetime(2026, 3, 4)
    row = {"prompt": "q", "n": 3, "x": 0.1 + 0.2, "ok": True, "day": day, "long": 10**17 + 1}
    frame = pandas.DataFrame([row | {"none": pandas.NaT, "zoned": pandas.Timestamp(day, tz="UTC")}])
    batch.run(frame, out, export=tmp_path / "a.xlsx")
    (found,) = table(tmp_path / "a.xlsx")
    expected = row | {"x": pytest.approx(0.3), "long": "100000000000000001", "none": None}
    assert {name: found[name] for name in expected} == expected
    assert found["zoned"] == "2026-03-04 00:00:00+00:00"
    (tmp_path / "in.jsonl").write_text('{"prompt": "q", "price": 1.10, "zip": "007"}')
    batch.export(tmp_path / "in.jsonl", out, tmp_path / "a.jsonl")
    assert '"price": 1.10, "zip": "007"' in (tmp_path / "a.jsonl").read_text()


def test_a_workbooks_cells_keep_their_formats(batch, out, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["prompt", "share", "n"])
    book.active.append(["q", 0.155, 4])
    book.active["B2"].number_format = "0%"
    book.save(tmp_path / "in.xlsx")
    batch.run(tmp_path / "in.xlsx", out, export=tmp_path / "a.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["B2"]
    assert (cell.value, cell.number_format) == (0.155, "0%")
    batch.export(tmp_path / "in.xlsx", out, tmp_path / "a.jsonl")
    assert [(row["share"], row["n"]) for row in lines(tmp_path / "a.jsonl")] == [("16%", 4)]


@pytest.mark.parametrize("text", ["x" * 32_768, "😀" * 16_384], ids=["letters", "emoji"])
def test_text_too_long_for_a_cell_is_saved_whole_and_the_cell_says_so(
    batch, gemini, out, tmp_path, text
):
    gemini.script(text, text[1:])
    batch.run(numbered(2), out, concurrency=1, export=tmp_path / "a.xlsx")
    long, fitting = (row["answer"] for row in table(tmp_path / "a.xlsx"))
    (saved,) = (tmp_path / "a-files").iterdir()
    assert (saved.read_text("utf-8"), fitting) == (text, text[1:])
    assert f"a-files/{saved.name}" in long and len(long.encode("utf-16-le")) <= 2 * 32_767


def test_generated_files_are_saved_and_sources_listed(batch, gemini, out, target):
    picture = {"type": "image", "mime_type": "image/png", "data": "cG5n"}
    steps = [{"type": "model_output", "content": [picture]}]
    gemini.script(Say("Here", steps=steps, citations=[Cite("Here", "https://a.example/", "A")]))
    batch.run([{"id": "../../up", "prompt": "Draw"}], out, export=target)
    (row,) = table(target)
    saved = target.parent / row["files"]
    assert (saved.parent.name, saved.suffix, saved.read_bytes()) == ("all-files", ".png", b"png")
    assert row["sources"] == "https://a.example/"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xls", "must end in"),
        ("rows.jsonl", "overwrite the input"),
        ("out/results.jsonl", "a file of the result directory"),
        ("rows.jsonl/a.csv", "cannot be written"),
    ],
)
def test_a_bad_path_is_refused_before_anything_is_sent(batch, gemini, out, tmp_path, name, message):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"prompt": "q"}))
    with pytest.raises(RequestError, match=message):
        batch.run(tmp_path / "rows.jsonl", out, export=tmp_path / name)
    assert not gemini.requests


def test_the_failure_of_a_row_that_has_moved_is_not_put_beside_another(batch, gemini, out, target):
    gemini.script(Fail(400), Fail(400))
    batch.run([{"prompt": "same"}, {"prompt": "moved"}], out)
    batch.export([{"prompt": "same"}, {"prompt": "new"}, {"prompt": "moved"}], out, target)
    assert [row["status"] for row in table(target)] == ["failed", "pending", "pending"]


def test_no_formula_can_start_within_a_csv_cell(batch, out, tmp_path):
    texts = ["a;=1+1", "a\t=1+1", "\uff1d1+1", "-$5.00"]
    batch.run([{"prompt": text} for text in texts], out, export=tmp_path / "a.csv")
    rows = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1:]
    expected = ['"a;=1+1"', '"a\t=1+1"', "'\uff1d1+1", "-$5.00"]
    assert [row.split(",")[0] for row in rows] == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("007", "a code"),
        ("+4712345678", "a code"),
        ("1" * 16, "a code"),
        ("=1", "apostrophe"),
        ("0.7", None),
    ],
)
def test_a_csv_export_warns_of_what_a_spreadsheet_changes(
    batch, out, tmp_path, caplog, text, warning
):
    batch.run([{"prompt": "q", "value": text}], out, export=tmp_path / "a.csv")
    assert [warning in each and ".xlsx" in each for each in caplog.messages] == [True] * bool(
        warning
    )


@pytest.mark.parametrize("text", ["<r><t>x</t></r>", "{=1+1}", "a\uffff\x00_x000D_\r\n", "x005F_"])
def test_an_exported_workbook_reads_back_as_it_was(model, gemini, out, tmp_path, text):
    gemini.default = text
    Batch(model).run([{"prompt": "q"}], out, export=tmp_path / "a.xlsx")
    assert Batch(model, template="{answer}").plan(tmp_path / "a.xlsx", out / "2").first.text == text
