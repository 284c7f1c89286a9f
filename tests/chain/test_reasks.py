import pytest

from google_interactions import Function, OutputError, Reask, Usage
from google_interactions_testing import Call, Say


def positive(numbers):
    if min(numbers) <= 0:
        raise ValueError("Every number must be positive.")


def test_a_misfit_goes_back_with_the_reason_and_usage_is_summed(gemini, model_with, call, charges):
    gemini.script('["one"]', "[0]", "[1]")
    reply = call(model_with(), output=list[int], validate=positive, reasks=2)
    assert reply.parsed == [1]
    assert b"expected an integer" in gemini.requests[1].body
    assert b"must be positive" in gemini.requests[2].body
    assert reply.usage.total_tokens == Usage.sum(each.usage for each in charges).total_tokens
    assert sum(isinstance(event, Reask) for event in call.events) == (2 if call.is_live else 0)


def test_the_last_misfit_is_raised_with_the_usage_of_all(gemini, model_with, call, charges):
    gemini.script("One", "Two")
    with pytest.raises(OutputError) as caught:
        call(model_with(), output=list[int], reasks=1)
    assert (caught.value.text, len(charges)) == ("Two", 2)
    assert caught.value.usage.total_tokens == sum(each.usage.total_tokens for each in charges)


def test_output_that_was_cut_short_is_not_asked_for_again(gemini, model_with, call):
    gemini.script(Say("[1, 2", status="incomplete"))
    with pytest.raises(OutputError, match="cut short"):
        call(model_with(), output=list[int], reasks=3)
    assert len(gemini.requests) == 1


def test_validate_checks_plain_text_too(gemini, model_with):
    gemini.script("Far too long", "Short")
    reply = model_with().generate("Hello", validate=lambda text: len(text) < 6, reasks=1)
    assert reply.text == "Short"


def test_a_fault_in_the_check_is_not_the_models(gemini, model_with):
    gemini.script("[]")
    with pytest.raises(IndexError):
        model_with().generate("Hello", output=list[int], validate=lambda x: x[0], reasks=3)
    assert len(gemini.requests) == 1


def test_a_chat_keeps_only_the_accepted_answer_and_runs_no_tool_twice(gemini, model_with):
    ran = []
    gemini.script(Call("count"), "Wrong", "[1]", "[2]")
    tools = [Function("count", handler=lambda: ran.append(1))]
    chat = model_with().chat(tools=tools, output=list[int], reasks=1)
    assert [chat.send(prompt).parsed for prompt in ("Count", "Next")] == [[1], [2]]
    assert [message.text for message in chat.messages] == ["Count", "[1]", "Next", "[2]"]
    assert b"Wrong" not in gemini.requests[-1].body
    assert ran == [1]


@pytest.mark.parametrize(
    "text", ["```json\n[1]\n```", "\n```\n[1]\n```\n", "~~~JSON\r\n[1]\r\n~~~", "```json [1]```"]
)
def test_whole_json_in_a_fence_is_parsed(gemini, model_with, text):
    gemini.script(text)
    reply = model_with().generate("Hello", output=list[int])
    assert (reply.parsed, reply.output_json, reply.text) == ([1], "[1]", text)


@pytest.mark.parametrize(
    "text", ["Here:\n```json\n[1]\n```", "```\n[1]\n```\n```\n[2]\n```", "```\n[1]"]
)
def test_json_is_not_picked_out_of_other_text(gemini, model_with, text):
    gemini.script(text)
    with pytest.raises(OutputError):
        model_with().generate("Hello", output=list[int])


def test_a_schema_given_as_a_dict_is_checked_when_reasks_is_given(gemini, model):
    schema = {"type": "object", "properties": {"code": {"type": "string", "maxLength": 2}}}
    gemini.script('{"code": "NOR"}', '{"code": "NO"}')
    assert model.generate("Norway?", output=schema, reasks=1).parsed == {"code": "NO"}
