"""`Uploads`: references go out, and histories keep the bytes."""

import asyncio
import base64
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from google_interactions import (
    AuditError,
    CapabilityError,
    Client,
    Function,
    Link,
    Media,
    MissingFileError,
    Reply,
    RequestError,
    ToolResult,
    dumps,
    hookimpl,
    loads,
)
from google_interactions_files import Uploads, upload
from google_interactions_testing import Call, Fail, Say

MODEL = "gemini-3.6-flash"
OVER = 20_000


def pdf(seed=0, size=60_000):
    return Media.from_bytes(random.Random(seed).randbytes(size), "application/pdf")


PDF = pdf()


@pytest.fixture(params=["google_interactions", "google_genai"])
def dialect(request):
    return request.param


@pytest.fixture
def new_model(gemini, dialect):
    """Each model has a client and a plugin of its own, as it would in another process."""
    gemini.default = "Noted."

    def build(*plugins, over=OVER, **options):
        client = Client(plugins=[*plugins, Uploads(over)], max_retries=0, timeout=60, **options)
        return client.model(MODEL, dialect=dialect)

    return build


def calls(gemini):
    return [each for each in gemini.requests if "/files" not in each.path]


def uploads(gemini):
    return sum("finalize" in r.headers.get("x-goog-upload-command", "") for r in gemini.requests)


def holds(data, media):
    return base64.b64encode(media.data) in data


def assert_only_references(gemini, count=1):
    body = calls(gemini)[-1].body
    assert len(body) < 5000
    assert sum(file.uri.encode() in body for file in gemini.files) == count


def test_nothing_is_uploaded_without_the_plugin(gemini, model):
    gemini.script("Noted.")
    model.generate(pdf(size=2_000_000))
    assert len(gemini.requests) == 1


def test_the_request_has_a_reference_and_the_history_the_bytes(gemini, new_model, dialect, stream):
    reply = new_model().generate([PDF, "Sum up."], stream=stream)
    assert_only_references(gemini)
    plain = Client().model(MODEL, dialect=dialect).generate([PDF, "Sum up."])
    assert reply.continuation.steps[0] == plain.continuation.steps[0]
    for history in (
        loads(dumps(reply.continuation)),
        pickle.loads(pickle.dumps(reply)).continuation,
    ):
        assert holds(history.steps[0], PDF)


def test_streams_and_async_calls(gemini, new_model):
    gemini.script(Say(["One ", "two."]))
    with new_model().stream(PDF) as stream:
        assert [event.text for event in stream] == ["One ", "two."]
    assert asyncio.run(new_model().agenerate(pdf(1))).text == "Noted."
    assert len(gemini.files) == 2
    assert_only_references(gemini)


@pytest.mark.parametrize("over", [100, OVER, OVER + 1, OVER + 2])
def test_only_files_over_the_limit_go_now_or_later(gemini, new_model, over):
    at, above = pdf(1, over), pdf(2, over + 1)
    reply = new_model(over=over).generate([at, above])
    new_model(over=over).generate("More.", continuation=loads(dumps(reply.continuation)))
    assert [file.size for file in gemini.files] == [over + 1]
    assert [(holds(r.body, at), holds(r.body, above)) for r in calls(gemini)] == [(True, False)] * 2


def test_a_history_from_before_the_plugin_is_uploaded(gemini, new_model, dialect):
    reply = Client().model(MODEL, dialect=dialect).generate([PDF, "Long text. " * 3000])
    second = new_model().generate("More.", continuation=reply.continuation)
    body = calls(gemini)[-1].body
    assert not holds(body, PDF)
    assert b"Long text. " * 3000 in body
    assert second.continuation.steps[0] == reply.continuation.steps[0]


def test_tool_results_are_uploaded(gemini, new_model):
    def fetch():
        """Fetch the report."""
        return ["Here it is.", PDF]

    gemini.script(Call("fetch"))
    reply = new_model().run("Read the report.", tools=[fetch])
    assert_only_references(gemini)
    new_model().generate("More.", continuation=reply.continuation)
    assert_only_references(gemini)
    assert b"Here it is." in calls(gemini)[-1].body
    assert uploads(gemini) == 1


