"""The scenarios against scripted replies. That shows that they run and can fail, and no more."""

import json
import os
import re
import signal
import struct
import subprocess
import sys

import pytest

from google_interactions import AuditError, Media, WireRequest
from google_interactions_matrix import main
from google_interactions_matrix.scenarios import SCENARIOS
from google_interactions_matrix.trial import RequestMonitor
from google_interactions_testing import Call, Cite, Fail, HangUp, Raw, Say

OSLO, LIMA = (Call("temperature", {"city": city}) for city in ("Oslo", "Lima"))
BOX = Call("open_box")
THOUGHT = Say("112", thoughts=["Adding."])
TITLE = "Reserved Top Level DNS Names"
CAPITALS = '[{"city": "Oslo", "continent": "Europe"}, {"city": "Lima", "continent": "America"}]'
COUNTS = {"total_input_tokens": 5, "total_output_tokens": 2, "total_thought_tokens": 3}


def hosted(tool, arguments, result):
    return [
        {"type": f"{tool}_call", "id": "use", "arguments": arguments},
        {"type": f"{tool}_result", "call_id": "use", "result": result},
    ]


def searched(**changes):
    found = {"searches": ["weather"], "citations": [Cite("is cold", "https://example.com")]}
    return Say("Tromsø is cold.", **found | changes)


def read(status="success", cited=True):
    page = {"url": "https://example.com", "status": status}
    steps = hosted("url_context", {"urls": [page["url"]]}, [page])
    return Say(TITLE, steps=steps, citations=[Cite(TITLE, page["url"])] if cited else [])


def cited_by_characters():
    note = {"type": "url_citation", "url": "https://example.com", "start_index": 7, "end_index": 14}
    block = {"type": "text", "text": "Tromsø is cold.", "annotations": [note]}
    return Say(searches=["weather"], steps=[{"type": "model_output", "content": [block]}])


def ran(output, total=14):
    steps = hosted("code_execution", {"code": "print(3**40)"}, output)
    usage = COUNTS | {"total_tool_use_tokens": 4, "total_tokens": total}
    return Say("Done.", steps=steps, usage=usage)


def mapped(kind="place_citation", **source):
    note = {"type": kind, "end_index": 4, **source}
    block = {"type": "text", "text": "Oslo", "annotations": [note]}
    return Say(steps=[*hosted("google_maps", {}, []), {"type": "model_output", "content": [block]}])


def mcp(**answer):
    steps = hosted("mcp_server_tool", {}, {"call_tool_result_json": "{}", **answer})
    return Say("Done.", steps=[step | {"name": "probe:tool"} for step in steps])


IMAGE = {"type": "image", "mime_type": "image/png", "data": "YQ=="}
DRAWN = Say(steps=[{"type": "model_output", "content": [IMAGE]}])
COPY = mcp(structured_content={"$ref": "result[0]"})
CARD, CASH = '{"tag": "card"}', '{"tag": "cash"}'
CHECKPOINT = Say("one two", checkpoint=True)


@pytest.fixture(autouse=True)
def mcp_server(request, monkeypatch):
    if "gemini" in request.fixturenames:  # The server is only named, and never called.
        monkeypatch.setenv("MATRIX_MCP_URL", f"{request.getfixturevalue('gemini').url}/mcp")


def took(tokens):
    return Say(
        "Red.",
        usage={"total_input_tokens": tokens, "total_output_tokens": 1, "total_tokens": tokens + 1},
    )


def jpeg(width, height):
    data = b"\xff\xd8\xff\xe0\0\4..\xff\xc0\0\x11\x08" + struct.pack(">HH", height, width)
    return Say(media=[Media.from_bytes(data, "image/jpeg")])


def speech(seconds):
    samples = bytes(int(seconds * 16_000))
    return Say(media=[Media.from_bytes(samples, "audio/l16", sample_rate=8000)])


def same_vectors(count):
    return Raw(json.dumps({"embeddings": [{"values": [1] * 768}] * count}).encode())


