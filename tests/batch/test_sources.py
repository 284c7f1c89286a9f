"""Data frames, folders, and rows that hold messages."""

import base64
import json

import pandas
import pytest

from batches import answers, asked, echo, lines, write_rows
from google_interactions import ChatInput, ConflictError, Media, Message, RequestError
from google_interactions_batch import Batch, Prompt

PHOTO = Media.from_bytes(b"png", "image/png")
TALK = [Message("user", "Hi"), Message("assistant", "Hello"), Message("user", "Bye")]
TALK_DICTS = [{"role": message.role, "content": message.text} for message in TALK]
TALK_SENT = [("user_input", ["Hi"]), ("model_output", ["Hello"]), ("user_input", ["Bye"])]


def sent(request):
    return [
        (step["type"], [x.get("text") or base64.b64decode(x["data"]) for x in step["content"]])
        for step in request.json["input"]
    ]


def test_a_data_frame_keeps_each_columns_type_and_its_named_index(model, gemini, out):
    gemini.default = echo
    frame = pandas.DataFrame({"sku": ["007", "b"], "n": [1, 2], "x": [0.5, 2.5], 3: [True, False]})
    Batch(model, template="{n} {x} {3}", id_column="SKU").run(frame.set_index("sku"), out)
    assert answers(out) == {"007": "re: 1 0.5 true", "b": "re: 2 2.5 false"}
    with pytest.raises(RequestError, match="no column 'prompt'. It has .*'sku'"):
        Batch(model).run(frame, out / "other")


@pytest.mark.parametrize("missing", [None, float("nan"), pandas.NaT, pandas.NA])
def test_a_missing_value_is_never_sent_as_its_name(batch, model, gemini, out, missing):
    rows = [{"prompt": "a"}, {"prompt": missing}]
    for source in (rows, pandas.DataFrame(rows, dtype=object)):
        with pytest.raises(RequestError, match="Row 2: 'prompt' has no value"):
            batch.run(source, out)
    assert not gemini.requests
    plan = Batch(model, attach=["file"]).plan([{"prompt": "a", "file": missing}], out)
    assert plan.first.attachments == ()


@pytest.mark.parametrize("value", [PHOTO, TALK[0], ChatInput(TALK), [1, {"a": PHOTO}], object()])
def test_an_object_is_never_put_into_a_template_as_its_repr(model, out, value):
    with pytest.raises(RequestError, match="Row 1: 'x' .*not text"):
        Batch(model, template="Rate {x}").run([{"x": value}], out)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"prompt": PHOTO}, [("user_input", [b"png"])]),
        ({"prompt": [PHOTO, "Who?"]}, [("user_input", [b"png", "Who?"])]),
        ({"prompt": TALK[0]}, TALK_SENT[:1]),
        ({"prompt": TALK}, TALK_SENT),
        ({"prompt": ChatInput(TALK)}, TALK_SENT),
        ({"messages": TALK_DICTS}, TALK_SENT),
        ({"Messages": json.dumps(TALK_DICTS), "prompt": ""}, TALK_SENT),
        ({"messages": TALK_DICTS[:2], "prompt": "Bye"}, TALK_SENT),
        ({"messages": 12, "prompt": "Hi"}, TALK_SENT[:1]),
        (
            {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]},
            TALK_SENT[:1],
        ),
    ],
)
def test_messages_and_media_are_sent_as_such(batch, gemini, out, row, expected):
    gemini.default = "Yes."
    prompt = batch.plan([row], out).first
    assert Prompt.from_json(json.loads(json.dumps(prompt.to_json()))).digest == prompt.digest
    assert batch.run([row], out).ok
    assert sent(gemini.requests[0]) == expected


def test_a_table_of_conversations_with_a_system_message_and_a_file(model, gemini, tmp_path, out):
    gemini.default = "Yes."
    (tmp_path / "a.png").write_bytes(b"png")
    talk = [{"role": "system", "content": "Be brief."}, *TALK_DICTS]
    path = tmp_path / "rows.csv"
    pandas.DataFrame([{"messages": json.dumps(talk), "photo": "a.png"}]).to_csv(path, index=False)
    batch = Batch(model, attach=["photo"])
    assert batch.run(path, out).ok
    assert sent(gemini.requests[0]) == [*TALK_SENT[:2], ("user_input", ["Bye", b"png"])]
    assert gemini.requests[0].json["system_instruction"] == "Be brief."
    path.write_text(path.read_text().replace("Hello", "Howdy"))
    with pytest.raises(ConflictError, match="another prompt"):
        batch.run(path, out)


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ("Hello", "is not JSON"),
        ([], "nothing to ask"),
        (["Hello"], "must be a list like"),
        ([{"role": "tool", "content": "a"}], "has the role 'tool'"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "must be text"),
        ([{"role": "assistant", "content": "a", "tool_calls": [{}]}], "tool call"),
        (TALK_DICTS[:2], "may not end with an assistant"),
    ],
)
def test_bad_messages_are_named_with_their_line(batch, tmp_path, out, messages, problem):
    path = write_rows(tmp_path / "rows.jsonl", [{"messages": x} for x in (TALK_DICTS, messages)])
    with pytest.raises(RequestError, match=f"line 2: .*{problem}"):
        batch.run(path, out)


def test_each_file_of_a_folder_is_a_row(model, gemini, tmp_path):
    gemini.default = echo
    (folder := tmp_path / "scans" / "may").mkdir(parents=True)
    for name in ("../b.png", "a.txt", ".DS_Store", "Thumbs.db"):
        (folder / name).write_text("content")
    out, export = folder.parent / "out", folder.parent / "all.jsonl"
    for _ in range(2):  # The second run finds the first one's output in the folder.
        summary = Batch(model, template="Read it.").run(folder.parent, out, export=export)
        assert summary.ok and asked(gemini) == ["Read it."] * 2
    assert [row["file"] for row in lines(export)] == ["b.png", "may/a.txt"]
    assert {sent(request)[0][1][1] for request in gemini.requests} == {b"content", "content"}
    (folder.parent / "b.png").unlink()
    assert (
        Batch(model, template="Read {file}").plan(folder, tmp_path / "x").first.text == "Read a.txt"
    )


def test_a_link_out_of_the_folder_is_not_followed(batch, gemini, tmp_path, out):
    (folder := tmp_path / "scans").mkdir()
    (tmp_path / "private.txt").write_text("private")
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    with pytest.raises(RequestError, match="link.txt.* is outside"):
        batch.run(folder, out)
    assert not gemini.requests
