from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generate_content import chunk, events, last, whole
from google_interactions_testing import Say

URL = "https://a.example"
# Each block is what comes before a cited span, the span, and what follows it.
WORDS = st.text(st.sampled_from("aé\u0301ß東語🌍\u200dשم\n\u2028 "), min_size=1, max_size=6)
BLOCKS = st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=4)


def size(text):
    return len(text.encode())


def spans(reply):
    return [reply.text[each.start : each.end] for each in reply.citations]


def output(text, *notes):
    notes = [{"type": "url_citation", "url": URL, **note} for note in notes]
    block = {"type": "text", "text": text, "annotations": notes}
    return {"type": "model_output", "content": [block]}


def grounding(*segments):
    return {
        "groundingChunks": [{"web": {"uri": URL}}],
        "groundingSupports": [{"segment": s, "groundingChunkIndices": [0]} for s in segments],
    }


def segment(before, span, **more):
    return {"startIndex": size(before), "endIndex": size(before + span), **more}


@given(blocks=BLOCKS)
def test_any_script_across_several_blocks(gemini, model, stream, blocks):
    steps = [
        output(a + span + b, {"start_index": size(a), "end_index": size(a + span)})
        for a, span, b in blocks
    ]
    gemini.script(Say(steps=steps))
    assert spans(model.generate("Hi", stream=stream)) == [span for _, span, _ in blocks]


@given(blocks=BLOCKS)
def test_genai_offsets_over_the_joined_text(gemini, genai, stream, blocks):
    texts = ["".join(block) for block in blocks]
    earlier = accumulate(texts, initial="")
    segments = [segment(next(earlier) + a, span) for a, span, _ in blocks]
    thought = {"text": "Not counted.", "thought": True}
    gemini.script(whole(last(thought, *texts, groundingMetadata=grounding(*segments))))
    assert spans(genai.generate("Hi", stream=stream)) == [span for _, span, _ in blocks]


@given(blocks=BLOCKS)
def test_genai_offsets_within_a_named_part(gemini, genai, blocks):
    segments = [segment(a, span, partIndex=n) for n, (a, span, _) in enumerate(blocks, 1)]
    parts = [{"text": "Hm", "thought": True}, *map("".join, blocks)]
    gemini.script(whole(last(*parts, groundingMetadata=grounding(*segments))))
    assert spans(genai.generate("Hi")) == [span for _, span, _ in blocks]


def test_the_quoted_text_settles_what_the_offsets_count(gemini, genai):
    cited = grounding(segment("Één. ", "Twee", partIndex=1, text="Twee"))
    gemini.script(whole(last("Één. ", "Twee, drie, vier.", groundingMetadata=cited)))
    assert spans(genai.generate("Hi")) == ["Twee"]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (None, 4, (0, 2)),
        (None, None, (3, 3)),
        (1, None, (3, 3)),
        (1, 10**20, (1, 3)),
        (99, 100, (3, 3)),
        (-5, 1, (0, 1)),
        (4, 1, (1, 1)),
        (2, 6, (2, 3)),
    ],
)
def test_bad_offsets_keep_the_answer(gemini, model, genai, stream, start, end, expected):
    def offsets(*names):
        return {k: v for k, v in zip(names, (start, end), strict=True) if v is not None}

    gemini.script(
        Say(steps=[output("a東🌍", offsets("start_index", "end_index"))]),
        whole(last("a東🌍", groundingMetadata=grounding(offsets("startIndex", "endIndex")))),
    )
    for each in (model, genai):
        reply = each.generate("Hi", stream=stream)
        assert reply.text == "a東🌍"
        assert [(c.url, c.start, c.end) for c in reply.citations] == [(URL, *expected)]


def test_genai_sources_of_every_kind_gather_over_a_stream(gemini, genai):
    first = {"groundingChunks": [{"web": {"uri": "w"}}, {"maps": {"uri": "m", "title": "Cafe"}}]}
    second = {
        "groundingChunks": [{"image": {"sourceUri": "i"}}, {"retrievedContext": {"title": "F"}}],
        "groundingSupports": [
            {"segment": {"endIndex": 2}, "groundingChunkIndices": [3, 2, 4, -1, 1, 0]}
        ],
    }
    quoted = {"citationSources": [{"uri": "q", "startIndex": 1, "endIndex": 2}]}
    gemini.script(
        events(
            chunk("a", groundingMetadata=first),
            last("b", groundingMetadata=second, citationMetadata=quoted),
        )
    )
    reply = genai.generate("Hi", stream=True)
    sources = [(None, "F"), ("i", None), ("m", "Cafe"), ("w", None), ("q", None)]
    assert [(each.url, each.title) for each in reply.citations] == sources
    assert spans(reply) == ["ab"] * 4 + ["b"]
    assert [use.tool for use in reply.hosted] == ["google_maps"]


def test_genai_sources_without_supports_are_kept(gemini, genai):
    gemini.script(whole(last("ab", groundingMetadata=grounding())))
    assert [(c.url, c.start, c.end) for c in genai.generate("Hi").citations] == [(URL, 2, 2)]


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ({"startIndex": 1, "endIndex": 4}, (0, 3)),
        ({"startIndex": 9, "endIndex": 13}, (10, 13)),
        ({"startIndex": 11, "endIndex": 99}, (10, 13)),
        ({"startIndex": 500, "endIndex": 504}, (10, 13)),
        ({"startIndex": -9, "endIndex": -5}, (0, 3)),
        ({}, (0, 3)),
    ],
)
def test_offsets_that_miss_their_quote_move_to_the_nearest(gemini, genai, offsets, expected):
    cited = grounding({"text": "Olé", **offsets})
    gemini.script(whole(last("Olé, then Olé.", groundingMetadata=cited)))
    assert [(each.start, each.end) for each in genai.generate("Hi").citations] == [expected]


def test_offsets_stand_if_the_quote_is_not_in_the_answer(gemini, genai):
    cited = grounding(segment("a ", "b", text="something else"))
    gemini.script(whole(last("a b c", groundingMetadata=cited)))
    assert spans(genai.generate("Hi")) == ["b"]
