import re

import pytest

from batches import answers, lines
from google_interactions import ConflictError, RequestError
from google_interactions_batch import Batch

ROWS = 'id,prompt\na,one\nb,\na,again\n,no id\nc,x,y\nd,"Great" value\ne,two\nTotal,7\n'


@pytest.fixture
def path(tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    return tmp_path / "rows.csv"


def test_every_bad_row_is_listed_at_once(batch, gemini, path, out):
    with pytest.raises(RequestError, match="6 of 8 rows.*skip_bad_rows") as caught:
        batch.run(path, out)
    assert re.findall(r"line (\d+):", str(caught.value)) == list("345679")
    assert not gemini.requests


def test_skipped_rows_are_failures_until_they_are_corrected(batch, gemini, path, out, tmp_path):
    for _ in range(2):
        summary = batch.run(path, out, skip_bad_rows=True, export=tmp_path / "all.jsonl")
        assert (summary.completed, summary.failed, summary.lost_requests) == (2, 6, 0)
    assert (answers(out), len(gemini.requests)) == ({"a": "re: one", "e": "re: two"}, 2)
    failures = {row["id"]: row["reason"] for row in lines(out / "failures.jsonl")}
    assert list(failures) == ["b", "(row 3)", "(row 4)", "c", "d", "Total"]
    assert "line 4: The id 'a' is an earlier" in failures["(row 3)"]
    exported = lines(tmp_path / "all.jsonl")
    assert [row["answer"] for row in exported] == ["re: one", *[None] * 5, "re: two", None]
    assert exported[2]["prompt"] == "again" and "earlier row" in exported[2]["error"]
    path.write_text("id,prompt\na,one\nb,mended\ne,two\n")
    assert batch.run(path, out).ok and lines(out / "failures.jsonl") == []


def test_a_skipped_row_keeps_its_position_as_its_id(batch, tmp_path, out):
    (path := tmp_path / "rows.jsonl").write_text('{"prompt": \n{"prompt": "b"}\n')
    assert batch.run(path, out, skip_bad_rows=True).failed == 1
    path.write_text('{"prompt": "a"}\n{"prompt": "b"}\n')
    assert batch.run(path, out).sent == 1 and answers(out) == {"1": "re: a", "2": "re: b"}
    path.write_text('{"prompt": ""}\n{"prompt": "b"}\n')
    with pytest.raises(ConflictError, match="line 1"):
        batch.run(path, out, skip_bad_rows=True)


def test_an_open_quote_that_swallows_rows_cannot_be_skipped(batch, gemini, path, out):
    path.write_text('id,prompt\na,one\nb,\nc,"open\nd,two\n')
    with pytest.raises(RequestError, match="(?s)line 3: .*line 4: The quotes are unbalanced"):
        batch.run(path, out, skip_bad_rows=True)
    assert not gemini.requests


@pytest.mark.parametrize(
    ("name", "text", "arguments", "message"),
    [
        ("a.csv", "a,b\n1,\n2,\n", {}, "The column 'b' is empty in all 2 rows"),
        ("a.csv", "a,c\n1,2\n", {}, r"columns \['b'\] .* has 'a,c'"),
        ("a.jsonl", '{"a": 1}\n{"a": 2}', {}, "No row has the column 'b'"),
        ("a.csv", "a,b\n1,2\n", {"id_column": "sku"}, r"columns \['sku'\]"),
        ("a.csv", "a,b,photo\n1,2,\n3,4,\n", {"attach": ["photo"]}, "'photo' is empty in all"),
    ],
)
def test_a_missing_or_empty_column_is_named_once(
    model, tmp_path, out, name, text, arguments, message
):
    (tmp_path / name).write_text(text)
    with pytest.raises(RequestError, match=message) as caught:
        Batch(model, template="{a} {b}", **arguments).run(tmp_path / name, out, skip_bad_rows=True)
    assert "\n" not in str(caught.value)


def test_the_id_column_replaces_id(model, gemini, path, out):
    gemini.default = "Yes."
    path.write_text("id,Order No,prompt\n1,007,a\n1,7,b\n")
    Batch(model, id_column="order_no").run(path, out)
    assert answers(out).keys() == {"007", "7"}
