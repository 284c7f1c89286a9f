"""Function calls: choosing them, and answering them."""

import re
from typing import Any

from google_interactions import Function, Reply, Text, ToolCall, ToolChoiceError, ToolResult

from ..trial import (
    Inconclusive,
    Trial,
    both_modes,
    expect,
    expect_answer,
    follow_up,
    variants,
)
from .media import RED_SQUARE

_QUESTION = "What is the temperature in Oslo?"


def temperature(city: str) -> int:
    """Return the temperature in a city now, in degrees Celsius."""
    return 17 if "oslo" in city.lower() else 23


def humidity(city: str) -> int:
    """Return the humidity in a city now, in percent."""
    return 64


def expect_result_sent(trial: Trial) -> None:
    """Check that the tool was called, so that a lucky guess does not pass."""
    kinds = [step["type"] for step in trial.sent["input"]]
    expect("function_result" in kinds, "The model answered without calling the tool")


def _first_call(reply: Reply[Any], *allowed: str) -> ToolCall:
    names = [call.name for call in reply.tool_calls]
    wrong = f"The model called {names or 'nothing'}, not {' or '.join(allowed)}"
    expect(names and set(names) <= set(allowed), wrong)
    return reply.tool_calls[0]


def tool_choice(trial: Trial, case: tuple[str | list[str], str, list[str]]) -> None:
    choice, prompt, allowed = case
    reply = trial.model.generate(prompt, tools=[temperature, humidity], tool_choice=choice)
    if not allowed:
        expect_answer(reply)
    else:
        city = str(_first_call(reply, *allowed).arguments.get("city"))
        expect("oslo" in city.lower(), f"The call is for {city!r}")


def tool_loop(trial: Trial, stream: bool) -> None:
    expect_answer(trial.model.run(_QUESTION, tools=[temperature], stream=stream), "17")
    expect_result_sent(trial)


def parallel_calls(trial: Trial, stream: bool) -> None:
    prompt = "Look up the temperatures in Oslo and in Lima at once. Give Oslo's, then Lima's."
    first = trial.model.generate(prompt, tools=[temperature], stream=stream)
    _first_call(first, "temperature")
    if len(first.tool_calls) < 2:
        raise Inconclusive("The model made one call at a time")
    results = [ToolResult(call.id, temperature(**call.arguments)) for call in first.tool_calls]
    second = follow_up(trial, first, results, tools=[temperature], stream=stream)
    expect_answer(second, "17", "23")
    expect(re.findall("17|23", second.text)[0] == "17", f"The results swapped: {second.text!r}")


def function_result(trial: Trial, case: tuple[dict[str, Any], str]) -> None:
    result, word = case
    tools = [Function("open_box", "Open the box, and return what is in it.")]
    prompt = "Open the box once. Tell me exactly what you got: any number, colour or error code."
    first = trial.model.generate(prompt, tools=tools, tool_choice="required")
    _first_call(first, "open_box")
    results = [ToolResult(call.id, **result) for call in first.tool_calls]
    try:
        expect_answer(follow_up(trial, first, results, tools=tools, tool_choice="none"), word)
    except ToolChoiceError:  # After an error, models are known to call again despite "none".
        raise Inconclusive("The result was accepted, but the model called again") from None


SCENARIOS = {
    **variants(
        tool_choice,
        auto=("auto", _QUESTION, ["temperature"]),
        required=("required", "I like how warm Oslo is today.", ["temperature", "humidity"]),
        none=("none", _QUESTION, []),
        validated=("validated", _QUESTION, ["temperature"]),
        named=(["humidity"], _QUESTION, ["humidity"]),
    ),
    **both_modes(tool_loop),
    **both_modes(parallel_calls),
    **variants(
        function_result,
        text=({"content": "Ticket 481"}, "481"),
        json=({"content": [{"ticket": 481}]}, "481"),
        native=({"content": {"ticket": 481}, "native": True}, "481"),
        error=({"content": "Error code 481: the lid is stuck", "is_error": True}, "481"),
        image=({"content": [Text("A card of one colour:"), RED_SQUARE]}, "red"),
    ),
}
