import pytest

import google_interactions
from google_interactions import Function, ToolResult
from recorded import Recording, names

CONVERSATIONS = {
    "pydantic-stateless-tool": 3,
    "pydantic-stateless-tool-stream": 3,
    "pydantic-code-execution": 2,
    "rubyllm-stateless-tool-stream": 2,
}


def signed(steps):
    return [{k: v for k, v in step.items() if (k, v) != ("signature", "")} for step in steps]


@pytest.mark.parametrize("name", names("captures"))
def test_each_exchange_gives_what_is_expected(recordings, gemini, model, name):
    recording = Recording(recordings / "captures" / name)
    expected = recording.json("expected")
    gemini.script(recording.response(seed=name))

    if "raises" in expected:
        with pytest.raises(google_interactions.InteractionsError) as caught:
            model.generate("Hello", stream=recording.streamed)
        assert type(caught.value).__name__ == expected["raises"]
        assert getattr(caught.value, "message", None) == expected.get("message")
        return
    reply = model.generate("Hello", stream=recording.streamed)
    assert {
        "status": reply.status,
        "text": reply.text,
        "thoughts": reply.thoughts,
        "tool_calls": [[call.id, call.name, call.arguments] for call in reply.tool_calls],
        "citations": [[each.url, reply.text[each.start : each.end]] for each in reply.citations],
        "usage": {key: getattr(reply.usage, key) for key in ("input_tokens", "output_tokens")},
        "steps": signed(reply.steps),
    } == expected | {"steps": signed(expected["steps"])}
    assert google_interactions.loads(google_interactions.dumps(reply)) == reply


@pytest.mark.parametrize(("conversation", "turns"), CONVERSATIONS.items())
def test_follow_ups_replay_what_the_service_accepted(
    recordings, gemini, model, conversation, turns
):
    gemini.strict = False  # The signatures are Google's, not the emulator's.
    continuation, known = None, 0
    for turn in range(1, turns + 1):
        recording = Recording(recordings / "captures" / f"{conversation}-{turn}")
        accepted = recording.json("request")
        new = [
            ToolResult(step["call_id"], step["result"][0]["text"])
            if step["type"] == "function_result"
            else step["content"][0]["text"]
            for step in accepted["input"][known:]
        ]
        tools = (
            [
                Function(tool["name"], tool["description"], tool["parameters"])
                if tool["type"] == "function"
                else tool
                for tool in accepted["tools"]
            ]
            if "tools" in accepted
            else None
        )
        gemini.script(recording.response())
        reply = model.generate(
            new, continuation=continuation, tools=tools, stream=recording.streamed
        )

        sent = gemini.requests[-1].json
        for step in accepted["input"]:
            if step["type"] == "function_result" and step.get("is_error") is False:
                del step["is_error"]
        assert signed(sent["input"]) == signed(accepted["input"])
        assert sent.get("tools") == accepted.get("tools")
        continuation, known = reply.continuation, len(sent["input"]) + len(reply.steps)
