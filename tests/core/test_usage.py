import pytest

from google_interactions import Client, ProtocolError, Usage, hookimpl
from google_interactions_testing import Say
from wire import completed, delta, document, events, start, stop


def running(*totals):
    first, second = ({"total_output_tokens": total} for total in totals)
    piece = delta(0, "text", text="a")
    return [
        start(0, "model_output"),
        piece,
        piece | {"metadata": {"total_usage": first}},
        stop(0, usage=second),
    ]


def test_tool_use_counts_as_input_and_thought_as_output(gemini, model, stream):
    raw = {
        "total_input_tokens": 95,
        "total_tool_use_tokens": 213,
        "total_output_tokens": 87,
        "total_thought_tokens": 303,
        "total_cached_tokens": 40,
        "undocumented": None,
    }
    gemini.script(Say("a", usage=raw))
    usage = model.generate("Hi", stream=stream).usage
    assert usage == Usage(
        308, 390, thought_tokens=303, tool_use_tokens=213, cached_tokens=40, raw=raw
    )
    assert usage.total_tokens == 698


def test_what_is_not_reported_is_none(gemini, model):
    gemini.script(document(), document(usage={"total_input_tokens": 1}))
    assert model.generate("Hi").usage is None
    assert model.generate("Hi").usage.cached_tokens is None


def test_the_closing_total_wins_and_the_last_running_one_is_the_fallback(gemini, model):
    gemini.script(
        events(*running(5, 7), completed(usage={"total_output_tokens": 6})),
        events(*running(5, 7), completed()),
    )
    assert [model.generate("Hi", stream=True).usage.output_tokens for _ in "ab"] == [6, 7]


@pytest.mark.parametrize("bad", [None, True, -1, 1.5, "1"])
def test_the_dialect_rejects_a_bad_counter_anywhere(gemini, bad):
    model = Client(block=["usage"]).model("m")
    usage = {"total_output_tokens": bad}
    for stream, reply in [
        (False, document(usage=usage)),
        (True, events(completed(usage=usage))),
        (True, events(*running(bad, 1), completed())),
        (True, events(*running(1, bad), completed())),
    ]:
        gemini.script(reply)
        with pytest.raises(ProtocolError, match="total_output_tokens"):
            model.generate("Hi", stream=stream)


def test_an_outside_normalizer_goes_first(gemini):
    class Flat:
        @hookimpl
        def normalize_usage(self, raw):
            return Usage(1, 1, raw=raw)

    gemini.script("a")
    assert Client(plugins=[Flat()]).model("m").generate("Hi").usage.total_tokens == 2
