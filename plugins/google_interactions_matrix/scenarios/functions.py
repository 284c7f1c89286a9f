"""Function calls: choosing them, and answering them."""

from typing import Any

from google_interactions import Function, Reply, Text, ToolCall, ToolResult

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


def _first_call(reply: Reply[Any], name: str) -> ToolCall:
    names = [call.name for call in reply.tool_calls]
    expect(set(names) == {name}, f"The model called {names or 'nothing'}, not {name}")
    return reply.tool_calls[0]


def tool_choice(trial: Trial, case: tuple[str | list[str], str, str | None]) -> None:
    choice, prompt, called = case
    reply = trial.model.generate(prompt, tools=[temperature, humidity], tool_choice=choice)
    if called is None:
        expect_answer(reply)
    else:
        city = str(_first_call(reply, called).arguments.get("city"))
        expect("oslo" in city.lower(), f"The call is for {city!r}")


def tool_loop(trial: Trial, stream: bool) -> None:
    expect_answer(trial.model.run(_QUESTION, tools=[temperature], stream=stream), "17")


def parallel_calls(trial: Trial, stream: bool) -> None:
    prompt = "What are the temperatures in Oslo and in Lima? Look both up at once."
    first = trial.model.generate(prompt, tools=[temperature], stream=stream)
    _first_call(first, "temperature")
    if len(first.tool_calls) < 2:
        raise Inconclusive("The model made one call at a time")
    results = [ToolResult(call.id, temperature(**call.arguments)) for call in first.tool_calls]
    expect_answer(follow_up(trial, first, results, tools=[temperature], stream=stream), "17", "23")


def function_result(trial: Trial, case: tuple[dict[str, Any], str]) -> None:
    result, word = case
    tools = [Function("open_box", "Open the box, and return what is in it.")]
    prompt = "Open the box. Tell me exactly what you got: any number, colour or error code."
    first = trial.model.generate(prompt, tools=tools, tool_choice="required")
    _first_call(first, "open_box")
    results = [ToolResult(call.id, **result) for call in first.tool_calls]
    expect_answer(follow_up(trial, first, results, tools=tools, tool_choice="none"), word)


SCENARIOS = {
    **variants(
        tool_choice,
        auto=("auto", _QUESTION, "temperature"),
        required=("required", "I like how warm Oslo is today.", "temperature"),
        none=("none", _QUESTION, None),
        validated=("validated", _QUESTION, "temperature"),
        named=(["humidity"], _QUESTION, "humidity"),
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