def test_a_result_keeps_its_error_flag(gemini, new_model):
    gemini.script(Call("fetch"))
    tool = Function("fetch")
    first = new_model().generate("Go.", tools=[tool])
    result = ToolResult(first.tool_calls[0].id, PDF, is_error=True)
    new_model().generate(result, continuation=first.continuation)
    assert_only_references(gemini)
    assert b'error"' in calls(gemini)[-1].body


def test_options_stay_with_each_use_of_a_video(gemini, new_model):
    clips = [Media.from_bytes(PDF.data, "video/mp4", start_offset=at) for at in (17, 43)]
    reply = new_model().generate(clips)
    new_model().generate("More.", continuation=reply.continuation)
    assert all(b'"17s"' in each.body and b'"43s"' in each.body for each in calls(gemini))
    assert uploads(gemini) == 1


def test_a_follow_up_has_references_too(gemini, new_model):
    gemini.script(Say("One ", status="requires_continuation"), "two.")
    reply = new_model().generate(PDF)
    assert reply.text == "One two."
    assert_only_references(gemini)
    assert holds(reply.continuation.steps[0], PDF)


def test_a_chat_uploads_once_whoever_takes_the_turn(gemini, new_model, tmp_path):
    storage = f"sqlite:///{tmp_path}/chats.db"
    for input in ([PDF, "Sum up."], "More.", [PDF, "Again."]):
        new_model().chat(storage=storage, id="a").send(input)
        assert_only_references(gemini)
    assert uploads(gemini) == 1
    assert new_model().chat(storage=storage, id="a").messages[0].parts[0].data == PDF.data


def test_one_process_looks_a_file_up_once(gemini, new_model):
    reply = (model := new_model()).generate(PDF)
    gemini.requests.clear()
    model.generate("More.", continuation=reply.continuation)
    assert len(gemini.requests) == 1


@pytest.mark.parametrize("fresh", [False, True], ids=["same process", "another process"])
def test_an_expired_upload_is_made_again(gemini, new_model, stream, fresh):
    model = new_model()
    reply = model.generate([PDF, pdf(1)])
    gemini.files.advance(hours=49)
    model = new_model() if fresh else model
    assert model.generate("More.", continuation=reply.continuation, stream=stream).text == "Noted."
    assert_only_references(gemini, count=2)


def test_a_copy_that_is_listed_after_its_expiry_is_replaced(gemini, new_model):
    gemini.files.advance(hours=-49)  # The service still lists what has expired by our clock.
    new_model().generate(PDF)
    (first,) = gemini.files
    new_model().generate(PDF)
    (second,) = gemini.files
    assert second.created > first.created


def test_a_stream_that_has_shown_text_is_not_repeated_for_a_missing_file(gemini, new_model):
    def refuse_halfway(request):
        id = next(iter(gemini.files)).name.removeprefix("files/")
        return Say("Half", then=Fail(403, f"File {id} not found"))

    gemini.script(refuse_halfway)
    with pytest.raises(MissingFileError):
        list(new_model().stream(PDF))
    assert len(calls(gemini)) == 1


def test_a_new_key_gets_its_own_upload(gemini, new_model):
    class Keys:
        key = "first-key"

        @hookimpl
        def credential(self):
            return self.key

    chat = new_model(keys := Keys()).chat()
    chat.send(PDF)
    keys.key = "second-key"
    assert chat.send("More.").text == "Noted."
    assert len({file.project for file in gemini.files}) == 2


def test_a_file_that_stays_missing_is_tried_only_twice(gemini, new_model):
    def refuse(request):
        id = next(iter(gemini.files)).name.removeprefix("files/")
        return Fail(403, f"You do not have permission to access the File {id} or it may not exist.")

    gemini.default = refuse
    with pytest.raises(MissingFileError):
        new_model().generate(PDF)
    assert len(calls(gemini)) == 2


def test_the_callers_own_missing_file_is_not_retried(gemini, client, new_model):
    own = upload(client, pdf(1))
    gemini.files.expire()
    with pytest.raises(MissingFileError):
        new_model().generate([PDF, own])
    assert len(calls(gemini)) == 1


