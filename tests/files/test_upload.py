"""`upload`, and getting, listing and deleting, against the emulator's Files API."""

import hashlib
import io
import logging
import math
import os
import random
import threading
import traceback
import tracemalloc
from datetime import timedelta

import pytest

from google_interactions import (
    APIError,
    CapabilityError,
    Client,
    DeadlineError,
    Media,
    MissingFileError,
    ProtocolError,
    RequestError,
    TransportError,
)
from google_interactions_files import delete_file, get_file, list_files, upload
from google_interactions_testing import Emulator, Fail, Raw

PIECE = 8 << 20
SMALL = b"%PDF-1.7 small"
LARGE = random.Random(1).randbytes(2 * PIECE + 1234)


@pytest.fixture
def small(tmp_path):
    (path := tmp_path / "report.pdf").write_bytes(SMALL)
    return path


@pytest.fixture
def large(tmp_path):
    (path := tmp_path / "talk.mp4").write_bytes(LARGE)
    return path


@pytest.fixture
def patient(client):
    return client.with_options(max_retries=2)


def pieces(gemini):
    sent = [each for each in gemini.requests if "x-goog-upload-offset" in each.headers]
    return [int(each.headers["x-goog-upload-offset"]) for each in sent]


def hashes(gemini):
    return [file.sha256 for file in gemini.files]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def start_with(gemini, url):
    headers = {"X-Goog-Upload-URL": url, "X-Goog-Upload-Status": "active"}
    gemini.route("POST", "/files", lambda r: None if r.query else Raw(b"", headers=headers))


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
def test_an_upload_can_be_used_until_it_expires(gemini, client, small, dialect):
    model, media = client.model("gemini-3.6-flash", dialect=dialect), upload(client, small)
    assert (media.kind, media.mime_type, media.data) == ("document", "application/pdf", None)
    gemini.script("Short.").files.advance(hours=47)
    assert model.generate([media, "Sum up."]).text == "Short."
    gemini.files.advance(hours=1)
    with pytest.raises(MissingFileError):
        model.generate([media, "Sum up."])


def test_a_large_file_goes_in_pieces_with_progress(gemini, client, large):
    seen = []
    media = upload(client, large, progress=lambda *counts: seen.append(counts), fps=2)
    assert (media.kind, media.fps) == ("video", 2)
    assert hashes(gemini) == [sha256(LARGE)]
    assert seen == [(sent, len(LARGE)) for sent in (0, PIECE, 2 * PIECE, len(LARGE))]


def test_the_file_is_never_whole_in_memory(gemini, client, tmp_path):
    with open(path := tmp_path / "long.mp4", "wb") as file:
        file.truncate(9 * PIECE - 1)  # `Media.from_path` would still read one of this size.
    tracemalloc.start()
    try:
        upload(client, path, progress=lambda *_: gemini.requests.clear())
        assert tracemalloc.get_traced_memory()[1] < 5 * PIECE  # The emulator's share is counted.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("cuts", "offsets"),
    [
        ([PIECE + 100], [0, PIECE, PIECE + 100, 2 * PIECE + 100]),
        ([len(LARGE)], [0, PIECE, 2 * PIECE]),
        ([10, 20, 30, 40], [0, 10, 20, 30, 40, PIECE + 40, 2 * PIECE + 40]),
    ],
    ids=["midway", "only the last response", "more often than max_retries, with progress"],
)
def test_a_cut_upload_goes_on_from_what_arrived(gemini, patient, large, cuts, offsets):
    for cut in cuts:
        gemini.files.interrupt(after=cut)
    upload(patient, large)
    assert (pieces(gemini), hashes(gemini)) == (offsets, [sha256(LARGE)])


def test_failures_without_progress_end_the_upload(gemini, patient, small):
    for _ in range(9):
        gemini.files.interrupt(after=0)
    with pytest.raises(TransportError):
        upload(patient, small)
    assert pieces(gemini) == [0, 0, 0]


def test_a_servers_error_on_a_piece_is_survived(gemini, patient, small):
    faults = [Fail(503)]
    gemini.route("POST", "/files", lambda r: faults.pop() if r.query and faults else None)
    upload(patient, small)
    assert (pieces(gemini), hashes(gemini)) == ([0, 0], [sha256(SMALL)])


