"""Files as people have them: in any spelling, from any source, with any ending."""

import base64
import io
import json
import mimetypes
import pickle
from dataclasses import make_dataclass

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from werkzeug.datastructures import FileStorage

from google_interactions import APIError, Media, RequestError, ToolCall, ToolResult
from google_interactions import Message as Said
from google_interactions_testing import Fail

PNG = b"\x89PNG\r\n\x1a\n\0\0\xfb\xff"
PNG_64 = base64.b64encode(PNG).decode()


def block(model, media):
    return json.loads(model.prepare(media).body)["input"][0]["content"][0]


def sparse(path, size):
    with open(path, "wb") as file:
        file.write(b"start")
        file.truncate(size)
    return path


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("image/jpg", "image/jpeg"),
        (" IMAGE/PNG; name=a.png", "image/png"),
        ("audio/x-wav", "audio/wav"),
        ("audio/mp4", "audio/m4a"),
        ("audio/webm;codecs=opus", "audio/webm"),
        ("application/ogg", "audio/ogg"),
        ("audio/x-opus+ogg", "audio/ogg"),
        ("audio/x-vorbis+ogg", "audio/ogg"),
        ("audio/x-wave", "audio/wav"),
        ("video/quicktime", "video/mov"),
        ("image/brand-new", "image/brand-new"),
    ],
)
def test_a_type_goes_in_the_services_spelling(model, given, sent):
    for media in (Media.from_bytes(PNG, given), Media.from_uri("https://example.com/a", given)):
        found = block(model, media)
        assert (found["type"], found["mime_type"]) == (sent.partition("/")[0], sent)


