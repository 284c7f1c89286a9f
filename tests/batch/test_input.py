import base64
import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batches import answers, asked, echo, lines, numbered, write_rows
from google_interactions import CapabilityError, ConflictError, Media, RequestError
from google_interactions_batch import Batch, InputFile

CLEAN = {"007": "re: Café, 1.10", "b": "re: two; 2"}


@pytest.mark.parametrize(
    "text",
    [
        'id,prompt\n007,"Café, 1.10"\nb,two; 2\n',
        '\ufeffid,prompt\r\n007,"Café, 1.10"\r\nb,two; 2',
        'id,prompt\r007,"Café, 1.10"\rb,two; 2\r',
        'ID;Prompt\n007;Café, 1.10\nb;"two; 2"\n',
        'sep=;\nid;prompt\n007;Café, 1.10\nb;"two; 2"\n',
        "prompt\tid\nCafé, 1.10\t007\ntwo; 2\tb\n",
        ',prompt,id,"Some\nnotes"\n0,"Café, 1.10",007,\n1,two; 2,b,\n',
        'id, prompt\n007, "Café, 1.10"\nb, two; 2\n',
        '\n"My prompts, May",,\n,,\n Id ,PROMPT,\n007,"Café, 1.10",\n,,\n\nb,two; 2\n,,\n',
        '[\n {"id": "007",\n  "prompt": "Café, 1.10"},\n {"id": "b", "prompt": "two; 2"}\n]\n',
        '\ufeff{"ID": "007", "Prompt": "Café, 1.10"}\r\n\r\n{"id": "b", "prompt": "two; 2"}',
    ],
)
def test_a_file_as_it_is_saved_reads_like_a_clean_one(batch, tmp_path, out, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    batch.run(tmp_path / "rows.csv", out)
    assert answers(out) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_never_guessed(batch, gemini, tmp_path, out, encoding):
    path = tmp_path / "rows.csv"
    path.write_text('id,prompt\n007,"Café, 1.10"\nb,two; 2\n', encoding=encoding)
    with pytest.raises(RequestError, match="not utf-8 text.*encoding="):
        batch.run(path, out)
    with pytest.raises(RequestError, match="not the name of a text encoding"):
        batch.run(InputFile(path, "ansi-ish"), out)
    assert not gemini.requests
    batch.run(InputFile(path, encoding), out)
    assert answers(out) == CLEAN


def test_a_lone_column_keeps_its_commas_and_blank_rows_take_no_id(batch, tmp_path, out):
    (tmp_path / "rows.csv").write_text(f'prompt\none, two; three\n\n"a\nb"\n{"x" * 200_000}\n')
    batch.run(tmp_path / "rows.csv", out)
    assert answers(out) == {
        "1": "re: one, two; three",
        "2": "re: a\nb",
        "3": "re: " + "x" * 200_000,
    }


def test_rows_that_only_resemble_totals_or_markdown_are_sent(batch, gemini, tmp_path, out):
    (tmp_path / "rows.csv").write_text('prompt\na\nTotal\n"```\nb\n```"\nTotal these: 1, 2\n')
    batch.run(tmp_path / "rows.csv", out, concurrency=1)
    assert asked(gemini) == ["a", "Total", "```\nb\n```", "Total these: 1, 2"]


@settings(max_examples=25)
@given(
    st.lists(st.text(' ,;|\t"\r\nab0.é\u2028').filter(str.strip), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
)
def test_values_stay_the_text_they_were(batch, texts, delimiter):
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "rows.csv"), Path(folder, "out")
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows([("id", "prompt"), *enumerate(texts)])
        batch.run(InputFile(path, quotes=True if delimiter in "\t|" else None), out)
        assert answers(out) == {str(n): f"re: {text}" for n, text in enumerate(texts)}


def test_json_numbers_stay_as_they_were_written(batch, model, tmp_path, out):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"id": 1.10, "n": 1e3, "more": {"é": [2.50, true, null, "x"]}}')
    Batch(model, template="{n} {more}").run(path, out)
    assert answers(out) == {"1.10": 're: 1e3 {"é": [2.50, true, null, "x"]}'}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "id,prompt\n1,a\n\n1,b\n", "line 4: The id '1' is an earlier"),
        ("a.csv", 'id,prompt\n1,"a\nb"\n2,c,d\n', "line 4: The row has 3 cells"),
        ("a.csv", 'id,prompt\n1,a\n2,"b\n3,c\n', "line 3: The quotes are unbalanced"),
        ("a.csv", "id,prompt\n1,a\n2, \n", "line 3: There is nothing to ask"),
        ("a.csv", "id,prompt\n1,a\n2\n", "line 3: 'prompt' has no value"),
        ("a.csv", "id,prompt\n1,a\n,b\n", "line 3: The id is empty"),
        ("a.csv", "id,prompt\n1,a\nid,prompt\n", "line 3: The header is repeated"),
        ("a.csv", "prompt,\na,\nb, and c\n", "line 3: The row has 2 cells"),
        ("a.csv", "kind,text\nprompt,a\nreply,b\n", "line 2: Either this or line 1"),
        ("a.csv", "id,question\n1,a\n", "No header with the columns.*id,question"),
        ("a.csv", "prompt,prompt\na,b\n", "names a column twice"),
        ("a.csv", "Prompt,PROMPT\na,b\n", "Both 'Prompt' and 'PROMPT'"),
        ("a.csv", "Prompt\nid,prompt\n1,a\n", "Either this or line 2"),
        ("a.csv", "prompt,attachments\na,b.png\n", "would not be sent"),
        ("a.csv", "prompt,n\na,1\nb,2\nTotal,3\n,\n", "line 4: .*totals"),
        ("a.csv", "id;prompt;n\n1;a;1\n;Summe:;1.200,50 €\n", "line 3: .*totals"),
        ("a.csv", "id,prompt,n\n1,a,1\nGrand Total,,1\n", "line 3: .*totals"),
        ("a.csv", "Here it is:\n```csv\nprompt\na\n```\nEnjoy!", "line 5: '```' is Markdown"),
        ("a.csv", "| id | prompt |\n|---|:--|\n| 1 | a |\n", "line 2: .* is Markdown"),
        ("a.jsonl", '```json\n{"prompt": "a"}\n```', "line 1: .*```json"),
        ("a.csv", "id,prompt\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.xlsx", "PK", "not a readable .xlsx"),
        ("a.xls", "", "Save it as .xlsx"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": "b"\n', "line 2: Expecting"),
        ("a.jsonl", '{"prompt": "a", "prompt": "b"}', "same key twice"),
        ("a.json", '[{"prompt": "a"},\n"b"]', "line 2: The row is not an object"),
        ("a.json", '\n[{"prompt": "a"}\n{"prompt": "b"}]', "line 3: .*not valid JSON"),
        ("a.json", '[{"prompt": "a"}]\n[{"prompt": "b"}]', "line 2: .*text after the array"),
        ("a.json", '[{"prompt": "a"},', "not valid JSON"),
        ("a.json", '{\n"rows": []\n}', "line 1: The object spans several lines"),
        ("a.json", "[]", "no rows"),
        ("a.jsonl", '{"prompt": "a"}\n{"id": 1, "prompt": "b"}', "line 2: Either every row"),
        ("a.jsonl", '{"id": 1, "prompt": "a"}\n{"id": "1", "prompt": "b"}', "earlier row"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": "\\ud800"}', "line 2: .*surrogate"),
        ("a.jsonl", '{"prompt": ' + "[" * 10**5 + "]" * 10**5 + "}", "line 1: .*(deep|depth)"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_named_before_anything_is_sent(batch, gemini, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(RequestError, match=message):
        batch.run(tmp_path / name, tmp_path / "out", limit=1)
    assert not gemini.requests


@pytest.mark.parametrize(
    "last", ["text", {"prompt": float("nan")}, {"prompt": b"a"}, {"question": "a"}]
)
def test_a_one_shot_iterable_is_checked_to_its_end_first(batch, gemini, out, last):
    good = [{"prompt": f"q{n}"} for n in range(50)]
    with pytest.raises(RequestError, match="Row 51"):
        batch.run(iter([*good, last]), out)
    assert not gemini.requests
    assert batch.run(iter(good), out).completed == 50


def test_a_template_only_fills_in_columns(batch, model, gemini, out):
    row = {"Product Name": "{n}", "n": 1, "n.real": "a column", "n[0]!r:>9": "another"}
    Batch(model, template="{{{product_name}}} {n} {n.real} {n[0]!r:>9}").run([row], out)
    assert asked(gemini) == ["{{n}} 1 a column another"]
    with pytest.raises(RequestError, match="no 'n.__class__'"):
        Batch(model, template="{n.__class__}").plan([row], out / "other")


@pytest.mark.parametrize("template", ["{a} }", "{a} {}", '{a} as {"b": 1}'])
def test_a_faulty_template_is_refused(model, template):
    with pytest.raises(RequestError, match="The template has"):
        Batch(model, template=template)


def test_a_template_without_a_column_is_refused(model, out):
    with pytest.raises(RequestError, match="every row would ask the same"):
        Batch(model, template="no column").run(numbered(2), out)


INCHES = 'id\tprompt\n1\tfine\n2\t"Best TV\n3\tgood\n4\tit is 15"\n5\tlast\n'


@pytest.mark.parametrize("text", [INCHES, INCHES.replace("\t", "|"), 'prompt\na\n"b\nc\nd 15"\n'])
def test_quotes_that_may_or_may_not_join_rows_are_never_guessed(batch, tmp_path, out, text):
    (path := tmp_path / "rows.tsv").write_text(text)
    with pytest.raises(RequestError, match="line 3: .* line 5.*quotes=False"):
        batch.run(path, out, skip_bad_rows=True)
    rows = text.count("\n") - 1
    assert batch.plan(InputFile(path, quotes=True), out).total == rows - 2
    assert batch.run(InputFile(path, quotes=False), out).completed == rows
    assert answers(out)["2"].startswith('re: "') and answers(out)["4"].endswith('15"')


def test_a_quoted_cell_of_several_lines_in_a_tsv_is_one_cell(batch, tmp_path, out):
    (tmp_path / "rows.tsv").write_text('id\tprompt\tnote\n1\t"one\ntwo"\tx\n')
    batch.run(tmp_path / "rows.tsv", out)
    assert answers(out) == {"1": "re: one\ntwo"}


def test_a_long_cell_leaves_the_limit_of_the_csv_module_alone(batch, tmp_path, out):
    (tmp_path / "rows.csv").write_text("prompt\n" + "x" * 200_000)
    assert len(batch.plan(tmp_path / "rows.csv", out).first.text) == 200_000
    assert csv.field_size_limit() == 131_072


@pytest.fixture
def album(model, gemini, tmp_path):
    gemini.default = echo
    (tmp_path / "a.png").write_bytes(b"first")
    (tmp_path / "b.png").write_bytes(b"second")
    return Batch(model, attach=["photo"])


def test_attachments_are_files_beside_the_input_urls_or_media(album, gemini, tmp_path, out):
    photos = ["a.png", ["b.png", "https://example.com/c.jpg"], "a.png\nb.png", None]
    path = write_rows(tmp_path / "rows.jsonl", [{"prompt": "q", "photo": x} for x in photos])
    album.run(path, out, concurrency=1)
    album.run([{"prompt": "q", "photo": Media.from_bytes(b"raw", "image/png")}], out / "other")
    sent = [
        [x.get("uri") or base64.b64decode(x["data"]) for x in each.json["input"][0]["content"][1:]]
        for each in gemini.requests
    ]
    assert sent == [
        *([b"first"], [b"second", "https://example.com/c.jpg"], [b"first", b"second"], []),
        [b"raw"],
    ]
    (tmp_path / "b.png").write_bytes(b"edited")
    with pytest.raises(ConflictError, match="line 2.*another prompt"):
        album.run(path, out)


def test_an_attachment_may_be_a_data_url_or_have_options(album, gemini, out):
    photos = ["data:image/png;base64,cG5n", Media.from_bytes(b"png", "image/png", resolution="low")]
    album.run([{"prompt": "q", "photo": photo} for photo in photos], out, concurrency=1)
    image = {"type": "image", "mime_type": "image/png", "data": "cG5n"}
    sent = [each.json["input"][0]["content"][1] for each in gemini.requests]
    assert sent == [image, image | {"resolution": "low"}]


def test_an_attachment_must_exist_inside_its_folder(album, model, gemini, tmp_path, out):
    (inner := tmp_path / "inner").mkdir()
    (inner / "link.png").symlink_to(tmp_path / "a.png")
    cases = {"no.png": "Cannot read", "../a.png": "outside", "link.png": "outside"}
    for photo, message in (cases | {str(tmp_path / "a.png"): "outside"}).items():
        path = write_rows(inner / "rows.jsonl", [{"prompt": "q", "photo": photo}])
        with pytest.raises(RequestError, match=f"line 1: .*{message}"):
            album.run(path, out)
    assert not gemini.requests
    assert Batch(model, attach=["photo"], attach_from=tmp_path).run(path, out).completed == 1


def test_an_attachment_that_changes_during_the_run_is_not_sent(album, gemini, tmp_path, out):
    gemini.script(lambda request: (tmp_path / "b.png").write_bytes(b"edited") and "ok")
    rows = [{"prompt": "q", "photo": tmp_path / name} for name in ("a.png", "b.png")]
    assert album.run(rows, out, concurrency=1).failed == 1
    assert "changed" in lines(out / "failures.jsonl")[0]["reason"]
    assert len(gemini.requests) == 1


def test_what_the_model_cannot_take_is_found_before_the_first_row(client, gemini, out):
    blind = client.model("gemini-3.6-flash", profile={"vision": False})
    rows = [{"prompt": "q", "photo": x} for x in (None, Media.from_bytes(b"a", "image/png"))]
    with pytest.raises(CapabilityError, match="Row 2"):
        Batch(blind, attach=["photo"]).run(rows, out)
    assert not gemini.requests


def test_a_plan_sends_and_writes_nothing(batch, gemini, out):
    plan = batch.plan(numbered(5), out, limit=2)
    assert (plan.total, plan.finished, plan.to_send, plan.first.text) == (5, 0, 2, "q0")
    assert not gemini.requests and not out.exists()
    batch.run(numbered(5), out, limit=2)
    plan = batch.plan(numbered(5), out)
    assert (plan.finished, plan.to_send, plan.first.id) == (2, 3, "r2")