def test_it_waits_until_the_file_is_active(gemini, client, small):
    gemini.files.processing_polls = 2
    upload(client, small)
    assert [each.method for each in gemini.requests].count("GET") == 3


def test_a_file_that_cannot_be_processed_is_reported_and_deleted(gemini, client, small):
    gemini.files.processing_polls, gemini.files.processing_error = 1, "Unknown codec."
    with pytest.raises(APIError, match="could not process files/.*Unknown codec"):
        upload(client, small)
    assert not gemini.files


def test_endless_processing_ends_at_the_timeout_and_names_the_file(gemini, client, model, small):
    gemini.files.processing_polls = math.inf
    with pytest.raises(DeadlineError, match="still processing files/"):
        upload(client, small, timeout=3)
    (file,) = list_files(client)
    with pytest.raises(APIError, match="not in an ACTIVE state"):
        model.generate(file.media)


def test_a_damaged_upload_is_reported_and_deleted(gemini, client, small):
    def damage(request):
        next(iter(gemini.files)).sha256 = sha256(b"other")

    gemini.route("GET", r"/files/\w+", damage).files.processing_polls = 1
    with pytest.raises(ProtocolError, match="does not match the file"):
        upload(client, small)
    assert not gemini.files


def test_a_file_that_changes_midway_is_refused(gemini, client, large):
    def append(sent, total):
        if sent == PIECE:
            with large.open("ab") as file:
                file.write(b"more")

    with pytest.raises(RequestError, match="changed while"):
        upload(client, large, progress=append)
    assert not gemini.files


def test_neither_key_nor_bytes_go_to_another_origin(gemini, client, small):
    with Emulator() as other:
        start_with(gemini, f"{other.url}/upload/v1beta/files?upload_id=elsewhere")
        with pytest.raises(APIError, match="no such upload"):
            upload(client, small)
        assert not other.requests
    assert gemini.requests[-1].query == {"upload_id": "elsewhere"}


def test_a_gateways_prefix_is_kept(gemini, small):
    upload(Client(base_url=f"{gemini.url}/google/v1beta"), small)
    paths = {each.path.partition("?")[0] for each in gemini.requests}
    assert (paths, len(gemini.files)) == ({"/google/upload/v1beta/files"}, 1)


def test_the_upload_address_is_in_no_error_or_log(gemini, client, small, caplog):
    caplog.set_level(logging.DEBUG)
    gemini.route("POST", "/files", lambda r: Fail(400, f"Bad {r.path}") if r.query else None)
    with pytest.raises(APIError, match="Bad /upload") as caught:
        upload(client, small)
    secret = gemini.requests[-1].query["upload_id"]
    assert "upload_id=" in caplog.text
    assert secret not in caplog.text + "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("url", ["", "nonsense", "http://[/x", "/a b?upload_id=x"])
def test_a_bad_upload_address_is_a_protocol_error(gemini, client, small, url):
    start_with(gemini, url)
    with pytest.raises(ProtocolError, match="X-Goog-Upload-URL"):
        upload(client, small)


def test_open_files_and_media_can_be_uploaded(gemini, client, small):
    from django.core.files.uploadedfile import SimpleUploadedFile
    from werkzeug.datastructures import FileStorage

    memory = io.BytesIO(SMALL)
    memory.seek(3)
    reading, writing = os.pipe()
    threading.Thread(target=lambda: (os.write(writing, SMALL), os.close(writing))).start()
    with open(reading, "rb") as pipe:
        flask = FileStorage(io.BytesIO(SMALL), "b.pdf", "field")
        given = [memory, pipe, SimpleUploadedFile("a.pdf", SMALL), flask, Media.from_path(small)]
        assert {upload(client, each).mime_type for each in given} == {"application/pdf"}
    assert hashes(gemini) == [sha256(SMALL)] * 5
    assert [file.display_name for file in gemini.files] == [None, None, "a.pdf", "b.pdf", None]
    assert memory.tell() == 3


def test_a_text_file_stays_a_document(gemini, client, model, tmp_path):
    (path := tmp_path / "notes.md").write_text("# Notes")
    gemini.script("Fine.")
    model.generate(upload(client, path))
    assert gemini.requests[-1].json["input"][0]["content"][0]["type"] == "document"


