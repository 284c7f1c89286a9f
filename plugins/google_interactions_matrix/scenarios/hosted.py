"""The tools that Google runs, and the replay of their steps."""

from itertools import chain
from typing import Any

from google_interactions import HostedUse, Reply

from ..trial import Trial, both_modes, expect, expect_answer, expect_usage, follow_up, once


def _uses(reply: Reply[Any], tool: str) -> list[HostedUse]:
    uses = [use for use in reply.hosted if use.tool == tool]
    expect(uses, f"The reply shows no use of {tool}")
    return uses


def _expect_citations(reply: Reply[Any]) -> None:
    spans = [(cited.start, cited.end) for cited in reply.citations if cited.url]
    expect(any(start < end for start, end in spans), "No passage has a source")
    # If either side took bytes for characters, the edges would drift into words.
    for edge in chain.from_iterable(spans):
        around = reply.text[max(edge - 1, 0) : edge + 1]
        in_a_word = len(around) == 2 and around.isalpha()
        expect(not in_a_word, f"A citation cuts a word, at {reply.text[edge : edge + 20]!r}")


def search_and_replay(trial: Trial, stream: bool) -> None:
    options: dict[str, Any] = {"tools": ["google_search"], "stream": stream}
    first = trial.model.generate("Search the web for today's weather in Tromsø.", **options)
    expect_answer(first, "Tromsø")
    uses = _uses(first, "google_search")
    expect(any(use.arguments["queries"] for use in uses), "The search has no query")
    _expect_citations(first)
    expect_answer(follow_up(trial, first, "Which country is that in?", **options), "Norway")


def url_context(trial: Trial, stream: bool) -> None:
    prompt = "Read https://www.rfc-editor.org/rfc/rfc2606.txt and give its title."
    reply = trial.model.generate(prompt, tools=["url_context"], stream=stream)
    pages = [page for use in _uses(reply, "url_context") for page in use.result]
    expect(any(page["status"] == "success" for page in pages), f"No page was read: {pages}")
    expect_answer(reply, "Reserved Top Level DNS Names")
    _expect_citations(reply)


def code_execution(trial: Trial) -> None:
    reply = trial.model.generate("Run code to print 3 ** 40.", tools=["code_execution"])
    outputs = [str(use.result) for use in _uses(reply, "code_execution")]
    expect(any(str(3**40) in output for output in outputs), f"The code printed {outputs}")
    expect_usage(reply)  # Only a hosted tool adds tool-use tokens to the sum.


def maps_and_replay(trial: Trial) -> None:
    prompt = "Use Google Maps to find the address of the Oslo Opera House."
    first = trial.model.generate(prompt, tools=["google_maps"])
    _uses(first, "google_maps")
    expect(any("place_id" in each.details for each in first.citations), "No place is cited")
    second = follow_up(trial, first, "Which country is that in?", tools=["google_maps"])
    expect_answer(second, "Norway")


SCENARIOS = {
    **both_modes(search_and_replay),
    **both_modes(url_context),
    **once(code_execution, maps_and_replay),
}