@pytest.mark.parametrize(
    "name", ["a.java", "a.tsx", "a.tex", "a.php", "a.svg", "a.dot", "Makefile", ".gitignore"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_text_file_of_any_ending_goes_as_text(model, tmp_path, monkeypatch, name, encoding):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_: ("application/msword", None))
    (tmp_path / name).write_bytes("blåbær\r\n".encode(encoding))
    assert block(model, Media.from_path(tmp_path / name)) == {"type": "text", "text": "blåbær\r\n"}


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-be"])
def test_a_big_endian_mark_is_read(encoding):
    assert Media.from_file(io.BytesIO("\ufeffblå".encode(encoding))).as_text() == "blå"


@pytest.mark.parametrize(
    "mime_type",
    [
        *("application/x-sh", "application/octet-stream", "application/node"),
        *("application/vnd.dart", "application/vnd.ms-excel", "video/mp2t"),
    ],
)
def test_under_a_vague_type_the_content_decides_what_is_text(model, mime_type):
    assert block(model, Media.from_bytes(b"echo hi", mime_type))["text"] == "echo hi"
    assert block(model, Media.from_uri(f"data:{mime_type},echo%20hi"))["text"] == "echo hi"
    assert block(model, Media.from_bytes(b"G@\0\x10", mime_type))["mime_type"] == mime_type


@pytest.mark.parametrize("data", [b"G@\0\x10" * 50, "let a".encode("utf-16-le")])
def test_nul_bytes_are_not_sent_as_text_unless_the_encoding_is_named(model, tmp_path, data):
    (path := tmp_path / "clip.ts").write_bytes(data)
    with pytest.raises(RequestError, match=r"NUL bytes.*mime_type="):
        model.prepare(Media.from_path(path))
    named = Media.from_path(path, "text/plain; charset=utf-16-le")
    assert block(model, named)["text"] == data.decode("utf-16-le")


def test_without_an_ending_the_content_gives_the_type(tmp_path):
    for data, mime_type in ((PNG, "image/png"), (b"%PDF-1.4 all ASCII", "application/pdf")):
        (tmp_path / "download").write_bytes(data)
        assert Media.from_path(tmp_path / "download").mime_type == mime_type
        assert Media.from_file(io.BytesIO(data)).mime_type == mime_type


@pytest.mark.parametrize(
    "url",
    [
        f"data:image/png;base64,{PNG_64}",
        f" DATA:image/x-png;name=a.png;BASE64,{PNG_64[:4]}\n{PNG_64[4:]}\n",
        f"data:;base64,{base64.urlsafe_b64encode(PNG).decode()}",
        "data:image/png," + "".join(f"%{byte:02x}" for byte in PNG),
    ],
)
def test_a_data_url_goes_inline(url):
    assert Media.from_uri(url) == Media.from_bytes(PNG, "image/png")


def test_a_data_url_of_text():
    assert Media.from_uri("data:text/plain;charset=latin-1,bl%E5%20b").as_text() == "blå b"


@pytest.mark.parametrize(
    "attempt",
    [
        lambda text: Media.from_uri(text),
        lambda text: Media.from_uri(text.encode()),
        lambda text: Media.from_uri(f"data:image/png;base64,!{text}"),
        lambda text: Media.from_uri(f"data:{text}"),
        lambda text: Media.from_uri(f"https://example.com/{text}"),
        lambda text: Media.from_path(text),
        lambda text: Media.from_path(f"\0{text}"),
        lambda text: Media.from_path(text.encode()),
        lambda text: Media.from_path(f"data:image/png;base64,{text}"),
        lambda text: Media.from_bytes(PNG, text),
        lambda text: Media.from_bytes(PNG, "image/png", resolution=text),
        lambda text: Media.from_file(text),
        lambda text: Media("document", f"text/plain; charset={text}", b"a").as_text(),
        lambda text: Media(text, "image/png", PNG, fps=1),
        lambda text: Said(text, "user"),
        lambda text: Said([text], "user"),
    ],
)
def test_no_error_quotes_a_whole_payload(attempt):
    with pytest.raises(RequestError) as caught:
        attempt("QUJD/" * 100_000)
    assert len(str(caught.value)) < 400 and caught.value.__cause__ is None


@pytest.mark.parametrize("option", ["tools", "tool_choice"])
def test_nor_does_an_error_about_a_tool(model, option):
    with pytest.raises(RequestError) as caught:
        model.prepare("Hi", **{option: ["QUJD/" * 100_000]})
    assert len(str(caught.value)) < 500


def test_nor_does_an_error_about_an_annotation(model):
    with pytest.raises(RequestError) as caught:
        model.prepare("Hi", output=make_dataclass("Out", [("it", "QUJD" * 1000)]))
    assert len(str(caught.value)) < 500


def test_a_payload_that_the_service_quotes_is_left_out(gemini, model):
    gemini.script(Fail(400, f'Base64 decoding failed for "{"QUJD" * 1000}"'))
    with pytest.raises(APIError) as caught:
        model.generate("Hi")
    assert caught.value.message == 'Base64 decoding failed for "[4,000 characters]"'


def django_upload(name, data, content_type):
    return SimpleUploadedFile(name, data, content_type)


def flask_upload(name, data, content_type):
    return FileStorage(io.BytesIO(data), name, "field.pdf", content_type)


@pytest.mark.parametrize("upload", [django_upload, flask_upload])
@pytest.mark.parametrize(
    ("name", "data", "declared", "mime_type"),
    [
        ("a.png", PNG, "application/octet-stream", "image/png"),
        ("blob", PNG, "image/jpg", "image/jpeg"),
        ("note.webm", PNG, "audio/webm;codecs=opus", "audio/webm"),
        ("a.csv", b"a,b", "application/vnd.ms-excel", "text/csv"),
        ("a.ts", b"let a", "video/mp2t", "text/plain"),
        ("a.zip", b"PK\0", "application/zip", "application/zip"),
    ],
)
def test_an_upload_is_read_whole_and_left_as_it_was(upload, name, data, declared, mime_type):
    file = upload(name, data, declared)
    file.read(2)
    assert Media.from_file(file) == Media.from_bytes(data, mime_type)
    assert file.read() == data[2:]


def test_open_files(tmp_path):
    (tmp_path / "a.wav").write_bytes(PNG)
    with open(tmp_path / "a.wav", "rb") as file:
        assert Media.from_file(file) == Media.from_bytes(PNG, "audio/wav")
    with pytest.raises(RequestError, match="closed"):
        Media.from_file(file)
    assert Media.from_file(io.StringIO("blå")).as_text() == "blå"
    with pytest.raises(RequestError, match="empty"):
        Media.from_file(flask_upload("", b"", "application/octet-stream"))


def test_an_inline_pdf_over_50_mb_is_refused(client, tmp_path):
    pdf = Media.from_path(sparse(tmp_path / "a.pdf", 50_000_001))
    as_result = [Said("assistant", ToolCall("c", "f", {})), Said("tool", ToolResult("c", pdf))]
    for dialect in ("google_interactions", "google_genai"):
        for given in (pdf, as_result):
            with pytest.raises(RequestError, match=r"50 MB.*Uploads.*gs://"):
                client.model("m", dialect=dialect).prepare(given)


def test_a_file_too_large_to_go_inline_stays_on_disk(model, tmp_path):
    path = sparse(tmp_path / "a.mp4", 500_000_000)
    video = pickle.loads(pickle.dumps(Media.from_path(path, fps=2)))
    assert (video.kind, video.size, video.fps) == ("video", 500_000_000, 2)
    with video.open() as file:
        assert file.read(5) == b"start"
    with pytest.raises(RequestError, match=r"100 MB.*Uploads"):
        model.prepare(["Describe it", video])
    assert len(pickle.dumps(video)) < 1000
    path.write_bytes(b"other")
    with pytest.raises(RequestError, match="changed"):
        video.open()


def test_video_and_resolution_options(client):
    options = {"start_offset": 0, "end_offset": 10.5, "fps": 2, "resolution": "low"}
    video = Media.from_uri("https://youtu.be/abc", **options)
    assert block(client.model("m"), video) == {
        "type": "video",
        "uri": video.uri,
        "resolution": "low",
        "processing": {"type": "static", "start_offset": "0s", "end_offset": "10.5s", "fps": 2},
    }
    body = json.loads(client.model("m", dialect="google_genai").prepare(video).body)
    assert body["contents"][0]["parts"][0] == {
        "fileData": {"fileUri": video.uri},
        "mediaResolution": {"level": "MEDIA_RESOLUTION_LOW"},
        "videoMetadata": {"startOffset": "0s", "endOffset": "10.5s", "fps": 2},
    }


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
@pytest.mark.parametrize("size", [3, 30_000])
def test_a_chats_messages_keep_the_options(gemini, client, dialect, size):
    options = {"start_offset": 1, "end_offset": 2.5, "fps": 2, "resolution": "ultra_high"}
    gemini.script("A wave.")
    chat = client.model("m", dialect=dialect).chat()
    chat.send(Media.from_bytes(bytes(size), "video/mp4", **options))
    assert chat.messages[0].parts[0].options == options


def test_raw_audio_names_its_format_in_each_dialects_way(client):
    sound = Media.from_bytes(b"\0\1", "audio/L16;codec=pcm;rate=16000", channels=2)
    sent = block(client.model("m"), sound)
    assert (sent["mime_type"], sent["sample_rate"], sent["channels"]) == ("audio/l16", 16000, 2)
    wire = client.model("m", dialect="google_genai").prepare(sound)
    assert b'"audio/l16;rate=16000;channels=2"' in wire.body


@pytest.mark.parametrize(
    ("mime_type", "options", "cause"),
    [
        ("image/png", {"fps": 1}, "fps is for video"),
        ("image/png", {"resolution": "HIGH"}, "'high'"),
        ("video/mp4", {"start_offset": "10s"}, "seconds"),
        ("video/mp4", {"start_offset": 5, "end_offset": 5}, "after start_offset"),
        ("video/mp4", {"fps": float("nan")}, "positive"),
    ],
)
def test_a_bad_option_is_explained(mime_type, options, cause):
    with pytest.raises(RequestError, match=cause):
        Media.from_bytes(PNG, mime_type, **options)