def test_bad_input_sends_nothing(gemini, client, small, tmp_path):
    (tmp_path / "empty.pdf").touch()
    with open(tmp_path / "huge.mp4", "wb") as file:
        file.truncate(2_000_000_001)
    for given, options, message in [
        (tmp_path / "absent.pdf", {}, "Cannot read 'absent.pdf'"),
        (tmp_path, {}, "Cannot read"),
        (tmp_path / "empty.pdf", {}, "is empty"),
        (tmp_path / "huge.mp4", {}, "limit of 2 GB"),
        (SMALL, {}, "Media.from_bytes"),
        (io.StringIO("text"), {}, "binary mode"),
        (Media.from_uri("https://example.com/a.pdf"), {}, "only a URI"),
        (small, {"fps": 1}, "fps is for video"),
        (small, {"mime_type": "pdf"}, "mime_type must be"),
        (small, {"mime_type": "a/b\r\nX: y"}, "one line"),
        (small, {"timeout": -1}, "timeout must be"),
    ]:
        with pytest.raises(RequestError, match=message):
            upload(client, given, **options)
    assert not gemini.requests


def test_get_list_and_delete(gemini, client, small):
    media = upload(client, small)
    file = get_file(client, media)
    assert (file.display_name, file.size, file.state) == ("report.pdf", len(SMALL), "ACTIVE")
    assert (file.sha256, file.media) == (sha256(SMALL), media)
    assert file.expires - file.created == timedelta(hours=48)
    assert get_file(client, file.name) == get_file(client, file.name[len("files/") :]) == file
    assert list(list_files(client)) == [file]
    assert not list(list_files(client.with_options(api_key="another")))
    delete_file(client, file)
    delete_file(client, media.uri, missing_ok=True)
    for action in (get_file, delete_file):
        with pytest.raises(MissingFileError):
            action(client, file)


def test_a_long_list_is_whole_even_while_it_is_deleted(gemini, client, small):
    for _ in range(105):
        upload(client, small)
    for file in list_files(client):
        delete_file(client, file)
    assert not gemini.files


@pytest.mark.parametrize("name", ["../models", "files/a/b", "files/a?x=1", "", 7, "gs://b/files/a"])
def test_only_a_files_name_is_taken(gemini, client, name):
    with pytest.raises(RequestError, match="is not an uploaded file"):
        delete_file(client, name)
    assert not gemini.requests


def test_vertex_has_no_files_api(gemini, small):
    vertex = Client(base_url=f"{gemini.url}/v1beta1/projects/p/locations/global")
    for action, arguments in [(upload, [small]), (get_file, ["a"]), (list_files, [])]:
        with pytest.raises(CapabilityError, match="no Files API.*gs://"):
            action(vertex, *arguments)
    assert not gemini.requests


def test_recorded_file_records_are_read(gemini, client, recordings):
    page = (recordings / "captures-more/chatlas-files-list/response.json").read_bytes()
    gemini.route("GET", "/files", lambda request: Raw(page))
    first, second = list_files(client)
    assert (first.size, first.sha256[:8], first.expires.day) == (14560, "1a89fa80", 30)
    assert second.display_name == "test3.pdf"


def test_the_official_sdk_can_use_the_emulator(gemini, large):
    from google import genai

    sdk = genai.Client(api_key="key", http_options={"base_url": gemini.url})
    gemini.script("Seen.").files.processing_polls = 1
    file = sdk.files.upload(file=large, config={"name": "talk", "display_name": "A talk"})
    assert (file.name, file.size_bytes, hashes(gemini)) == (
        "files/talk",
        len(LARGE),
        [sha256(LARGE)],
    )
    states = [file.state, *(sdk.files.get(name=file.name).state for _ in range(2))]
    assert states == ["PROCESSING", "PROCESSING", "ACTIVE"]
    assert sdk.models.generate_content(model="m", contents=[file, "What?"]).text == "Seen."
    assert [each.display_name for each in sdk.files.list()] == ["A talk"]
    sdk.files.delete(name=file.name)
    with pytest.raises(genai.errors.ClientError, match="may not exist"):
        sdk.models.generate_content(model="m", contents=[file, "What?"])
