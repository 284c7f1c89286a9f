import pytest
import requests
from google import genai

from google_interactions import APIError
from google_interactions_testing import Call, Cite, Fail, Say
from wire import output, user

REPLY = Say(
    "Blå himmel",
    thoughts=["Hm"],
    searches=["sky"],
    citations=[Cite("himmel", "https://example.com", "Example")],
    calls=[Call("f", {"a": 1}, id="c")],
)
KINDS = ["thought", "google_search_call", "google_search_result", "model_output", "function_call"]


@pytest.fixture
def sdk(gemini):
    with genai.Client() as client:
        yield client.interactions


def test_the_official_sdk_reads_a_reply(gemini, sdk):
    gemini.script(REPLY, Fail(404, "No such model"))
    reply = sdk.create(model="m", input="Hi", store=False)
    assert [step.type for step in reply.steps] == KINDS
    assert not any("Unknown" in type(step).__name__ for step in reply.steps)
    [block] = reply.steps[3].content
    assert (block.text, block.annotations[0].start_index) == ("Blå himmel", 5)
    assert (reply.status, reply.steps[4].arguments) == ("requires_action", {"a": 1})
    assert reply.usage.total_output_tokens > 0
    with pytest.raises(Exception, match="No such model"):
        sdk.create(model="m", input="Hi", store=False)


def test_the_official_sdk_reads_a_stream(gemini, sdk):
    gemini.script(REPLY)
    events = list(sdk.create(model="m", input="Hi", store=False, stream=True))
    deltas = [event.delta for event in events if event.event_type == "step.delta"]
    assert not any("Unknown" in type(each).__name__ for each in events + deltas)
    assert [event.step.type for event in events if event.event_type == "step.start"] == KINDS
    assert [delta.text for delta in deltas if delta.type == "text"] == ["Blå", " himmel"]
    assert events[-1].interaction.status == "requires_action"


def test_it_refuses_what_the_service_does(gemini, model):
    gemini.script(Call("f", id="c"))
    thought, call = model.generate("Hi").steps
    result = {"type": "function_result", "call_id": "c", "name": "f", "result": "1"}
    altered = thought | {"signature": thought["signature"][::-1]}
    text_file = {"type": "document", "mime_type": "text/plain", "data": "YQ=="}
    gemini.default = "Accepted"

    def answer(*steps, **fields):
        body = {"model": "m", "input": [user("Hi"), *steps], **fields}
        url = f"{gemini.url}/v1/interactions"
        return requests.post(url, json=body, headers={"x-goog-api-key": "k"}).text

    assert "Accepted" in answer(thought, call, result)
    assert "missing a thought_signature" in answer(call, result)
    assert "Corrupted" in answer(altered, call, result)
    assert "has no result" in answer(thought, call, user("Well?"))
    assert "answers no call" in answer(thought, call, result, result)
    assert "wrong name" in answer(thought, call, result | {"name": "g"})
    assert "end with model output" in answer(output("Sure"))
    assert "text/plain" in answer({"type": "user_input", "content": [text_file]})
    assert "Unknown parameter 'novelty'" in answer(novelty=1)
    assert "Unknown parameter 'top_k'" in answer(generation_config={"top_k": 1})
    assert requests.post(f"{gemini.url}/v1/interactions", json={}).status_code == 401


def test_it_makes_nothing_up(model):
    with pytest.raises(APIError, match="no reply left"):
        model.generate("Hi")
