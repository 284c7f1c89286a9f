"""`Stream.iter_partial`."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from google_interactions import OutputError
from google_interactions_testing import Call, Say
from wire import completed, delta, events, start, stop

ANY = {"description": "Any value."}
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-1e30, 1e30)
    | st.text('a"\\\né😀`', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=4)
    ),
)


def in_pieces(*pieces):
    deltas = [delta(0, "text", text=piece) for piece in pieces]
    return events(start(0, "model_output"), *deltas, stop(0), completed())


def cut(text, size):
    return in_pieces(*(text[at : at + size] for at in range(0, len(text), size)))


def extends(later, earlier):
    if type(later) is not type(earlier):
        return False
    if isinstance(earlier, dict):
        return all(key in later and extends(later[key], earlier[key]) for key in earlier)
    if isinstance(earlier, list):
        return len(later) >= len(earlier) and all(map(extends, later, earlier))
    return later.startswith(earlier) if isinstance(earlier, str) else later == earlier


def test_strings_grow_and_numbers_wait(gemini, model):
    gemini.script(in_pieces('{"ti', 'tle": "D', 'al", "minutes": 4', '0, "steps": ["a', '"]}'))
    assert list(model.stream("Soup.", output=ANY).iter_partial()) == [
        {},
        {"title": "D"},
        {"title": "Dal"},
        {"title": "Dal", "minutes": 40, "steps": ["a"]},
    ]


@given(VALUES, st.integers(1, 9), st.booleans(), st.sampled_from(["{}", " ```json\n{}\n```"]))
def test_each_value_extends_the_last_however_the_text_is_cut(
    gemini, model, value, size, escape, form
):
    gemini.script(cut(form.format(json.dumps(value, ensure_ascii=escape, indent=1)), size))
    partials = list(model.stream("Go.", output=ANY).iter_partial())
    assert partials[-1] == value
    for earlier, later in zip(partials, partials[1:], strict=False):
        assert extends(later, earlier) and later != earlier


def test_a_fenced_text_is_shown_as_it_arrives(gemini, model):
    gemini.script(in_pieces("`", "``js", "on\n[1,", "2]\n```"))
    assert list(model.stream("Go.", output=ANY).iter_partial()) == [[1], [1, 2]]


def test_the_copying_is_linear_in_the_output(gemini, model):
    text = json.dumps([0] * 100_000)
    gemini.script(cut(text, 100))
    sizes = [len(each) for each in model.stream("Go.", output=ANY).iter_partial()]
    assert sizes[-1] == 100_000
    assert len(sizes) > 100 and sum(sizes) < 40 * len(text)


def test_each_round_of_a_run_starts_again(gemini, model):
    gemini.script(Say("I will look.", calls=[Call("look")]), in_pieces('["a', 'b"]'))

    def look():
        return 1

    stream = model.run_stream("Go.", tools=[look], output=list[str])
    assert list(stream.iter_partial()) == [["a"], ["ab"]]


def test_a_reask_starts_again(gemini, model):
    gemini.script(in_pieces("[1,", "2]"), in_pieces('["a', 'b"]'))
    stream = model.stream("Go.", output=list[str], reasks=1)
    assert list(stream.iter_partial()) == [[1], [1, 2], ["a"], ["ab"]]


@pytest.mark.parametrize("text", ['{"a": tru }', "{1: 2}", "[" * 5000, '["\\x"]', "]", '["\\u12"]'])
def test_text_that_is_not_json_ends_in_the_usual_error(gemini, model, text):
    gemini.script(cut(text, 3))
    with pytest.raises(OutputError):
        list(model.stream("Go.", output=ANY).iter_partial())


def test_the_async_form(gemini, model):
    gemini.script(in_pieces('["a', 'b"]'), in_pieces("1", "2"))

    async def read(output):
        async with model.stream("Go.", output=output) as stream:
            return [each async for each in stream.aiter_partial()]

    assert asyncio.run(read(list[str])) == [["a"], ["ab"]]
    assert asyncio.run(read(int)) == [12]