@pytest.mark.parametrize("change", [{"sha256": "0" * 64}, {"size": 7}, {"error": "Broken."}])
def test_a_copy_with_other_content_is_replaced(gemini, new_model, change):
    reply = new_model().generate(PDF)
    (first,) = gemini.files
    right = first.sha256
    vars(first).update(change)
    new_model().generate("More.", continuation=reply.continuation)
    assert [(each.sha256, each.size, each.state) for each in gemini.files] == [
        (right, PDF.size, "ACTIVE")
    ]


@pytest.mark.parametrize(("taken", "expected_uploads"), [(1, 2), (2, 3)])
def test_a_name_that_is_not_free(gemini, new_model, taken, expected_uploads):
    conflicts = [Fail(409, "It already exists.", code="already_exists")] * taken
    gemini.route("POST", "/files", lambda r: conflicts.pop() if r.query and conflicts else None)
    model = new_model()
    reply = model.generate(PDF)
    (new_model() if taken == 1 else model).generate("More.", continuation=reply.continuation)
    assert_only_references(gemini)
    assert uploads(gemini) == expected_uploads


@pytest.mark.parametrize("shared", [True, False], ids=["one client", "a client each"])
def test_concurrent_calls_leave_one_copy(gemini, new_model, shared):
    gemini.files.processing_polls = 2
    models = [new_model()] * 6 if shared else [new_model() for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert {reply.text for reply in pool.map(lambda m: m.generate(pdf()), models)} == {"Noted."}
    assert len(gemini.files) == 1
    assert uploads(gemini) == 1 or not shared


def test_a_request_that_is_refused_or_answered_locally_uploads_nothing(gemini, new_model):
    class Veto:
        @hookimpl
        def audit_request(self):
            raise AuditError("Not this one")

    class Canned:
        @hookimpl
        def wrap_request(self):
            return Reply.from_text("Canned.")

    with pytest.raises(AuditError, match="Not this one"):
        new_model(Veto()).generate(PDF)
    assert new_model(Canned()).generate(PDF).text == "Canned."
    assert not gemini.requests


@pytest.mark.parametrize("claim", [{"size": 5}, {"sha256": "0" * 64}])
def test_the_audit_refuses_a_link_to_other_bytes(gemini, claim):
    class Careless:
        @hookimpl
        def wrap_request(self, request, send):
            (file,) = send.inline_files(request)
            return send(request.replace(links=[Link(file=file, uri="gs://b/a.pdf", **claim)]))

    with pytest.raises(AuditError, match="does not have the content"):
        Client(plugins=[Careless()]).model(MODEL).generate(PDF)
    assert not gemini.requests


def test_the_audit_refuses_a_dialect_that_mixes_links_up(gemini, new_model, monkeypatch):
    from google_interactions_genai import GenerateContent

    model = Client(plugins=[Uploads(OVER)]).model(MODEL, dialect="google_genai")
    reply = model.generate([PDF, pdf(1)])
    replace_media = GenerateContent.replace_media

    def reverse(self, steps, change):
        return [s | {"parts": s["parts"][::-1]} for s in replace_media(self, steps, change)]

    monkeypatch.setattr(GenerateContent, "replace_media", reverse)
    with pytest.raises(AuditError, match="linking changed its history"):
        model.generate("More.", continuation=reply.continuation)


def test_a_third_30_mb_pdf(gemini):
    gemini.default = "Noted."
    chat = Client(plugins=[Uploads()]).model(MODEL).chat()
    for letter in (b"a", b"b", b"c"):
        last = chat.send(Media.from_bytes(letter * 30_000_000, "application/pdf"))
    assert_only_references(gemini, count=3)
    with pytest.raises(RequestError, match=r"Uploads\(\).*--upload.*gs://"):
        Client().model(MODEL).generate("More.", continuation=last.continuation)


def test_vertex_says_what_to_do(gemini, new_model):
    model = new_model(base_url=f"{gemini.url}/v1beta1/projects/p/locations/global")
    with pytest.raises(CapabilityError, match="no Files API.*gs://"):
        model.generate(PDF)
    assert model.generate(pdf(size=100)).text == "Noted."


@pytest.mark.parametrize("over", [-1, 1.5, "1MB", True, None])
def test_the_limit_is_checked(over):
    with pytest.raises(RequestError, match="over must be"):
        Uploads(over)