# For each scenario, or each family of them: the right replies, then wrong ones.
SCRIPTS = {
    "reply": (["Oslo"], ["Bergen"], [Say("Oslo", status="incomplete")]),
    "token_limit": ([Say("Tides", status="incomplete")], ["Tides."]),
    "live_text": (["Blåbærsyltetøy 🫐 på skiva"], ["BlÃ¥bÃ¦r"]),
    "stop_sequence": (["alpha beta "], ["alpha beta gamma"], ["alpha beta delta"], [""]),
    "sampling": (["Oslo"], [Fail(400)]),
    "thinking_level": (["Oslo"], [Fail(400)]),
    "summaries_auto": ([THOUGHT], [Say("1120", thoughts=["Guessing."])]),
    "summaries_none": (["112"], [THOUGHT]),
    "usage_arithmetic": (
        [Say("112", usage=COUNTS | {"total_tokens": 10})],
        [Say("112", usage=COUNTS | {"total_tokens": 7})],
        [Say("112", usage={})],
    ),
    "yaml_binding_with_agenerate": (["Oslo. PLUM"], ["Oslo."]),
    "two_turns": (["OK PLUM", "4817 PLUM"], ["OK PLUM", "4817"], ["OK PLUM", "No idea. PLUM"]),
    "save_and_reload": (["OK", "4817"], ["OK", "No idea."]),
    "summary_replay": ([THOUGHT, "224"], [THOUGHT, Fail(400)]),
    "tool_choice": ([OSLO], ["Warm."], [LIMA]),
    "tool_choice/none": (["I cannot tell."], [OSLO], [""]),
    "tool_choice/required": ([Call("humidity", {"city": "Oslo"})], ["Warm."], [LIMA]),
    "tool_choice/named": ([Call("humidity", {"city": "Oslo"})], [OSLO]),
    "tool_loop": ([OSLO, "17 degrees"], [OSLO, "Warm."], ["17, I guess."]),
    "parallel_calls": (
        [Say(calls=[OSLO, LIMA]), "17, 23"],
        [Say(calls=[OSLO, LIMA]), "17"],
        [Say(calls=[OSLO, LIMA]), "Oslo 23, Lima 17"],
    ),
    "function_result": ([BOX, "481"], [BOX, "Nothing."], ["481"]),
    "function_result/image": ([BOX, "Red"], [BOX, "Coloured blue"]),
    "typed_output": ([CAPITALS], ["[]"], ["Oslo and Lima"]),
    "json_schema_output": (['{"sum": 42}'], ['{"sum": "42"}']),
    "typed_output_after_a_tool": (
        [OSLO, '{"celsius": 17}'],
        [OSLO, '{"celsius": 5}'],
        ['{"celsius": 17}'],
    ),
    "inline_image": (["Red"], ["Blue"], ["It is redacted."]),
    "image_by_uri": (["Scones"], ["I see no image."]),
    "image_resolution": ([took(70), took(1120)], [took(1120), took(1120)]),
    "video_clip": (
        [took(400), took(1200), took(900)],
        [took(400), took(400), took(900)],
        [took(400), took(1200), took(400)],
    ),
    "generated_image": ([jpeg(1376, 768)], [jpeg(1024, 1024)], [DRAWN], ["I cannot draw."]),
    **dict.fromkeys(
        ("generated_speech", "streamed_speech", "spoken_dialogue"),
        ([speech(1)], [speech(0.1)], ["Good morning."]),
    ),
    "token_count": (
        [BOX, Raw(b'{"totalTokens": 1150}'), took(1200)],
        [BOX, Raw(b'{"totalTokens": 50}'), took(1200)],
        [BOX, Fail(400)],
    ),
    # The emulator lists and embeds by itself, unless a fault is next in the script.
    "model_list": ([], [Raw(b"{}")], [Raw(b'{"models": [{"name": "gemini-3.6-flash"}]}')]),
    "embeddings": ([], [Fail(400)], [same_vectors(100), same_vectors(1), same_vectors(1)]),
    "file_lifecycle": (["Red"], ["Blue"], [Fail(400)]),
    "file_uploaded_again": (["OK", "Red"], ["OK", "I see no image."]),
    "file_in_tool_result": ([Call("take_photo"), "Red"], [Call("take_photo"), Fail(400)]),
    "search_and_replay": (
        [searched(), "Norway"],
        [searched(), Fail(400)],
        [searched(searches=[]), "Norway"],
        [searched(citations=[]), "Norway"],
        [cited_by_characters(), "Norway"],
    ),
    "url_context": ([read()], [read("error")], [read(cited=False)], [TITLE]),
    "code_execution": (
        [ran(f"{3**40}\n")],
        [ran("Traceback")],
        [ran(str(3**40), total=10)],
        [str(3**40)],
    ),
    "maps_and_replay": (
        [mapped(place_id="p"), "Norway"],
        [mapped(place_id="p"), Fail(400)],
        [mapped("url_citation"), "Norway"],
    ),
    # The emulator refuses the unmended history by itself, which takes no reply from the script.
    "replay_rule": ([OSLO, "OK"], [OSLO, Fail(400)]),
    "replay_rule/empty_answer": (["OK", "OK"], ["OK", Fail(400)]),
    "replay_rule/text_before_summary": ([THOUGHT, "OK"], [THOUGHT, Fail(400)]),
    "text_before_image": ([DRAWN, "OK"], [DRAWN, Fail(400)], ["I cannot draw."]),
    "mcp_reference": ([COPY, "OK"], [COPY, Fail(400)], ["Done."]),
    "mcp_failure": ([mcp(is_error=True)], [mcp()]),
    "bad_signature": ([OSLO, "17"], [OSLO, Fail(400)]),
    "placeholder_on_hosted_steps": ([searched(), "OK"], [searched(), Fail(400)], ["No news."]),
    "refused": (["OK", Fail(400)], ["OK", "OK"], [Fail(400)], ["OK", Fail(404)]),
    "refused/empty_text": (["OK"], [Fail(400)]),
    "const_is_ignored": ([CARD, CASH], [CASH, CASH]),
    "missing_file": ([],),  # The emulator refuses the link by itself.
    "context_overflow": (
        [Fail(400, "The input exceeds the maximum number of tokens allowed.")],
        [Fail(400, "Too long.")],
    ),
    "spent_account": (
        [Fail(429, "Your project has exceeded its monthly spending cap.")],
        [Fail(400, "No credit.")],
    ),
    "checkpoint_without_storage": (
        [CHECKPOINT, "three"],
        [CHECKPOINT, Fail(400)],
        [CHECKPOINT, ""],
        [CHECKPOINT, "One, two"],
    ),
    "refuses_state": ([],),
    "capability_gate": ([],),
    "unanswered_call": ([OSLO], ["Warm."]),
    "bad_key": ([Fail(401)], ["Hello."], [Fail(400)], [Fail(403, "Forbidden")]),
    "unknown_model": (
        [Fail(404, "No no-such-model.")],
        ["Hello."],
        [Fail(400)],
        [Fail(404, code="not_found")],
    ),
}


def scripts(name):
    return SCRIPTS.get(name) or SCRIPTS[name.partition("/")[0]]


def verdicts(output):
    return re.findall(r"^(\S+) +(v1\w*) +(pass|FAIL|inconclusive)", output, re.MULTILINE)


def test_every_scenario_passes_on_right_replies_on_both_versions(gemini, capsys):
    gemini.script(*(reply for name in SCENARIOS for reply in scripts(name)[0] * 2))
    status = main([])
    output = capsys.readouterr().out
    assert verdicts(output) == [(name, v, "pass") for name in SCENARIOS for v in ("v1beta", "v1")]
    assert (status, len(SCENARIOS) >= 30) == (0, True)
    assert not gemini.files
    paths = [each.path for each in gemini.requests if not re.search("/models|/files", each.path)]
    assert paths.count("/v1/interactions") == paths.count("/v1beta/interactions") == len(paths) / 2
    assert f"{len(paths)} requests, each checked" in output


@pytest.mark.parametrize(
    ("name", "replies"), [(name, wrong) for name in SCENARIOS for wrong in scripts(name)[1:]]
)
def test_a_scenario_fails_on_wrong_replies(gemini, capsys, name, replies):
    gemini.script(*replies)
    assert main([name, "--api-version", "v1"]) == 1
    assert verdicts(capsys.readouterr().out) == [(name, "v1", "FAIL")]


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("summaries_auto", "112"),
        ("summary_replay", "112"),
        ("parallel_calls", OSLO),
        ("usage_arithmetic", "112"),
    ],
)
def test_what_the_model_may_leave_out_is_inconclusive_rather_than_a_pass(
    gemini, capsys, name, reply
):
    gemini.default = reply
    assert main([name]) == 0
    assert "0 passed, 0 failed, 4 inconclusive" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["replay_rule/empty_result", "bad_signature", "missing_file"])
def test_a_rule_that_the_service_does_not_have_fails(gemini, capsys, name):
    gemini.strict = False
    gemini.script(OSLO, "OK", "OK")
    assert main([name, "--api-version", "v1"]) == 1
    assert verdicts(capsys.readouterr().out) == [(name, "v1", "FAIL")]


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("mcp_reference", mcp()),
        ("text_before_image", Fail(404)),
        ("const_is_ignored", CARD),
        ("context_overflow", Fail(429, code="quota_exceeded")),
        ("spent_account", "OK"),
        ("checkpoint_without_storage", "one"),
    ],
)
def test_a_report_that_cannot_be_tried_is_inconclusive(gemini, capsys, name, reply):
    gemini.default = reply
    assert main([name]) == 0
    assert "0 passed, 0 failed, 2 inconclusive" in capsys.readouterr().out


def test_a_second_call_after_an_error_result_is_inconclusive(gemini, capsys):
    gemini.default = BOX
    assert main(["function_result/error"]) == 0
    assert "2 inconclusive" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Oslo", "pass"),
        ("Bergen", "FAIL"),
        (Fail(400), "FAIL"),
        (Fail(403), "inconclusive"),
        (Fail(404), "inconclusive"),
        (Fail(429, code="quota_exceeded"), "inconclusive"),
    ],
)
@pytest.mark.parametrize("level", ["minimal", "xhigh"])
def test_a_level_tried_on_another_model_names_it(gemini, capsys, level, reply, verdict):
    gemini.default = reply
    main([f"thinking_level/{level}", "--model", "gemini-3.8-flash"])
    output = capsys.readouterr().out
    assert [row[2] for row in verdicts(output)] == [verdict, verdict]
    assert f"Tried on {gemini.requests[0].json['model']}," in output


def test_an_interrupted_scenario_still_counts_what_it_spent(gemini, capsys):
    interrupted = Say("4817", pace=lambda: os.kill(os.getpid(), signal.SIGINT), then=HangUp())
    gemini.script(Say("OK", usage=COUNTS), interrupted)
    assert main(["two_turns/streamed"]) == 1
    assert re.search("2 requests, .* spent 10 tokens", capsys.readouterr().out)


def test_tokens_are_added_up_and_the_services_words_are_escaped(gemini, capsys):
    gemini.script(Say("Oslo", usage={"total_input_tokens": 1200}), Say("No", usage=COUNTS))
    gemini.default = Fail(400, "\x1b[2J")
    main(["reply"])
    output = capsys.readouterr().out
    assert "spent 1,210 tokens" in output
    assert r"\x1b[2J" in output


@pytest.mark.parametrize("failure", [Fail(401), Fail(429, code="quota_exceeded"), HangUp()])
def test_a_bad_key_a_spent_quota_or_no_service_stops_the_run(gemini, capsys, monkeypatch, failure):
    monkeypatch.setattr("google_interactions.Deadline.sleep", lambda self, seconds: None)
    gemini.default = failure
    assert main([]) == 1
    assert f"1 failed, 0 inconclusive, {2 * len(SCENARIOS) - 1} not run" in capsys.readouterr().out


def test_a_quota_that_one_scenario_lacks_does_not_stop_the_rest(gemini, capsys):
    gemini.script("Oslo", Fail(429, code="quota_exceeded"), "Oslo", "Oslo")
    assert main(["reply"]) == 1
    assert "3 passed, 1 failed" in capsys.readouterr().out


@pytest.mark.parametrize("body", [b"{}", b'{"store": 0}', b'{"store": false, "background": false}'])
def test_the_witness_stops_a_request_that_is_not_stateless(body):
    with pytest.raises(AuditError):
        RequestMonitor().exchange_starting(WireRequest("google_interactions", "unused", body))


def test_without_a_key_it_says_what_to_set():
    command = [sys.executable, "-m", "google_interactions_matrix"]
    result = subprocess.run(command, capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert "GOOGLE_API_KEY" in line
